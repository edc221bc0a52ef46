"""Reading CSV and its kin, a chunk at a time."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from inkover_staging.columns import MAX_VALUE_LENGTH
from inkover_staging.errors import InkoverError, InvalidInput, LimitReached
from inkover_staging.tables import formulas
from inkover_staging.tables.layout import find_layout, skipped
from inkover_staging.tables.sheet import Batch, Sheet, ShortRow, column_names
from inkover_staging.tables.text import Lines
from inkover_staging.words import counted

_ALL_QUOTED = re.compile(r'""(?:."")+\s*\Z')


def read_delimited(
    file: io.BufferedReader,
    *,
    encoding: str | None = None,
    delimiter: str | None = None,
    header_line: int | None = None,
    short_rows: bool = False,
) -> Sheet:
    delimiter = "\t" if delimiter in ("tab", "\\t") else delimiter
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise InvalidInput(f"A delimiter is one character, and no quote or line break: {delimiter!r} will not do.")
    csv.field_size_limit(max(csv.field_size_limit(), MAX_VALUE_LENGTH))
    notes: list[str] = []
    text = Lines(file, encoding)
    first = text.next_chunk()
    layout = find_layout(first, delimiter=delimiter, header_line=header_line)
    lines = islice(chain(first, text), layout.header_line - 1, None)
    reader = csv.reader(lines, delimiter=layout.delimiter, skipinitialspace=layout.spaced, strict=True)
    try:
        header = next(reader)
    except csv.Error as error:
        raise _malformed(error, layout.header_line) from None
    notes += skipped(layout.header_line, "".join(first[: layout.header_line - 1]).strip(f"\r\n {layout.delimiter}"))
    names = column_names([formulas.unguard(name) for name in header], layout.header_line, notes)
    batches = _batches(reader, text, len(names), layout.header_line, short_rows)
    return Sheet(names, batches, notes, decimal_comma_likely=layout.delimiter == ";")


def _batches(reader: Any, text: Lines, width: int, header_line: int, short_rows: bool) -> Iterator[Batch]:
    batch, chunk, line = Batch(), text.read, header_line + reader.line_num
    try:
        for row in reader:
            if short_rows and len(row) < width and "".join(row).strip():
                row = ShortRow(row + [""] * (width - len(row)))
            if (len(row) == width and row[0].strip()) or _tidy(row, width, line, text):
                batch.rows.append(row)
                batch.lines.append(line)
            line = header_line + reader.line_num
            if chunk != text.read:
                yield _unguarded(batch, text)
                batch, chunk = Batch(), text.read
    except csv.Error as error:
        raise _malformed(error, line) from None
    yield _unguarded(batch, text)


def _tidy(row: list[str], width: int, line: int, text: Lines) -> bool:
    """Drop a row's padding. False for an empty row, but for `"",,`: that is how an export spells a blank record."""
    if not "".join(row).strip():
        written = text.recent(line) or '"'  # Only quotes can have kept it open since an earlier chunk.
        return len(row) == width and written.startswith('"') and not _ALL_QUOTED.match(written)
    if len(row) < width or "".join(row[width:]).strip():
        advice = "Add the missing ones, or remove the row."
        if len(row) > width:
            advice = "Name each column, and put quotes around a value that holds the delimiter."
        raise InvalidInput(
            f"Line {line} has {counted(len(row), 'value')}, but the header has {counted(width, 'column')}. "
            f"{advice} If the header is further down, give --header-line."
        )
    del row[width:]
    return True


def _unguarded(batch: Batch, text: Lines) -> Batch:
    if text.has_apostrophes and "\0'" in "\0" + "\0".join(map("\0".join, batch.rows)):
        for row in batch.rows:
            row[:] = [formulas.unguard(cell) if "'" in cell else cell for cell in row]
    return batch


def _malformed(error: csv.Error, line: int) -> InkoverError:
    if "field limit" in str(error):
        return LimitReached(f"Line {line} has a value of over {MAX_VALUE_LENGTH:,} characters, or an unclosed quote.")
    if "end of data" in str(error):
        return InvalidInput(f"Line {line} opens a quote that is never closed.")
    return InvalidInput(f'Line {line} has a stray or unclosed quote. Inside quotes, write a quote as "".')
