"""A text file's lines, in chunks that are checked whole."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from inkover_staging.columns import MAX_VALUE_LENGTH
from inkover_staging.errors import InvalidInput, LimitReached
from inkover_staging.tables.sheet import MAX_BYTES

FIRST_CHUNK = 1 << 20  # The layout is told from it.
CHUNK = 1 << 16  # Small enough for its rows to be gone before the garbage collector has looked at them often.
MAX_LINE_LENGTH = 5 * MAX_VALUE_LENGTH

_UNDECODED = re.compile("[\udc80-\udcff]")


class Lines:
    def __init__(self, file: io.BufferedReader, encoding: str | None) -> None:
        self.encoding = encoding or json.detect_encoding(file.peek(8))  # By its byte-order mark or zeros, else UTF-8.
        try:
            self.stream = io.TextIOWrapper(file, self.encoding, "surrogateescape", newline="")
        except (LookupError, ValueError):
            raise InvalidInput(f"There is no text encoding {encoding!r}.") from None
        self.chunk: list[str] = []
        self.read = self.length = 0
        self.has_apostrophes = False

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(iter(self.next_chunk, []))

    def recent(self, number: int) -> str | None:
        """The line with this number, if it is in the latest chunk."""
        return self.chunk[number - self.read - 1] if self.read - number < len(self.chunk) else None

    def next_chunk(self) -> list[str]:
        try:
            lines = self.stream.readlines(CHUNK if self.read else FIRST_CHUNK)
        except UnicodeError as error:
            raise InvalidInput(f"The file is not in the encoding {self.encoding}, or is cut short: {error}") from None
        if lines and not self.read:
            lines[0] = lines[0].lstrip(codecs.BOM_UTF8.decode())
        self._check(lines)
        self.chunk = lines
        self.read += len(lines)
        return lines

    def _check(self, lines: list[str]) -> None:
        chunk = "".join(lines)
        self.length += len(chunk)
        self.has_apostrophes = self.has_apostrophes or "'" in chunk
        if self.length > MAX_BYTES:
            raise LimitReached(f"The file is larger than the limit of {MAX_BYTES // 10**6:,} MB.")
        if len(chunk) > MAX_LINE_LENGTH + FIRST_CHUNK:
            raise LimitReached(f"Line {self.read + len(lines)} is over {MAX_LINE_LENGTH:,} characters long.")
        with suppress(UnicodeEncodeError):  # Bytes that were not decoded cannot be encoded.
            if b"\0" not in chunk.encode():
                return
        for number, line in enumerate(lines, self.read + 1):
            if "\0" in line:
                raise InvalidInput(f"Line {number} holds a NUL character, which text cannot. Is this a CSV file?")
            if byte := _UNDECODED.search(line):
                raise InvalidInput(
                    f"Line {number} is not {self.encoding.upper()} text (byte {ord(byte[0]) & 0xFF:#x}). Save the file "
                    "as CSV UTF-8, or say what it is with --encoding: Excel on a Western Windows writes cp1252."
                )
