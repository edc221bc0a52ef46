"""Making an imported file's table, and filling it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

from django.core.exceptions import ValidationError
from django.db import IntegrityError, OperationalError, connection, transaction

from inkover_staging import imported, sql
from inkover_staging.alterations import parse_cell
from inkover_staging.columns import Column
from inkover_staging.errors import InvalidInput, LimitReached
from inkover_staging.shapes import shape_of
from inkover_staging.tables.sheet import MAX_KEY_LENGTH, MAX_RECORDS, Batch, Sheet
from inkover_staging.words import quoted

CACHE_KILOBYTES = 64_000

_UNITS = re.compile(r"(?=.*[^\0\s])(?:[\0\s$€£%()\[\]-]|kg|g|mm|cm|m|km|°C|EUR|USD|GBP)+\Z")
_TOTALS = re.compile(r"[\0\s]*(?:grand total|totals?|sum|summe|gesamt):?\0", re.IGNORECASE)


@contextmanager
def _room_for_keys() -> Iterator[None]:
    """Keys in no order touch their whole index. With SQLite's usual 2 MB of cache, each would rewrite a page."""
    if sql.on_postgres():
        yield
        return
    [(usual,)] = sql.fetch("PRAGMA cache_size")
    sql.execute(f"PRAGMA cache_size = -{CACHE_KILOBYTES}")
    try:
        yield
    finally:
        sql.execute(f"PRAGMA cache_size = {usual}")


class Loader:
    """Use it inside a transaction: a fault in any row leaves no table behind."""

    def __init__(self, schema: dict[str, Any], sheet: Sheet) -> None:
        self.sheet, self.model = sheet, imported.model_for(schema)
        shown = shape_of(self.model).shown
        self.columns = [shown[name] for name in sheet.names]
        self.key = None if schema["key"] is None else sheet.names.index(schema["key"])
        self.fields = [column.field.column for column in self.columns]
        self.count = 0

    def load(self) -> int:
        # Not `create_model`: SQLite's schema editor cannot be entered inside a transaction.
        sql.execute(*connection.schema_editor().table_sql(self.model))
        try:
            if self.key is None:  # In one stream, so that the database stores rows while the next are being read.
                sql.insert(self.model, self.fields, chain.from_iterable(batch.rows for batch in self._checked()))
            else:
                with _room_for_keys():
                    for batch in self._checked():
                        self._insert_keyed(batch, self.key)
        except OperationalError as error:
            if "row is too big" in str(error):
                raise LimitReached("A record has more columns of long text than PostgreSQL can store.") from None
            raise
        return self.count

    def _checked(self) -> Iterator[Batch]:
        last: tuple[list[str], int] = ([], 0)
        for batch in self.sheet.batches:
            if batch.rows:
                if not self.count and _UNITS.match("\0".join(batch.rows[0])):
                    self._doubt(batch.lines[0], "units")
                last = batch.rows[-1].copy(), batch.lines[-1]
            self.count += len(batch.rows)
            if self.count > MAX_RECORDS:
                raise LimitReached(f"The file has more than the limit of {MAX_RECORDS:,} records.")
            self._check_keys(batch)
            for place, column in enumerate(self.columns):
                if not column.is_text:
                    self._convert(batch, place, column)
            yield batch
        if _TOTALS.match("\0".join(last[0])):
            self._doubt(last[1], "totals")

    def _doubt(self, line: int, kind: str) -> None:
        self.sheet.notes.append(f"Line {line} looks like a row of {kind}. It is a record like the others.")

    def _check_keys(self, batch: Batch) -> None:
        if self.key is None:
            return
        keys, name = [row[self.key] for row in batch.rows], self.sheet.names[self.key]
        if all(map(str.strip, keys)) and max(map(len, keys), default=0) <= MAX_KEY_LENGTH:
            return
        for key, line in zip(keys, batch.lines, strict=True):
            if not key.strip():
                raise InvalidInput(f"Line {line}: the key {name!r} is empty. Fill it in, or import with no key.")
            if len(key) > MAX_KEY_LENGTH:
                raise LimitReached(f"Line {line}: the key {name!r} is over {MAX_KEY_LENGTH} characters long.")

    def _convert(self, batch: Batch, place: int, column: Column) -> None:
        texts: dict[str, Any] = {}
        for row, line in zip(batch.rows, batch.lines, strict=True):
            if (value := row[place]) not in texts:
                try:
                    texts[value] = parse_cell(column, value, decimal_comma_likely=self.sheet.decimal_comma_likely)
                except ValidationError as error:
                    raise InvalidInput(f"Line {line}, column {column.name!r}: {error.messages[0][:300]}") from None
        stored = dict(zip(texts, column.for_database(texts.values()), strict=True))
        for row in batch.rows:
            row[place] = stored[row[place]]

    def _insert_keyed(self, batch: Batch, place: int) -> None:
        rows: list[list[Any]] = batch.rows
        for row, line in zip(rows, batch.lines, strict=True):
            row.append(line)  # It keeps the file's order, and says where a key was first seen.
        try:
            with transaction.atomic():
                sql.insert(self.model, [*self.fields, imported.POSITION], rows)
        except IntegrityError:
            self._name_repeated_key(batch, place)
            raise

    def _name_repeated_key(self, batch: Batch, place: int) -> None:
        shape, column = shape_of(self.model), self.columns[place]
        keys = [column.parse_key(row[place]) for row in batch.rows]
        earlier = shape.read(keys, [imported.POSITION_NAME])
        first_lines = {key: row[imported.POSITION_NAME] for key, row in earlier.items()}
        for key, line in zip(keys, batch.lines, strict=True):
            if (first := first_lines.setdefault(key, str(line))) != str(line):
                raise InvalidInput(
                    f"Line {line}: duplicate key. {column.name!r} is {quoted(key)} on line {first} too. "
                    "Choose a column whose values are unique, or import with no key."
                )
