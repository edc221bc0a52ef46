"""How an imported file's columns were renamed and retyped, so that what was recorded earlier reads in today's terms.

The ledger is never rewritten. Each alteration notes the last entry and proposal that came before it, and those are
translated as they are read. A value that the new type cannot hold stays as it is, and so is refused where it is used.
"""

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple

import orjson
from django.core.exceptions import ValidationError

from inkover_staging import imported, sql
from inkover_staging.columns import Column, Text
from inkover_staging.models import Table
from inkover_staging.shapes import Row

_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}\Z")
_A_CODE = re.compile(r"\s*(?:\+|-?0\d)")


class Alteration(NamedTuple):
    entry: int
    proposal: int
    name: str
    new_name: str
    type: str | None  # None where it stays.


class Since(tuple[Alteration, ...]):
    """The alterations that came after something was recorded."""

    def cell(self, name: str, text: Text, *, strict: bool = False) -> tuple[str, Text]:
        """With `strict`, a value that today's type cannot hold raises ValidationError."""
        fault = None
        for alteration in self:
            if alteration.name == name:
                name = alteration.new_name
                try:
                    text, fault = (convert(text, alteration.type), None) if alteration.type else (text, fault)
                except ValidationError as error:
                    fault = error
        if fault and strict:
            raise fault
        return name, text

    def row(self, row: Mapping[str, Text], *, strict: bool = False) -> Row:
        return dict(self.cell(name, text, strict=strict) for name, text in row.items())

    def marks(self, marks: dict[str, list[Any]]) -> dict[str, list[Any]]:
        names, respelled = {one.name for one in self}, {}
        for name, mark in marks.items():
            if name in names:
                name, text = self.cell(name, mark[0])
                mark = [text, *mark[1:]]
            respelled[name] = mark
        return respelled

    def writes(self, writes: Iterable[list[Any]]) -> list[list[Any]]:
        names = {one.name for one in self}
        return [self._write(*item) if item[0] in names else item for item in writes]

    def _write(self, name: str, before: Text, after: Text, *rest: Any) -> list[Any]:
        return [*self.cell(name, before), self.cell(name, after)[1], *rest]


class Alterations(tuple[Alteration, ...]):
    """All of one table's, oldest first. Most tables have none."""

    def since_proposal(self, proposal_id: int) -> Since:
        return Since(one for one in self if proposal_id <= one.proposal)

    def marks(self, entry_id: int, stored: str | None) -> Any:
        """An entry's JSON, as it would be written today."""
        return self._respell(Since.marks, entry_id, stored)

    def writes(self, entry_id: int, stored: str | None) -> Any:
        return self._respell(Since.writes, entry_id, stored)

    def _respell(self, translate: Any, entry_id: int, stored: str | None) -> str | None:
        for altered in self:
            if stored and entry_id <= altered.entry and sql.dumps(altered.name) in stored:
                since = Since(one for one in self if entry_id <= one.entry)
                return sql.dumps(translate(since, orjson.loads(stored)))
        return stored


def of(table_id: int) -> Alterations:
    found = sql.fetch(f"SELECT CAST(alterations AS text) FROM {Table._meta.db_table} WHERE id = %s", [table_id])
    return Alterations(Alteration(*one) for (stored,) in found for one in orjson.loads(stored))


def parse_cell(column: Column, value: str, *, decimal_comma_likely: bool = False) -> Text:
    """A file's text in the column's text form. Raises ValidationError."""
    if column.is_text:
        return value
    kind, value = column.codec.json_type, value.strip()
    in_doubt = kind == "integer" or (kind == "number" and decimal_comma_likely)
    if in_doubt and _MAYBE_THOUSANDS.match(value):
        raise ValidationError(f"The point in “{value}” could mark thousands or decimals. Keep the column as text.")
    text = column.parse(value)
    if kind == "number" and text is not None and Decimal(text) != Decimal(value):
        raise ValidationError(f"“{value}” has more digits than a number keeps. Keep the column as text.")
    return text


def convert(text: Text, kind: str) -> Text:
    """The same value in another type. Raises ValidationError if anything would be lost."""
    if kind in ("integer", "number") and text and _A_CODE.match(text):
        raise ValidationError(f"“{text}” would lose its leading zero or plus sign.")
    return parse_cell(_column(kind), text or "")


@cache
def _column(kind: str) -> Column:
    return Column(imported.TYPES[kind](null=True, blank=True), kind)
