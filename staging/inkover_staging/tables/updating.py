"""The verb that stages a file's differences from its dataset: those of a newer file, or the edits to an export."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal, Unpack

from django.core.exceptions import ValidationError
from django.db import transaction

from inkover_audit.log import Actor, EventType
from inkover_audit.models import Event
from inkover_staging import alterations, changesets, datasets, fence, sql
from inkover_staging.changes import explain
from inkover_staging.columns import Column
from inkover_staging.datasets import BoundDataset
from inkover_staging.errors import InvalidInput, LimitReached
from inkover_staging.models import Changeset, Dataset, Organization, Role
from inkover_staging.shapes import Row
from inkover_staging.stage import BATCH, stage
from inkover_staging.tables.exporting import exports_of, number_header
from inkover_staging.tables.files import Hints, Source, open_sheet
from inkover_staging.tables.originals import Original
from inkover_staging.tables.sheet import MAX_RECORDS, Sheet, find_column
from inkover_staging.tables.spooling import spooled
from inkover_staging.words import quoted

FILE_STAGED = EventType("changeset.file_staged", "Staged a newer file's differences")
EDITS_STAGED = EventType("changeset.edits_staged", "Staged edits to an export")


@dataclass(frozen=True)
class Updated:
    changeset: Changeset | None  # None if nothing differs.
    counts: dict[str, int]  # By outcome.
    notes: list[str]


def update_table(
    dataset: str | Dataset | BoundDataset,
    file: Source,
    *,
    actor: Actor,
    export: int | Literal["latest"] | None = None,
    deletes: bool = True,
    organization: Organization | str | None = None,
    **hints: Unpack[Hints],
) -> Updated:
    """Stage new values, creates and deletes, matched by key. Either all of them are staged, or none.

    `export` says that the file is the actor's own export, edited: only what differs from that export is staged.
    """
    found = datasets.find(dataset, actor=actor, organization=organization, role=Role.EDITOR)
    with prepare(found, file, actor=actor, export=export, deletes=deletes, **hints) as write:
        return write()


@contextmanager
def prepare(
    dataset: BoundDataset,
    file: Source,
    *,
    actor: Actor,
    export: int | Literal["latest"] | None = None,
    deletes: bool = True,
    **hints: Unpack[Hints],
) -> Iterator[Callable[[], Updated]]:
    """Compares, with no lock held, and gives the function that stages. Each change has the values that it saw."""
    fence.refuse_inside_run("upload a file")
    if not dataset.row.schema:
        raise InvalidInput(f"{dataset.name} is no imported file, so it takes no newer one. Stage the changes instead.")
    datasets.require_current(dataset)
    event = None if export is None else _export(dataset, export, actor)
    with open_sheet(file, **hints) as sheet:
        comparison = _Comparison(dataset, sheet, Original(dataset.row, event) if event else None)
        with spooled(sql.batched(comparison.changes(deletes), BATCH)) as batches:
            notes = [*sheet.notes, *comparison.notes()]
            yield lambda: _stage(dataset, chain.from_iterable(batches), notes, event, actor)


def _stage(
    dataset: BoundDataset, changes: Iterable[dict[str, Any]], notes: list[str], export: Event | None, actor: Actor
) -> Updated:
    title = f"{actor.get_username()}'s edits to {dataset.name}" if export else f"A newer file for {dataset.name}"
    with transaction.atomic():
        changeset = changesets.open_changeset(title=title, actor=actor, organization=dataset.organization)
        outcomes = stage(changeset, dataset, changes, actor=actor)
        if wrong := next((outcome for outcome in outcomes if outcome.status == "invalid"), None):
            raise InvalidInput(f"Record {wrong.key}: {wrong.reason}")
        counts = dict(Counter(outcome.status for outcome in outcomes))
        if rejected := counts.get("rejected"):
            notes.append(f"Left out, since a person has rejected the same before: {rejected:,}.")
        if not changeset.size:
            transaction.set_rollback(True)
            return Updated(None, counts, notes)
        about = {"dataset": dataset.name, "export": export and export.pk, "notes": notes}
        staged = EDITS_STAGED if export else FILE_STAGED
        staged.record(changeset, actor=actor, organization_id=changeset.organization_id, **about)
        changesets.close(changeset.pk)
    return Updated(changeset, counts, notes)


def holds_edits(changeset: Changeset) -> bool:
    subject = {"subject_type": Changeset._meta.label_lower, "subject_id": str(changeset.pk)}
    return Event.objects.filter(name=EDITS_STAGED.name, **subject).exists()


def _export(dataset: BoundDataset, wanted: int | str, actor: Actor) -> Event:
    mine = exports_of(dataset.row, actor).filter(data__isnull=False)
    if wanted != "latest":
        mine = mine.filter(pk=wanted) if type(wanted) is int else mine.none()
    if (event := mine.first()) is None:
        raise InvalidInput(f"{actor.get_username()} has made no such export of {dataset.name}.")
    return event


class _Comparison:
    def __init__(self, dataset: BoundDataset, sheet: Sheet, original: Original | None) -> None:
        self.dataset, self.shape, self.sheet, self.original = dataset, dataset.shape, sheet, original
        self.key, self.columns = self.shape.key_columns[0], _match_columns(dataset, sheet.names)
        self.names = [column.name for column in self.columns if column is not self.key]
        self.lines: dict[str, int] = {}
        self.gone: list[str] = []

    def changes(self, deletes: bool) -> Iterator[dict[str, Any]]:
        for batch in self.sheet.batches:
            records = [self._parse(cells, line) for cells, line in zip(batch.rows, batch.lines, strict=True)]
            live = self.shape.read([key for key, _, _ in records if key is not None], self.names)
            if self.original:
                self.original.catch_up()
            for key, row, line in records:
                if change := self._compare(key, row, None if key is None else live.get(key), line):
                    yield change | {"reason": f"Line {line} of the file."}
        if deletes:
            yield from self._deletes()

    def notes(self) -> Iterator[str]:
        if absent := [name for name in self.dataset.writable if name not in self.names]:
            yield f"Not in the file, and left as they are: {', '.join(map(quoted, absent[:20]))}."
        if self.gone:
            yield f"Edited, but deleted since the export, and left out: {', '.join(map(quoted, self.gone[:20]))}."

    def _parse(self, cells: list[str], line: int) -> tuple[str | None, Row, int]:
        row, comma = {}, self.sheet.decimal_comma_likely
        try:
            for column, cell in zip(self.columns, cells, strict=True):
                new = column is self.key and not cell.strip()
                row[column.name] = None if new else alterations.parse_cell(column, cell, decimal_comma_likely=comma)
        except ValidationError as error:
            name = column.name if column.name in self.dataset.columns else number_header(self.dataset)
            raise InvalidInput(f"Line {line}, column {name!r}: {explain(error)}") from None
        key = row.pop(self.key.name)
        if not self.shape.numbered and key is None:
            raise InvalidInput(f"Line {line}: the key {self.key.name!r} is empty.")
        if key is not None and (first := self.lines.setdefault(key, line)) != line:
            raise InvalidInput(f"Line {line}: duplicate key. {quoted(key)} is on line {first} too.")
        if len(self.lines) > MAX_RECORDS:
            raise LimitReached(f"The file has more than the limit of {MAX_RECORDS:,} records.")
        return key, row, line

    def _compare(self, key: str | None, row: Row, live: Row | None, line: int) -> dict[str, Any] | None:
        if key is None:
            return {"op": "create", "ref": f"line {line}", "values": row}
        seen = self.original.row(key, live) if self.original else live
        if seen is None and live is None:
            if self.shape.numbered:
                raise InvalidInput(f"Line {line}: there is no record {key}. Leave the number of a new record empty.")
            return {"op": "create", "key": key, "values": row}
        if seen is None:  # They added it, and so has someone else.
            seen = {name: "" if self.dataset.columns[name].is_text else None for name in row}
        shown = self.original.unconfirmed if self.original else ()
        values = {n: text for n, text in row.items() if text != seen.get(n, text) and (key, n, text) not in shown}
        if values and live is None:
            self.gone.append(key)
        elif live and (values := {name: text for name, text in values.items() if text != live[name]}):
            return {"key": key, "values": values, "seen": self._fitting({name: seen[name] for name in values})}
        return None

    def _deletes(self) -> Iterator[dict[str, Any]]:
        stored = self.shape.everything().values_list("pk", flat=True).iterator(10_000)
        lacking = [key for key in map(self.shape.key_of, stored) if key not in self.lines]
        if self.original:
            self.original.catch_up()
        for key in lacking:
            seen = self.original.row(key, {self.key.name: key}) if self.original else {}
            if seen is not None:  # Else it was created after the export.
                yield {"op": "delete", "key": key, "seen": self._fitting(seen), "reason": "It is not in the file."}

    def _fitting(self, seen: Row) -> Row:
        """A value from before a retype may not fit today's type. Null stands for it, and turns a proposal stale too."""
        fitting: Row = {}
        for name in seen.keys() & self.dataset.writable.keys():
            try:
                fitting[name] = self.dataset.writable[name].parse(seen[name], validate=False)
            except ValidationError:
                fitting[name] = None
        return fitting


def _match_columns(dataset: BoundDataset, headers: list[str]) -> list[Column]:
    """The column that each header means, by its name of today or of earlier."""
    key, known = dataset.shape.key_columns[0], dict(dataset.columns)
    key_name = number_header(dataset) if dataset.shape.numbered else key.name
    known[key_name] = key
    altered = alterations.of(dataset.row.table_id)
    for place, alteration in reversed(list(enumerate(altered))):
        known.setdefault(alteration.name, known[alterations.Since(altered[place:]).cell(alteration.name, None)[0]])
    columns: list[Column] = []
    for header in headers:
        if (name := find_column(list(known), header)) is None:
            raise InvalidInput(f"{dataset.name} has no column {quoted(header)}. Add the column first, or remove it.")
        if known[name] in columns:
            raise InvalidInput(f"Two of the file's columns mean {quoted(known[name].name)}.")
        columns.append(known[name])
    if key not in columns:
        advice = " Export the dataset with its numbers, and edit that." * dataset.shape.numbered
        raise InvalidInput(f"Records are matched by key, and the file has no column {key_name!r}.{advice}")
    return columns
