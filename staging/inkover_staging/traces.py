"""Finding an erased record's values in free text, where no key leads to them.

The search reads all of history, so it is made before the erasure takes the organization's clock. With the clock, only
the rows that it found are read again, and those that have been added since.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from django.apps import apps
from django.db import connection, models, transaction
from django.db.models import Max, Model, QuerySet, Value
from django.db.models.functions import Cast, Concat

from inkover_staging import changesets, sql
from inkover_staging.shapes import IMPORTED_APP

ERASED = "[erased]"
# Titles and tool results cut long values short, so these are known by their beginning.
BEGINNING = 60
ROWS_AT_ONCE = 500

Columns = dict[type[Model], list[str]]


def own_columns() -> Columns:
    """Each column of Inkover's own tables that can hold free text."""
    found: Columns = defaultdict(list)
    for model in apps.get_models():
        meta = model._meta
        if meta.app_label.startswith("inkover") and meta.app_label != IMPORTED_APP and not meta.proxy:
            for field in meta.concrete_fields:
                if isinstance(field, models.TextField | models.CharField | models.JSONField) and not field.choices:
                    found[model].append(field.name)
    return dict(found)


class Horizon:
    """Where some tables ended when a search began."""

    def __init__(self, organization_id: int, tables: Iterable[type[Model]]) -> None:
        numbered = [model for model in tables if isinstance(model._meta.pk, models.IntegerField)]
        self.ends = {model: model._base_manager.aggregate(end=Max("pk"))["end"] or 0 for model in numbered}
        with transaction.atomic():  # Wait for a staging or decision that has lower ids, and has yet to commit.
            changesets.tick(organization_id)
            transaction.set_rollback(True)

    def beyond(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        return rows.filter(pk__gt=self.ends[rows.model]) if rows.model in self.ends else rows.none()


def among(rows: QuerySet[Any], pks: Iterable[Any]) -> QuerySet[Any]:
    stored = (rows.model._meta.pk.get_db_prep_value(pk, connection) for pk in pks)
    return rows.filter(sql.Among("pk", stored))


def _spellings(value: str) -> set[str]:
    """As it is, and inside JSON, which may itself be quoted in JSON."""
    found = {value}
    for _ in range(2):
        found |= {json.dumps(text, ensure_ascii=ascii)[1:-1] for text in found for ascii in (True, False)}
    return found


def _any_of(texts: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"


def _folded(text: str) -> str:
    """In one letter case. Unlike casefold(), this also joins the Turkish dotted and dotless i with the plain one."""
    return text.upper().replace("İ", "I")


class Traces:
    """Some values, as whole words in any letter case. It counts the rows that it clears of them."""

    def __init__(self, values: Iterable[str], horizon: Horizon) -> None:
        self.horizon, self.cleared = horizon, Counter[str]()
        self._found: dict[tuple[type[Model], str], set[Any]] = defaultdict(set)
        whole, long = set[str](), set[str]()
        for value in values:
            (long if len(value) > BEGINNING else whole).update(_spellings(value[:BEGINNING]))
        self._needles = set(map(_folded, whole | long))
        # In JSON, a word may follow the letter of an escape.
        words = rf"(?:(?<![a-z0-9])|(?<=\\[nrt]))(?:{_any_of(whole)})(?![a-z0-9])"
        self._pattern = re.compile(f"(?:{_any_of(long)}).*|{words}", re.IGNORECASE | re.DOTALL)

    def may_be_in(self, text: str) -> bool:
        """Many times faster than the pattern, and never wrong when it says no."""
        return any(map(_folded(text).__contains__, self._needles))

    def without(self, content: Any) -> Any:
        """Text or JSON, with a mark in each value's place."""
        if isinstance(content, dict):
            return {name: self.without(part) for name, part in content.items()}
        if isinstance(content, list):
            return [self.without(part) for part in content]
        return self._pattern.sub(ERASED, content) if isinstance(content, str) else content

    def search(self, columns: Columns) -> None:
        """Read these tables from end to end. The other methods need that to have been done."""
        for model, fields in columns.items():
            for field, pk in self._hits(model._base_manager.all(), fields):
                self._found[model, field].add(pk)

    def quoting(self, rows: QuerySet[Any], *fields: str) -> QuerySet[Any]:
        """Those of the rows that quote a value in one of these fields."""
        table = rows.model._base_manager.all()
        found = set().union(*(self._found[rows.model, field] for field in fields))
        suspects = [self.horizon.beyond(table), among(table, found) if found else table.none()]
        pks = {pk for some in suspects for _, pk in self._hits(some, fields)}
        return among(rows, pks) if pks else rows.none()

    def _hits(self, rows: QuerySet[Any], fields: Sequence[str]) -> Iterator[tuple[str, Any]]:
        texts = [Cast(field, models.TextField()) for field in fields]
        joined = rows.order_by().values_list("pk", Concat(*texts, Value(""), output_field=models.TextField()))
        for batch in sql.batched(joined.iterator(ROWS_AT_ONCE) if self._needles else (), ROWS_AT_ONCE):
            if self.may_be_in("".join([text for _, text in batch])):
                suspects = among(rows, [pk for pk, text in batch if self.may_be_in(text)])
                for pk, *cells in suspects.values_list("pk", *texts):
                    quotes = (cell and self._pattern.search(cell) for cell in cells)
                    yield from ((field, pk) for field, quote in zip(fields, quotes, strict=True) if quote)

    def scrub(self, rows: QuerySet[Any], *fields: str) -> None:
        """Take the values out of these fields, and leave the rest of their text."""
        lengths = {name: rows.model._meta.get_field(name).max_length for name in fields}
        for pks in sql.batched(list(self.quoting(rows, *fields).values_list("pk", flat=True)), ROWS_AT_ONCE):
            for old in rows.filter(pk__in=pks).values("pk", *fields):
                new = {name: self.without(old[name]) for name in fields}
                new |= {name: new[name][:most] for name, most in lengths.items() if most and new[name]}
                self.count(rows, rows.filter(pk=old["pk"]).update(**new))

    def blank(self, rows: QuerySet[Any], *fields: str) -> None:
        """For fields that the database lets become NULL, and nothing else."""
        for name in fields:
            self.count(rows, self.quoting(rows, name).update(**{name: None}))

    def count(self, rows: QuerySet[Any], number: int) -> None:
        self.cleared += Counter({str(rows.model._meta.verbose_name_plural): number})

    def left(self) -> dict[str, int]:
        """How many of the rows that were found still quote a value, by table and column."""
        counts = {
            f"{model._meta.db_table}.{field}": self.quoting(model._base_manager.all(), field).count()
            for (model, field), pks in list(self._found.items())
            if pks
        }
        return {place: count for place, count in counts.items() if count}
