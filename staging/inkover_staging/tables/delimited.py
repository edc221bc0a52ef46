"""Reading CSV and its kin, a chunk at a time."""

import codecs
import csv
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from inkover_staging.columns import MAX_VALUE_LENGTH
from inkover_staging.errors import InkoverError, InvalidInput, LimitReached
from inkover_staging.tables import formulas
from inkover_staging.tables.layout import find_layout
from inkover_staging.tables.sheet import MAX_BYTES, Batch, Sheet, column_names, shorten

FIRST_CHUNK = 1 << 20  # The layout is told from it.
CHUNK = 1 << 16  # Small enough for its rows to be gone before the garbage collector has looked at them often.
MAX_LINE_LENGTH = 5 * MAX_VALUE_LENGTH

OTHER_FORMATS = {
    b"PK\x03\x04": "an XLSX, ODS or ZIP file",
    b"\xd0\xcf\x11\xe0": "an Excel file",
    b"\x1f\x8b": "a gzip file",
    b"%PDF-": "a PDF",
    b'{"': "JSON",
    b"[{": "JSON",
    b"[\n": "JSON",
    b"{\n": "JSON",
}
_UNDECODED = re.compile("[\udc80-\udcff]")


def read_delimited(
    file: io.BufferedReader,
    *,
    encoding: str | None = None,
    delimiter: str | None = None,
    header_line: int | None = None,
) -> Sheet:
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise InvalidInput(f"A delimiter is one character, and no quote or line break: {delimiter!r} will not do.")
    if header_line is not None and header_line < 1:
        raise InvalidInput("Lines are counted from 1.")
    csv.field_size_limit(max(csv.field_size_limit(), MAX_VALUE_LENGTH))
    text = _Text(file, encoding)
    first = text.next_lines()
    layout = find_layout(first, delimiter=delimiter, header_line=header_line)
    lines = islice(chain(first, chain.from_iterable(iter(text.next_lines, []))), layout.header_line - 1, None)
    reader = csv.reader(lines, delimiter=layout.delimiter, skipinitialspace=layout.spaced, strict=True)
    try:
        header = next(reader)
    except csv.Error as error:
        raise _malformed(error, layout.header_line) from None
    notes = []
    if above := "".join(first[: layout.header_line - 1]).strip(f"\r\n {layout.delimiter}"):
        notes.append(f"The header is on line {layout.header_line}. Skipped above it: {shorten(above)}.")
    names = column_names([formulas.unguard(name) for name in header], layout.header_line, notes)
    batches = _batches(reader, text, len(names), layout.header_line)
    return Sheet(names, batches, notes, decimal_comma_likely=layout.delimiter == ";")


class _Text:
    """The file's lines, in chunks that are checked whole."""

    def __init__(self, file: io.BufferedReader, encoding: str | None) -> None:
        head = file.peek(8)
        if kind := next((kind for start, kind in OTHER_FORMATS.items() if head.startswith(start)), None):
            raise InvalidInput(f"This is {kind}, not CSV. Save it as CSV first.")
        self.encoding = encoding or json.detect_encoding(head)  # By its byte-order mark or zero bytes, else UTF-8.
        try:
            self.stream = io.TextIOWrapper(file, self.encoding, "surrogateescape", newline="")
        except LookupError:
            raise InvalidInput(f"There is no text encoding {encoding!r}.") from None
        self.lines_read = self.length = 0
        self.has_apostrophes = False

    def next_lines(self) -> list[str]:
        try:
            lines = self.stream.readlines(CHUNK if self.lines_read else FIRST_CHUNK)
        except UnicodeError as error:
            raise InvalidInput(f"The file is not in the encoding {self.encoding}, or is cut short: {error}") from None
        if lines and not self.lines_read:
            lines[0] = lines[0].lstrip(codecs.BOM_UTF8.decode())
        self._check(lines)
        self.lines_read += len(lines)
        return lines

    def _check(self, lines: list[str]) -> None:
        chunk = "".join(lines)
        self.length += len(chunk)
        self.has_apostrophes = self.has_apostrophes or "'" in chunk
        if self.length > MAX_BYTES:
            raise LimitReached(f"The file is larger than the limit of {MAX_BYTES // 10**6:,} MB.")
        if len(chunk) > MAX_LINE_LENGTH + FIRST_CHUNK:
            raise LimitReached(f"Line {self.lines_read + len(lines)} is over {MAX_LINE_LENGTH:,} characters long.")
        with suppress(UnicodeEncodeError):  # Bytes that were not decoded cannot be encoded.
            if b"\0" not in chunk.encode():
                return
        for number, line in enumerate(lines, self.lines_read + 1):
            if "\0" in line:
                raise InvalidInput(f"Line {number} holds a NUL character, which text cannot. Is this a CSV file?")
            if byte := _UNDECODED.search(line):
                raise InvalidInput(
                    f"Line {number} is not {self.encoding.upper()} text (byte {ord(byte[0]) & 0xFF:#x}). Save the file "
                    "as CSV UTF-8, or name its encoding: Excel on a Western Windows writes --encoding cp1252."
                )


def _batches(reader: Any, text: _Text, width: int, header_line: int) -> Iterator[Batch]:
    batch, chunk, line = Batch(), text.lines_read, header_line + reader.line_num
    try:
        for row in reader:
            if (len(row) == width and row[0].strip()) or _tidy(row, width, line):
                batch.rows.append(row)
                batch.lines.append(line)
            line = header_line + reader.line_num
            if chunk != text.lines_read:
                yield _unguarded(batch, text)
                batch, chunk = Batch(), text.lines_read
    except csv.Error as error:
        raise _malformed(error, line) from None
    yield _unguarded(batch, text)


def _tidy(row: list[str], width: int, line: int) -> bool:
    """Drop a row's padding. False for an empty row, but for the `""` that spells a record of one empty value."""
    if not "".join(row).strip():
        return width == len(row) == 1 and row[0] == ""
    if len(row) < width or "".join(row[width:]).strip():
        advice = "Add the missing ones, or remove the row."
        if len(row) > width:
            advice = "Name each column, and put quotes around a value that holds the delimiter."
        raise InvalidInput(
            f"Line {line} has {len(row)} value{'s' * (len(row) > 1)}, but the header has {width} "
            f"column{'s' * (width > 1)}. {advice} If the header is further down, give --header-line."
        )
    del row[width:]
    return True


def _unguarded(batch: Batch, text: _Text) -> Batch:
    if text.has_apostrophes and "\0'" in "\0" + "\0".join(map("\0".join, batch.rows)):
        batch.rows = [[formulas.unguard(cell) if "'" in cell else cell for cell in row] for row in batch.rows]
    return batch


def _malformed(error: csv.Error, line: int) -> InkoverError:
    if "field limit" in str(error):
        return LimitReached(f"Line {line} has a value of over {MAX_VALUE_LENGTH:,} characters, or an unclosed quote.")
    if "end of data" in str(error):
        return InvalidInput(f"Line {line} opens a quote that is never closed.")
    return InvalidInput(f'Line {line} has a stray or unclosed quote. Inside quotes, write a quote as "".')
