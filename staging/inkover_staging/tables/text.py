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
from inkover_staging.tables.sheet import MAX_BYTES, shorten

FIRST_CHUNK = 1 << 20  # The layout is told from it.
CHUNK = 1 << 16  # Small enough for its rows to be gone before the garbage collector has looked at them often.
MAX_LINE_LENGTH = 5 * MAX_VALUE_LENGTH

# What Excel means by "CSV", depending on the computer's region.
CODE_PAGES = [*(f"cp{n}" for n in (*range(1250, 1258), 874, 932, 949)), "gb18030", "big5", "mac_roman"]

_UNDECODED = re.compile("[\udc80-\udcff]")


class Lines:
    def __init__(self, file: io.BufferedReader, encoding: str | None, notes: list[str]) -> None:
        self.encoding = encoding or json.detect_encoding(file.peek(8))  # By its byte-order mark or zeros, else UTF-8.
        try:
            self.stream = io.TextIOWrapper(file, self.encoding, "surrogateescape", newline="")
        except (LookupError, ValueError):
            raise InvalidInput(f"There is no text encoding {encoding!r}.") from None
        self.notes = notes
        self.undecided = not encoding and self.encoding == "utf-8"  # Until a chunk holds more than ASCII.
        self.code_page: str | None = None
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
        if self.undecided and (sample := "".join(line for line in lines if not line.isascii())):
            self.undecided = False
            self._choose_code_page(sample)
        if self.code_page:
            lines = [_bytes(line).decode(self.code_page, "surrogateescape") for line in lines]
        if lines and not self.read:
            lines[0] = lines[0].lstrip(codecs.BOM_UTF8.decode())
        self._check(lines)
        self.chunk = lines
        self.read += len(lines)
        return lines

    def _choose_code_page(self, sample: str) -> None:
        """Take the likeliest, if it is well ahead of all that read the bytes otherwise. Else `_check` will ask."""
        if "\0" in sample or not all(map(_UNDECODED.search, sample.rstrip("\n").split("\n"))):
            return  # UTF-8, at least in part.
        import chardet  # Slow to load, and seldom needed.

        data = _bytes(sample[:100_000])
        scores: dict[str, tuple[float, str]] = {}  # By what the bytes read as.
        for guess in chardet.detect_all(data, ignore_threshold=True, include_encodings=CODE_PAGES):
            if name := guess["encoding"]:
                scores.setdefault(data.decode(name, "replace"), (guess["confidence"], name))
        (text, (score, name)), *others = scores.items() or [("", (0, ""))]
        western = text == data.decode("cp1252", "replace")  # By far the most common, so it needs less evidence.
        lead, enough = (1.3, True) if western else (2, len(_UNDECODED.findall(sample)) >= 8)
        if enough and score > 0.004 and all(score > lead * other for _, (other, _) in others):
            self.encoding = self.code_page = name
            word = next((word for word in re.split(r'[,;\t|"\r\n]', text) if not word.isascii()), "")
            self.notes.append(f"It is not UTF-8, and was read as {name}, as in {shorten(word)}.")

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


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
