"""A feed's fields, each with its place in the file and its reader."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError

from inkover_agents.feeds import cells
from inkover_agents.feeds.cells import Reader, Unreadable
from inkover_agents.feeds.schema import Plan
from inkover_agents.feeds.scratch import JOINT, Scratch, fold, pages
from inkover_staging import ownership
from inkover_staging.changes import explain
from inkover_staging.columns import Column
from inkover_staging.errors import InvalidInput
from inkover_staging.tables.sheet import Batch, ShortRow
from inkover_staging.words import quoted

MAX_LISTED_COLUMNS = 40


class Field(NamedTuple):
    name: str
    place: int
    reader: Reader


def _loose(name: str) -> str:
    return re.sub(r"[\s_-]+", "", fold(name))


def _place(header: list[str], wanted: str) -> int | None:
    if wanted in header:
        return header.index(wanted)
    alike = [place for place, name in enumerate(header) if _loose(name) == _loose(wanted)]
    if len(alike) > 1:
        raise InvalidInput(f"Several columns could be {quoted(wanted)}. Spell it exactly under `columns`.")
    return alike[0] if alike else None


class Fields:
    def __init__(
        self, plan: Plan, stage: Mapping[str, Any], header: list[str], scratch: Scratch, check: Callable[[], None]
    ) -> None:
        self.plan, self.stage, self.header, self.scratch, self.check = plan, stage, header, scratch, check
        self.match = self._fields(plan.match, required=True)
        self.written = self._fields(plan.written, required=plan.all_named)
        if plan.written and not self.written:
            raise self._lacks(" or ".join(quoted(column.name) for column in plan.written))
        self.clears = stage.get("blank") == "clear"
        cells.introduce([field.reader for field in [*self.match, *self.written]])

    def _lacks(self, what: str) -> InvalidInput:
        has = ", ".join(map(quoted, self.header[:MAX_LISTED_COLUMNS]))
        return InvalidInput(f"The file has no column {what}. It has: {has}. Say under `columns` which is which.")

    def _fields(self, columns: list[Column], *, required: bool) -> list[Field]:
        fields = []
        for column in columns:
            wanted = self.stage.get("columns", {}).get(column.name, column.name)
            if (place := _place(self.header, wanted)) is not None:
                fields.append(Field(column.name, place, self._reader(column)))
            elif required:
                raise self._lacks(quoted(wanted))
        return fields

    def _reader(self, column: Column) -> Reader:
        if not column.related:
            return cells.reader_for(column, self.stage)
        by, target = self.plan.related[column.name], Column(column.field.target_field, "target")
        choices = ownership.choices_for(column, self.plan.dataset.organization)
        entries = (
            (name, key)
            for _, keys, *named in pages(choices, [target, *by], self.check)
            for names in named
            for name, key in zip(names, keys, strict=True)
            if name
        )
        return cells.Relation(column, self.stage, self.scratch.index(entries), by)

    def notes(self) -> list[str]:
        lacking = [column.name for column in self.plan.written if column.name not in {f.name for f in self.written}]
        return [f"The file has no column for {', '.join(lacking)}."] if lacking else []

    def observe(self, batch: Batch) -> None:
        whole = [row for row in batch.rows if type(row) is not ShortRow]
        for _, place, reader in [*self.match, *self.written]:
            reader.observe(row[place] for row in whole)

    def records(self) -> Iterator[tuple[str, str]]:
        """The dataset's records: each one's name, and its key."""
        for keys, *parts in pages(self.plan.dataset.records(), self.plan.match, self.check):
            yield from ((JOINT.join(own), key) for key, *own in zip(keys, *parts, strict=True) if all(own))

    def name(self, row: list[str]) -> str:
        """What the row has for the fields that are matched on, in their text form. Raises Unreadable."""
        if type(row) is ShortRow:  # Its values may be in the wrong columns, or cut off.
            raise Unreadable("It has fewer values than the header has columns.")
        parts = []
        for name, place, reader in self.match:
            try:
                if (value := reader.read(row[place])) is None:
                    raise Unreadable("It is empty, so the row names no record.")
                parts.append(value if reader.column.is_text else reader.column.parse_key(value))
            except ValidationError as error:
                raise Unreadable(f"{name}: {explain(error)}") from None
            except Unreadable as error:
                raise Unreadable(f"{name}: {error.reason}", error.problem) from None
        return JOINT.join(parts)

    def names(self, batch: Batch) -> Iterator[tuple[int, str, int]]:
        places = [field.place for field in self.written]
        for line, row in zip(batch.lines, batch.rows, strict=True):
            try:
                yield line, self.name(row), hash(tuple([row[place].strip() for place in places]))
            except Unreadable:
                continue  # It is reported in its turn.

    def values(self, row: list[str], faults: list[Unreadable], *, new: bool = False) -> dict[str, Any]:
        values = {}
        for name, place, reader in [*self.match, *self.written] if new else self.written:
            try:
                if (value := reader.read(row[place])) is not None:
                    values[name] = value
                elif self.clears and not new:
                    values[name] = reader.empty
            except Unreadable as error:
                faults.append(Unreadable(f"{name}: {error.reason}", error.problem))
        return values
