"""The verb that makes a dataset from a file."""

import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, Unpack

from django.db import IntegrityError, transaction

from inkover_audit.log import Actor, EventType
from inkover_staging import access, datasets, fence, imported
from inkover_staging.errors import Conflict, InvalidInput
from inkover_staging.models import Dataset, Organization, Role
from inkover_staging.registry import IMPORTED_PREFIX
from inkover_staging.tables.files import Hints, Source, open_sheet
from inkover_staging.tables.loading import Loader
from inkover_staging.tables.sheet import find_column, shorten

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
    fence.refuse_inside_run("import a table")
    organization = access.organization_for(actor, organization, Role.EDITOR)
    if not re.fullmatch(r"[-\w]{1,100}", name, re.ASCII):
        raise InvalidInput(f"The dataset name {shorten(name)} may hold only letters, digits, - and _, up to 100.")
    with open_sheet(file, **hints) as sheet:
        schema = _schema(sheet.names, key, types or {})
        with transaction.atomic():
            dataset = _create(organization, name, schema)
            records = Loader(schema, sheet).load()
            IMPORTED.record(dataset, actor=actor, organization_id=organization.pk, records=records, notes=sheet.notes)
    return Imported(dataset, records, sheet.notes)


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
        raise InvalidInput(f"The file has no column {wanted!r}. It has: {', '.join(map(shorten, names[:50]))}.")
    return name


def _create(organization: Organization, name: str, schema: dict[str, Any]) -> Dataset:
    datasets.datasets_in(organization)  # Gives each registered model its row, so that the constraint covers it.
    table = datasets.table_id(imported.label_for(schema))
    try:
        return Dataset.objects.create(organization=organization, name=name, table_id=table, schema=schema)
    except IntegrityError:
        raise Conflict(f"There is already a dataset {name!r}. Choose another name.") from None
