"""The verb that makes a dataset from a file."""

import io
import os
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

from django.db import IntegrityError, transaction

from inkover_audit.log import Actor, EventType
from inkover_staging import access, datasets, fence, imported
from inkover_staging.errors import Conflict, InvalidInput, LimitReached
from inkover_staging.models import Dataset, Organization, Role
from inkover_staging.registry import IMPORTED_PREFIX
from inkover_staging.tables.delimited import read_delimited
from inkover_staging.tables.loading import Loader
from inkover_staging.tables.sheet import MAX_BYTES, shorten

IMPORTED = EventType("dataset.imported", "Imported a table")

Source = str | os.PathLike[str] | IO[bytes]


@dataclass(frozen=True)
class Imported:
    dataset: Dataset
    records: int
    notes: list[str]


def import_table(
    file: Source,
    *,
    name: str,
    actor: Actor,
    key: str | None = None,
    types: Mapping[str, str] | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    header_line: int | None = None,
    organization: Organization | str | None = None,
) -> Imported:
    """Make a dataset from a path or a binary file. Either all of it is imported, or nothing is."""
    fence.refuse_inside_run("import a table")
    organization = access.organization_for(actor, organization, Role.EDITOR)
    if not re.fullmatch(r"[-\w]{1,100}", name, re.ASCII):
        raise InvalidInput(f"The dataset name {shorten(name)} may hold only letters, digits, - and _, up to 100.")
    with _opened(file) as stream:
        sheet = read_delimited(stream, encoding=encoding, delimiter=delimiter, header_line=header_line)
        schema = _schema(sheet.names, key, types or {})
        with transaction.atomic():
            dataset = _create(organization, name, schema)
            records = Loader(schema, sheet).load()
            IMPORTED.record(dataset, actor=actor, organization_id=organization.pk, records=records, notes=sheet.notes)
    return Imported(dataset, records, sheet.notes)


class _Borrowed(io.RawIOBase):
    """A caller's file, which stays open when what reads it is closed."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if isinstance(data := self.file.read(len(buffer)), str):
            raise InvalidInput("Open the file in binary mode, or pass its path.")
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def _opened(file: Source) -> Iterator[io.BufferedReader]:
    if not isinstance(file, str | os.PathLike):
        yield io.BufferedReader(_Borrowed(file))
        return
    try:
        if (size := os.stat(file).st_size) > MAX_BYTES:
            raise LimitReached(f"The file has {size / 10**6:,.0f} MB. The limit is {MAX_BYTES // 10**6:,} MB.")
        with open(file, "rb") as stream:
            yield stream
    except OSError as error:
        raise InvalidInput(f"Cannot read {file}: {error.strerror}.") from None


def _schema(names: list[str], key: str | None, types: Mapping[str, str]) -> dict[str, Any]:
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
    """The column that someone means, who may not have typed its case and spaces as the file has them."""
    if wanted in names:
        return wanted
    alike = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
    if len(alike) != 1:
        raise InvalidInput(f"The file has no column {wanted!r}. It has: {', '.join(map(shorten, names[:50]))}.")
    return alike[0]


def _create(organization: Organization, name: str, schema: dict[str, Any]) -> Dataset:
    datasets.datasets_in(organization)  # Gives each registered model its row, so that the constraint covers it.
    table = datasets.table_id(imported.label_for(schema))
    try:
        return Dataset.objects.create(organization=organization, name=name, table_id=table, schema=schema)
    except IntegrityError:
        raise Conflict(f"There is already a dataset {name!r}. Choose another name.") from None
