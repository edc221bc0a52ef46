"""What deleting a record would take with it. Found for many records at once, with no instance and no signal."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import orjson
from django.db import models
from django.db.models.signals import post_delete, pre_delete

from inkover_staging import ownership
from inkover_staging.models import Organization
from inkover_staging.references import OWN_APPS, Referrer, most_derived, referrers
from inkover_staging.shapes import Ref, Row, Shape

ELSEWHERE = "It reaches records of another organization."


@dataclass
class Reach:
    deleted: dict[Ref, tuple[Shape, Row]] = field(default_factory=dict)  # The record itself comes first.
    unlinked: list[Referrer] = field(default_factory=list)
    guarding: list[Referrer] = field(default_factory=list)
    blocked: str | None = None

    def digest(self) -> str:
        rows = sorted((ref, row) for ref, (_, row) in self.deleted.items())
        links = sorted((link.ref, link.column) for link in self.unlinked)
        return hashlib.sha256(orjson.dumps([rows, links], option=orjson.OPT_SORT_KEYS)).hexdigest()

    def summary(self) -> dict[str, dict[str, int]]:
        """What a reviewer is shown: how many other records of each kind are deleted, and how many lose a link."""
        if self.blocked == ELSEWHERE:
            return {"deletes": {}, "unlinks": {}}
        deleted = [shape for shape, _ in self.deleted.values()][1:]
        unlinked = {link.ref: link.shape for link in self.unlinked}.values()
        return {
            name: dict(Counter(str(shape.meta.verbose_name_plural) for shape in shapes))
            for name, shapes in (("deletes", deleted), ("unlinks", unlinked))
        }


def _unrestorable(shape: Shape, row: Row) -> str | None:
    meta = shape.meta
    if meta.app_label in OWN_APPS:
        return f"It reaches Inkover's own {meta.verbose_name_plural}."
    if any(isinstance(column.field, models.FileField) and row[name] for name, column in shape.columns.items()):
        listened = pre_delete.has_listeners(shape.model) or post_delete.has_listeners(shape.model)
        if listened or shape.model.delete is not models.Model.delete:
            return f"It reaches a {meta.verbose_name} with a file, which the model's own code may remove for good."
    return None


class _Graph:
    """Every record that the roots reach, found level by level."""

    def __init__(self, shape: Shape, keys: Iterable[str], organization: Organization, lock: bool) -> None:
        self.rows: dict[Ref, tuple[Shape, Row]] = {}
        self.edges: dict[Ref, list[Referrer]] = defaultdict(list)
        self.problems: dict[Ref, str] = {}
        touched: dict[Shape, set[str]] = defaultdict(set)
        level = {shape: set(keys)}
        while level:
            following: dict[Shape, set[str]] = defaultdict(set)
            for current, new in level.items():
                for ref, link in self._visit(current, new, lock):
                    self.edges[ref].append(link)
                    touched[link.shape].add(link.key)
                    if link.effect == "cascade":
                        following[link.shape].add(link.key)
            level = following
        for current, seen in touched.items():
            owned = current.among(seen, ownership.ownership(current.model, organization))
            self.problems |= {(current.table, key): ELSEWHERE for key in seen - owned}

    def _visit(self, shape: Shape, keys: set[str], lock: bool) -> Iterator[tuple[Ref, Referrer]]:
        by_shape = defaultdict(list)
        for key, derived in most_derived(shape, [key for key in keys if (shape.table, key) not in self.rows]).items():
            by_shape[derived or shape].append(key)
            if derived is None:
                self.problems[shape.table, key] = f"It reaches a {shape.meta.verbose_name} that is of two subclasses."
        for derived, its_keys in by_shape.items():
            rows = derived.read(its_keys, within=derived.locked(to_delete=True) if lock else None)
            for key, row in rows.items():
                self.rows[derived.table, key] = derived, row
                if problem := _unrestorable(derived, row):
                    self.problems[derived.table, key] = problem
            for key, link in referrers(derived, list(rows)):
                yield (derived.table, key), link

    def reach(self, root: Ref) -> Reach:
        reach, queue = Reach(), [root]
        links: list[Referrer] = []
        for ref in queue:
            if ref in self.rows and ref not in reach.deleted:
                reach.deleted[ref] = self.rows[ref]
                links += self.edges.get(ref, ())
                queue += [link.ref for link in self.edges.get(ref, ()) if link.effect == "cascade"]
        reach.unlinked = [link for link in links if link.effect == "unlink" and link.ref not in reach.deleted]
        reach.guarding = [
            link
            for link in links
            if link.effect in ("protect", "unknown") or (link.effect == "restrict" and link.ref not in reach.deleted)
        ]
        problems = [self.problems[ref] for ref in (root, *(link.ref for link in links)) if ref in self.problems]
        for link in reach.guarding[:1]:
            cause = "has a delete rule of its own" if link.effect == "unknown" else "protects it"
            problems.append(f"The {link.shape.meta.verbose_name} {link.key} refers to it and {cause}.")
        reach.blocked = ELSEWHERE if ELSEWHERE in problems else next(iter(problems), None)
        return reach


def reaches(shape: Shape, keys: Iterable[str], organization: Organization, *, lock: bool = False) -> dict[str, Reach]:
    """The reach of each of these records that exists."""
    keys = list(keys)
    graph = _Graph(shape, keys, organization, lock)
    return {key: graph.reach((shape.table, key)) for key in keys if (shape.table, key) in graph.rows}
