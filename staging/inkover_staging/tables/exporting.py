"""The verb that writes a dataset as CSV or XLSX."""

import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from django.db.models import QuerySet

from inkover_audit.log import Actor, EventType
from inkover_audit.models import Event
from inkover_staging import changesets, datasets, imported, sql
from inkover_staging import effective as effective_view
from inkover_staging.columns import Column, ManyColumn, Text
from inkover_staging.datasets import BoundDataset
from inkover_staging.errors import InvalidInput
from inkover_staging.fence import bookkeeping
from inkover_staging.models import Dataset, Organization
from inkover_staging.tables import formulas
from inkover_staging.tables.layout import DELIMITERS
from inkover_staging.tables.workbook_writer import write_workbook
from inkover_staging.unapplied import unapplied

EXPORTED = EventType("dataset.exported", "Exported a table")

FORMATS = {"csv": "text/csv", "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"}
NUMBER = "#"
BATCH = 2000

_SPECIAL = re.compile(r'[",\r\n]')
# A header, and a lone column, also quote what an import could take for the delimiter or an empty row.
_DOUBTFUL = re.compile(rf'["\r\n{DELIMITERS}]|\A\s*\Z')


class Writable(Protocol):
    def write(self, data: Any, /) -> Any: ...


class Exported(NamedTuple):
    records: int
    id: int  # Its event in the log, by which an edited copy says what it is a copy of.


def export_table(
    dataset: str | Dataset | BoundDataset,
    file: str | os.PathLike[str] | Writable,
    *,
    actor: Actor,
    format: str | None = None,
    effective: bool = False,
    numbers: bool = False,
    raw: bool = False,
    organization: Organization | str | None = None,
) -> Exported:
    """Write to a path, to a text file as CSV, or to a binary one as XLSX. Hidden fields are left out."""
    found = datasets.find(dataset, actor=actor, organization=organization)
    format = format or (
        "xlsx" if isinstance(file, str | os.PathLike) and str(file).lower().endswith(".xlsx") else "csv"
    )
    if format not in FORMATS:
        raise InvalidInput(f"The formats are: {', '.join(FORMATS)}.")
    columns, owner = _columns(found, numbers), found.row.organization_id
    with _opened(file, binary=format == "xlsx") as out:
        with bookkeeping():
            about = {"format": format, "effective": effective, "tick": changesets.current_token(owner)}
            event = EXPORTED.record(found.row, actor=actor, organization_id=owner, **about)
        batches = _values(found, list(columns.values()), effective)
        if format == "xlsx":
            return Exported(write_workbook(out, found, columns, batches), event.pk)
        return Exported(_write_csv(out, list(columns), batches, raw), event.pk)


def exports_of(dataset: Dataset, actor: Actor) -> QuerySet[Event]:
    """This person's own, newest first."""
    subject = {"subject_type": Dataset._meta.label_lower, "subject_id": str(dataset.pk)}
    return Event.objects.filter(name=EXPORTED.name, actor=actor.pk, **subject).order_by("-pk")


def number_header(dataset: BoundDataset) -> str:
    name = NUMBER if (key := dataset.shape.key_columns[0].name) == imported.POSITION_NAME else key
    while name in dataset.columns:
        name += NUMBER
    return name


def _write_csv(out: Writable, names: list[str], batches: Iterator[list[Iterable[Text]]], raw: bool) -> int:
    special, count = _SPECIAL if len(names) > 1 else _DOUBTFUL, 0
    out.write(",".join(_cells(names, _DOUBTFUL, raw)) + "\n")
    for batch in batches:
        first, *rest = (_cells(texts, special, raw) for texts in batch)
        if not all(map(str.strip, first)):  # Quotes on its first value tell a blank record from an empty row.
            first = [
                row[0] if row[0].strip() or "".join(row).strip('" \t\r\n') else f'"{row[0]}"'
                for row in zip(first, *rest, strict=True)
            ]
        out.write("\n".join(map(",".join, zip(first, *rest, strict=True))) + "\n")
        count += len(first)
    return count


def _columns(dataset: BoundDataset, numbers: bool) -> dict[str, Column]:
    """A model's own ids are always carried. The numbers that an import gave are carried on request."""
    if not dataset.shape.numbered or (dataset.row.schema and not numbers):
        return dataset.columns
    return {number_header(dataset): dataset.shape.key_columns[0], **dataset.columns}


def _values(dataset: BoundDataset, columns: list[Column], effective: bool) -> Iterator[list[Iterable[Text]]]:
    """Batches of records, column by column."""
    shape, records = dataset.shape, dataset.records()
    records = records if dataset.row.schema else records.order_by("pk")
    stored = list(dict.fromkeys([*shape.key_columns, *(column for column in columns if not column.many)]))
    for rows in sql.batched(records.values_list(*(column.selected for column in stored)).iterator(BATCH), BATCH):
        texts: Any = {c: c.encode_all(values) for c, values in zip(stored, zip(*rows, strict=True), strict=True)}
        for column in columns:
            if isinstance(column, ManyColumn):
                keys = texts[shape.key_columns[0]]
                texts[column] = map(column.read(keys).get, keys)
        if effective:
            _put_pending_over(dataset, texts)
        yield [texts[column] for column in columns]


def _put_pending_over(dataset: BoundDataset, texts: dict[Column, Any]) -> None:
    texts |= {column: list(values) for column, values in texts.items()}
    parts = [texts[column] for column in dataset.shape.key_columns]
    keys = parts[0] if len(parts) == 1 else map(sql.dumps, zip(*parts, strict=True))
    places = {key: place for place, key in enumerate(keys)}
    staged = {key for _, key in unapplied(dataset.row.table_id, places, "id, key", "status = 'pending'")}
    for records in dataset.shape.narrow(dataset.records(), staged):
        for record in effective_view.view(dataset, records):
            for name, text in record.pending_text.items():
                texts[dataset.columns[name]][places[record.key_text]] = text


def _cells(texts: Iterable[Text], special: re.Pattern[str], raw: bool) -> list[str]:
    cells = [text or "" for text in texts]
    cells = cells if raw else formulas.guard_all(cells)
    if special is _SPECIAL and not special.search("".join(cells)):
        return cells
    return ['"' + cell.replace('"', '""') + '"' if special.search(cell) else cell for cell in cells]


@contextmanager
def _opened(file: str | os.PathLike[str] | Writable, *, binary: bool) -> Iterator[Writable]:
    """A file at the path is replaced only by a whole export."""
    if not isinstance(file, str | os.PathLike):
        yield file
        return
    path = Path(file)
    kind: Any = {} if binary else {"encoding": "utf-8", "newline": ""}
    try:
        if path.exists() and not path.is_file():  # A pipe or device cannot be replaced.
            with path.open("w" + "b" * binary, **kind) as out:
                yield out
            return
        path = path.resolve()
        draft = path.with_name(f".inkover-{secrets.token_hex(8)}")
        try:
            with draft.open("x" + "b" * binary, **kind) as out:
                if path.exists():
                    draft.chmod(path.stat().st_mode)
                yield out
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InvalidInput(f"Cannot write {file}: {error.strerror}.") from None
