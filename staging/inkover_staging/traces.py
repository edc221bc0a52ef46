"""Finding an erased record's values in free text, where no key leads to them."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from functools import reduce
from operator import or_
from typing import Any

from django.apps import apps
from django.db import models
from django.db.models import Q, QuerySet

from inkover_staging import sql
from inkover_staging.shapes import IMPORTED_APP

ERASED = "[erased]"
# Titles and tool results cut long values short, so these are known by their beginning.
BEGINNING = 60


def _spellings(value: str) -> set[str]:
    """As it is, and inside JSON, which may itself be quoted in JSON."""
    found = {value}
    for _ in range(2):
        found |= {json.dumps(text, ensure_ascii=ascii)[1:-1] for text in found for ascii in (True, False)}
    return found


class Traces:
    """Some values, as whole words in any letter case. It counts the rows that it clears of them."""

    def __init__(self, values: Iterable[str]) -> None:
        self.cleared: Counter[str] = Counter()
        values = sorted(set(values), key=len, reverse=True)
        whole = "|".join(re.escape(s) for value in values if len(value) <= BEGINNING for s in _spellings(value))
        long = "|".join(re.escape(s) for v in values if len(v) > BEGINNING for s in _spellings(v[:BEGINNING]))
        # PostgreSQL and Python read this alike. In JSON, a word may follow the letter of an escape.
        words = rf"(?:^|[^a-z0-9]|\\[nrt])(?:{whole})(?:$|[^a-z0-9])"
        self.pattern = "|".join(filter(None, [long, whole and words]))
        exact = "|".join(filter(None, [long and f"(?:{long}).*", whole and f"(?<![a-z0-9])(?:{whole})(?![a-z0-9])"]))
        self._exact = re.compile(exact or "(?!)", re.IGNORECASE | re.DOTALL)

    def within(self, *fields: str) -> Q:
        """The rows that quote a value in one of these fields."""
        return reduce(or_, (Q(**{f"{name}__iregex": self.pattern}) for name in fields)) if self.pattern else Q(pk=None)

    def without(self, content: Any) -> Any:
        """Text or JSON, with a mark in each value's place."""
        if isinstance(content, dict):
            return {name: self.without(part) for name, part in content.items()}
        if isinstance(content, list):
            return [self.without(part) for part in content]
        return self._exact.sub(ERASED, content) if isinstance(content, str) else content

    def scrub(self, rows: QuerySet[Any], *fields: str) -> None:
        """Take the values out of these fields, and leave the rest of their text."""
        lengths = {name: rows.model._meta.get_field(name).max_length for name in fields}
        for pks in sql.batched(list(rows.filter(self.within(*fields)).values_list("pk", flat=True)), 500):
            for old in rows.filter(pk__in=pks).values("pk", *fields):
                new = {name: self.without(old[name]) for name in fields}
                new |= {name: new[name][:most] for name, most in lengths.items() if most and new[name]}
                self.count(rows, rows.filter(pk=old["pk"]).update(**new))

    def blank(self, rows: QuerySet[Any], *fields: str) -> None:
        """For fields that the database lets become NULL, and nothing else."""
        for name in fields:
            self.count(rows, rows.filter(self.within(name)).update(**{name: None}))

    def count(self, rows: QuerySet[Any], number: int) -> None:
        self.cleared += Counter({str(rows.model._meta.verbose_name_plural): number})

    def left(self) -> dict[str, int]:
        """How many rows still quote a value, for each column of Inkover's own tables that has any."""
        ours = [m for m in apps.get_models() if m._meta.app_label.startswith("inkover") and not m._meta.proxy]
        counts = {
            f"{model._meta.db_table}.{field.column}": model._base_manager.filter(self.within(field.name)).count()
            for model in (ours if self.pattern else ())
            for field in (model._meta.concrete_fields if model._meta.app_label != IMPORTED_APP else ())
            if isinstance(field, models.TextField | models.CharField | models.JSONField) and not field.choices
        }
        return {place: count for place, count in counts.items() if count}
