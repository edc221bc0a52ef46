"""The verb that makes a dataset from a file."""

import re
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, Unpack

from django.db import IntegrityError, transaction

from inkover_audit.log import Actor, EventType
from inkover_staging import access, datasets, fence, imported, sql
from inkover_staging.errors import Conflict, InvalidInput
from inkover_staging.models import Dataset, Organization, Role
from inkover_staging.registry import IMPORTED_PREFIX
from inkover_staging.tables.files import Hints, Source, open_sheet
from inkover_staging.tables.loading import Loader
from inkover_staging.tables.sheet import find_column
from inkover_staging.tables.spooling import spooled
from inkover_staging.words import quoted

IMPORTED = EventType("dataset.imported", "Imported a table")

PREVIEW_ROWS = 10


@dataclass(frozen=True)
class Imported:
    dataset: Dataset
    records: int
    notes: list[str]


@dataclass(frozen=True)
class Preview:
    columns: list[str]
    rows: list[list[str]]
    notes: list[str]
    sheets: list[str]
    sheet: str


def preview_table(file: Source, **hints: Unpack[Hints]) -> Preview:
    """How the start of a file reads. It stores nothing."""
    with open_sheet(file, **hints) as sheet:
        rows = list(islice(chain.from_iterable(batch.rows for batch in sheet.batches), PREVIEW_ROWS))
    return Preview(sheet.names, rows, sheet.notes, sheet.sheets, sheet.title)


def import_table(
    file: Source,
    *,
    name: str,
    actor: Actor,
    key: str | None = None,
    types: Mapping[str, str] | None = None,
    organization: Organization | str | None = None,
    **hints: Unpack[Hints],
) -> Imported:
    """Make a dataset from a path or a binary file. Either all of it is imported, or nothing is."""
    with prepare(file, name=name, actor=actor, key=key, types=types, organization=organization, **hints) as write:
        return write()


@contextmanager
def prepare(
    file: Source,
    *,
    name: str,
    actor: Actor,
    key: str | None = None,
    types: Mapping[str, str] | None = None,
    organization: Organization | str | None = None,
    **hints: Unpack[Hints],
) -> Iterator[Callable[[], Imported]]:
    """Does all that needs no transaction, and gives the function that does the rest."""
    fence.refuse_inside_run("import a table")
    owner = access.organization_for(actor, organization, Role.EDITOR)
    check_name(name, owner)

    def write() -> Imported:
        with transaction.atomic():
            dataset = _create(owner, name, schema)
            records = Loader(schema, sheet).load()
            IMPORTED.record(dataset, actor=actor, organization_id=owner.pk, records=records, notes=sheet.notes)
        return Imported(dataset, records, sheet.notes)

    with open_sheet(file, **hints) as sheet, ExitStack() as stack:
        schema = _schema(sheet.names, key, types or {})
        if sheet.is_slow and not sql.on_postgres():
            sheet.batches = stack.enter_context(spooled(sheet.batches))
        yield write


def check_name(name: str, organization: Organization) -> None:
    if not re.fullmatch(r"[-\w]{1,100}", name, re.ASCII):
        raise InvalidInput(f"The dataset name {quoted(name)} may hold only letters, digits, - and _, up to 100.")
    if name in datasets.datasets_in(organization):
        raise _taken(name)


def _taken(name: str) -> Conflict:
    return Conflict(f"There is already a dataset {name!r}. Choose another name.")


def _schema(names: list[str], key: str | None, types: Mapping[str, str]) -> dict[str, Any]:
    if not isinstance(types, Mapping) or not all(isinstance(part, str) for pair in types.items() for part in pair):
        raise InvalidInput('Types are given by column, such as {"price": "number"}.')
    declared = {_column(names, name): kind for name, kind in types.items()}
    for name, kind in declared.items():
        if kind not in imported.TYPES:
            raise InvalidInput(f"The column {name!r} cannot be {kind!r}. The types are: {', '.join(imported.TYPES)}.")
    key = None if key is None else _column(names, key)
    if key is not None and declared.get(key, "text") not in ("text", "integer", "date"):
        raise InvalidInput(f"The key {key!r} must be text, integer or date.")
    columns = [
        {"name": name, "field": f"c{place}", "type": declared.get(name, "text")} for place, name in enumerate(names, 1)
    ]
    return {"table": f"{IMPORTED_PREFIX}{secrets.token_hex(8)}", "key": key, "columns": columns}


def _column(names: list[str], wanted: str) -> str:
    if (name := find_column(names, wanted)) is None:
        raise InvalidInput(f"The file has no column {wanted!r}. It has: {', '.join(map(quoted, names[:50]))}.")
    return name


def _create(organization: Organization, name: str, schema: dict[str, Any]) -> Dataset:
    table = datasets.table_id(imported.label_for(schema))
    try:
        return Dataset.objects.create(organization=organization, name=name, table_id=table, schema=schema)
    except IntegrityError:
        raise _taken(name) from None
