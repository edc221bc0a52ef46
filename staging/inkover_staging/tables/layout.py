"""Finding the delimiter and the header from a file's first lines. Where two readings fit, it asks."""

import csv
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from inkover_staging.errors import InvalidInput
from inkover_staging.words import quoted

DELIMITERS = ",;\t|"
SAMPLE_ROWS = 200
MAX_TITLE_ROWS = 20

_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*\Z', re.IGNORECASE)
_NUMERIC = re.compile(r"[\d\s.,:/+%-]+\Z")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header_line: int
    spaced: bool  # A space follows each delimiter, and is no part of the value.


@dataclass(frozen=True)
class _Row:
    line: int
    cells: list[str]
    after_gap: bool

    @property
    def filled(self) -> int:
        return sum(1 for cell in self.cells if cell.strip())


def find_layout(lines: list[str], *, delimiter: str | None = None, header_line: int | None = None) -> Layout:
    start = header_line or 1
    if lines and start == 1 and (hint := _EXCEL_HINT.match(lines[0])):
        delimiter, start = delimiter or hint[1], 2
    delimiter = delimiter or _find_delimiter(lines, start)
    if not (rows := _sample(lines, start, delimiter)):
        raise InvalidInput(f"The file has nothing from line {start} on." if header_line else "The file is empty.")
    header = rows[0] if header_line else _find_header(rows)
    spaced = len(header.cells) > 1 and all(cell.startswith(" ") for cell in header.cells[1:])
    return Layout(delimiter, header.line, spaced)


def find_header(rows: list[tuple[int, list[str]]]) -> int:
    """The header's line, among a sheet's first rows that hold anything."""
    lines = {0, *(line for line, _ in rows)}
    width = max(len(cells) for _, cells in rows)
    return _find_header([_Row(n, cells + [""] * (width - len(cells)), n - 1 not in lines) for n, cells in rows]).line


def skipped(header_line: int, above: str) -> list[str]:
    return [f"The header is on line {header_line}. Skipped above it: {quoted(above)}."] if above else []


def _sample(lines: list[str], start: int, delimiter: str, *, spaced: bool = False) -> list[_Row]:
    """The first rows that hold anything. Faults are left for the real reading to name."""
    reader = csv.reader(islice(lines, start - 1, None), delimiter=delimiter, skipinitialspace=spaced)
    rows: list[_Row] = []
    line, gap = start, False
    with suppress(csv.Error):
        for cells in reader:
            row = _Row(line, cells, gap)
            line, gap = start + reader.line_num, not row.filled
            if row.filled:
                rows.append(row)
            if len(rows) == SAMPLE_ROWS:
                break
    return rows


def _fit(rows: list[_Row]) -> tuple[float, ...]:
    """Higher is better: rows of one width, then few quotes left in cells, then more columns. Empty for no table."""
    widths = [len(row.cells) for row in rows]
    first = next((index for index, width in enumerate(widths[:MAX_TITLE_ROWS]) if width > 1), None)
    if first is None:
        return ()
    width, count = Counter(width for width in widths if width > 1).most_common(1)[0]
    if first and (count < 2 or count < 0.6 * len(widths[first:])):  # One column, whose text has this character.
        return ()
    return count / len(widths), -sum(cell.count('"') for row in rows for cell in row.cells), width


def _find_delimiter(lines: list[str], start: int) -> str:
    fits = {
        delimiter: max(_fit(_sample(lines, start, delimiter, spaced=spaced)) for spaced in (False, True))
        for delimiter in DELIMITERS
    }
    best, second, *_ = sorted(fits, key=fits.__getitem__, reverse=True)
    if fits[best] and fits[best] == fits[second]:
        raise InvalidInput(f"Both {best!r} and {second!r} could separate the columns. Say which with --delimiter.")
    return best


def _find_header(rows: list[_Row]) -> _Row:
    """The first row, unless it is a title: one cell, or a few with an empty row below them."""
    fullest = max(row.filled for row in rows)
    for index, row in enumerate(rows[:MAX_TITLE_ROWS]):
        if row.filled == fullest and row.after_gap and all(_is_short(above, fullest) for above in rows[:index]):
            return _confirm(row, rows[:index])
    for index, row in enumerate(rows[:MAX_TITLE_ROWS]):
        if row.filled > 1 or (fullest == 2 and not row.cells[0].strip()):  # A first column may well have no name.
            return _confirm(row, rows[:index])
    return rows[0]


def _is_short(row: _Row, width: int) -> bool:
    return row.filled <= 2 and not "".join(row.cells[width - 1 :]).strip()


def _confirm(header: _Row, above: list[_Row]) -> _Row:
    """Skipping the real header would lose a record in silence, so what follows a title has to look like names."""
    if not above:
        return header
    title = next(cell for cell in above[-1].cells if cell.strip())
    like_data = any(_NUMERIC.match(cell) for cell in header.cells if cell.strip()) or header.cells[1].startswith(" ")
    like_a_name = header.filled == 2 and not header.after_gap and len(title.split()) == 1
    if like_data or like_a_name:
        raise InvalidInput(
            f"Line {above[-1].line}, {quoted(title)}, has fewer values than line {header.line}, so either could be "
            "the header. Say which with --header-line."
        )
    return header
