"""What a reader of any file format gives the importer, and the limits that they all share."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from inkover_staging.errors import InvalidInput, LimitReached
from inkover_staging.words import quoted

MAX_BYTES = 1_000_000_000
MAX_RECORDS = 10_000_000
MAX_COLUMNS = 1000
MAX_NAME_LENGTH = 500
MAX_KEY_LENGTH = 500

_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


class Numeral(str):
    """A cell that the file itself stores as a number, so that its point is a decimal point."""

    __slots__ = ()


class ShortRow(list[str]):
    """A line with fewer values than the header, such as a footer, filled up with blanks."""


@dataclass
class Batch:
    rows: list[list[str]] = field(default_factory=list)  # Each is as wide as the header.
    lines: list[int] = field(default_factory=list)  # Where each row starts in the file.


@dataclass
class Sheet:
    names: list[str]
    batches: Iterator[Batch]
    notes: list[str]  # What the reader decided that the person should hear of.
    decimal_comma_likely: bool = False
    is_slow: bool = False  # Reading it takes several times as long as storing it.
    sheets: list[str] = field(default_factory=list)  # All that a workbook has.
    title: str = ""  # Which of them this is.


def find_column(names: list[str], wanted: str) -> str | None:
    """The column that someone means, who may not have typed its case and spaces as they are."""
    alike = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
    return wanted if wanted in names else alike[0] if len(alike) == 1 else None


def column_names(header: list[str], line: int, notes: list[str]) -> list[str]:
    """The header's names as written. Blanks at its end are padding; any other blank is named by its place."""
    width = max((place for place, name in enumerate(header, 1) if name.strip()), default=0)
    if width > MAX_COLUMNS:
        raise LimitReached(f"The file has {width:,} columns. The limit is {MAX_COLUMNS:,}.")
    places: dict[str, int] = {}
    for place, name in enumerate(header[:width], 1):
        if not name.strip():
            name = f"column {place}"
            notes.append(f"Column {place} has a blank header, and is named {name!r}.")
        if len(name) > MAX_NAME_LENGTH:
            raise LimitReached(f"Line {line}: the header of column {place} is over {MAX_NAME_LENGTH} characters long.")
        if _CONTROL.search(name):
            raise InvalidInput(f"Line {line}: the header of column {place}, {quoted(name)}, has a control character.")
        if name in places:
            raise InvalidInput(
                f"Line {line}: the header {quoted(name)} is repeated, in columns {places[name]} and {place}. "
                "Give each column a name of its own."
            )
        places[name] = place
    return list(places)
