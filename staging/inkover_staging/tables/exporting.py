"""The verb that writes a dataset's live data as CSV."""

import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from inkover_audit.log import Actor, EventType
from inkover_staging import datasets, imported, sql
from inkover_staging.columns import Column, ManyColumn, Text
from inkover_staging.datasets import BoundDataset
from inkover_staging.errors import InvalidInput
from inkover_staging.fence import bookkeeping
from inkover_staging.models import Dataset, Organization
from inkover_staging.tables import formulas
from inkover_staging.tables.layout import DELIMITERS

EXPORTED = EventType("dataset.exported", "Exported a table")

NUMBER = "#"
BATCH = 2000

_SPECIAL = re.compile(r'[",\r\n]')
# A header, and a lone column, also quote what an import could take for the delimiter or an empty row.
_DOUBTFUL = re.compile(rf'["\r\n{DELIMITERS}]|\A\s*\Z')


class Writable(Protocol):
    def write(self, text: str, /) -> Any: ...


def export_table(
    dataset: str | Dataset,
    file: str | os.PathLike[str] | Writable,
    *,
    actor: Actor,
    numbers: bool = False,
    raw: bool = False,
    organization: Organization | str | None = None,
) -> int:
    """Write to a path or a text file, and give the number of records. Hidden fields are left out."""
    found = datasets.find(dataset, actor=actor, organization=organization)
    columns, count = _columns(found, numbers), 0
    special = _SPECIAL if len(columns) > 1 else _DOUBTFUL
    with _opened(file) as out:
        with bookkeeping():
            EXPORTED.record(found.row, actor=actor, organization_id=found.row.organization_id)
        out.write(",".join(_cells(columns, _DOUBTFUL, raw)) + "\n")
        for batch in _live_values(found, list(columns.values())):
            cells = [_cells(texts, special, raw) for texts in batch]
            out.write("\n".join(map(",".join, zip(*cells, strict=True))) + "\n")
            count += len(cells[0])
    return count


def _columns(dataset: BoundDataset, numbers: bool) -> dict[str, Column]:
    """A model's own ids are always carried. The numbers that an import gave are carried on request."""
    if not dataset.shape.numbered or (dataset.row.schema and not numbers):
        return dataset.columns
    key = dataset.shape.key_columns[0]
    name = NUMBER if key.name == imported.POSITION_NAME else key.name
    while name in dataset.columns:
        name += NUMBER
    return {name: key, **dataset.columns}


def _live_values(dataset: BoundDataset, columns: list[Column]) -> Iterator[list[Iterable[Text]]]:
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
        yield [texts[column] for column in columns]


def _cells(texts: Iterable[Text], special: re.Pattern[str], raw: bool) -> list[str]:
    cells = [text or "" for text in texts]
    cells = cells if raw else formulas.guard_all(cells)
    if special is _SPECIAL and not special.search("".join(cells)):
        return cells
    return ['"' + cell.replace('"', '""') + '"' if special.search(cell) else cell for cell in cells]


@contextmanager
def _opened(file: str | os.PathLike[str] | Writable) -> Iterator[Writable]:
    """A file at the path is replaced only by a whole export."""
    if not isinstance(file, str | os.PathLike):
        yield file
        return
    path = Path(file)
    try:
        if path.exists() and not path.is_file():  # A pipe or device cannot be replaced.
            with path.open("w", encoding="utf-8", newline="") as out:
                yield out
            return
        path = path.resolve()
        draft = path.with_name(f".inkover-{secrets.token_hex(8)}")
        try:
            with draft.open("x", encoding="utf-8", newline="") as out:
                if path.exists():
                    draft.chmod(path.stat().st_mode)
                yield out
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InvalidInput(f"Cannot write {file}: {error.strerror}.") from None
