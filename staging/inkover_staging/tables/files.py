"""Opening a file in any of the formats, which its content tells apart."""

import io
import json
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any, TypedDict, Unpack

from inkover_staging.errors import InvalidInput, LimitReached
from inkover_staging.tables.delimited import read_delimited
from inkover_staging.tables.jsonlines import read_json_lines
from inkover_staging.tables.sheet import MAX_BYTES, Sheet
from inkover_staging.tables.workbook import read_workbook

Source = str | os.PathLike[str] | IO[bytes]

ZIP = b"PK\x03\x04"
OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an XLS file, or a workbook with a password",
    b"\x1f\x8b": "a gzip file",
    b"%PDF-": "a PDF",
}


class Hints(TypedDict, total=False):
    """What a person says where the file leaves it in doubt."""

    sheet: str | None
    header_line: int | None
    delimiter: str | None
    encoding: str | None


def with_hints_named(message: str, spell: Callable[[str], str]) -> str:
    """A message names a hint as a command's option, such as --header-line. `spell` is given `header_line`."""
    for hint in Hints.__annotations__:
        message = message.replace(f"--{hint.replace('_', '-')}", spell(hint))
    return message


@contextmanager
def open_sheet(file: Source, *, short_rows: bool = False, **hints: Unpack[Hints]) -> Iterator[Sheet]:
    """With `short_rows`, a line that lacks values comes as a ShortRow. Without, it is an error."""
    if unknown := hints.keys() - Hints.__annotations__.keys():
        raise InvalidInput(f"There is no option {min(unknown)!r}.")
    if (header_line := hints.get("header_line")) is not None and not 1 <= header_line <= 10_000:
        raise InvalidInput("The header's line is a number from 1 to 10,000.")
    with ExitStack() as stack:
        stream = stack.enter_context(opened(file))
        head, encoding = stream.peek(64)[:64], hints.get("encoding")
        start = head.decode(json.detect_encoding(head), "ignore")
        if kind := next((kind for magic, kind in OTHER_FORMATS.items() if head.startswith(magic)), None):
            raise InvalidInput(f"This is {kind}. Save it as XLSX or CSV first.")
        if re.match(r"\s*\[\s*[{\[]", start):
            raise InvalidInput("This is one JSON list. Save it as JSON Lines, with one object on each line, or as CSV.")
        if head.startswith(ZIP):
            yield read_workbook(_seekable(stream, stack), sheet=hints.get("sheet"), header_line=header_line)
        elif re.match(r'\s*\{\s*["}]', start):
            yield read_json_lines(_seekable(stream, stack), encoding=encoding)
        else:
            delimiter = hints.get("delimiter")
            yield read_delimited(
                stream, encoding=encoding, delimiter=delimiter, header_line=header_line, short_rows=short_rows
            )


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise LimitReached(f"The file is larger than the limit of {MAX_BYTES // 10**6:,} MB.")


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
def opened(file: Source) -> Iterator[io.BufferedReader]:
    if not isinstance(file, str | os.PathLike):
        check_size(getattr(file, "size", None) or 0)  # An upload knows it.
        yield io.BufferedReader(_Borrowed(file))
        return
    try:
        check_size(os.stat(file).st_size)
        with open(file, "rb") as stream:
            yield stream
    except OSError as error:
        raise InvalidInput(f"Cannot read {file}: {error.strerror}.") from None


def _seekable(stream: io.BufferedReader, stack: ExitStack) -> Any:
    if stream.seekable():
        return stream
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    while data := stream.read(1 << 20):
        copy.write(data)
        check_size(copy.tell())
    copy.seek(0)
    return copy
