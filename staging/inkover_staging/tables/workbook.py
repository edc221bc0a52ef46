"""Reading one sheet of an XLSX file: which sheet, and where its header and records are."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import IO, TYPE_CHECKING, Any

from inkover_staging import sql
from inkover_staging.errors import InkoverError, InvalidInput, LimitReached
from inkover_staging.tables import layout
from inkover_staging.tables.sheet import Batch, Sheet, column_names
from inkover_staging.words import quoted

if TYPE_CHECKING:
    from inkover_staging.tables.workbook_cells import Book

MAX_ROWS = 1_048_576  # Excel's own.
MAX_UNPACKED = 4_000_000_000
MAX_HELD = 500_000_000  # All but the sheets themselves is held in memory.
TEXT_FORMAT = "@"

warnings.filterwarnings("ignore", module=r"openpyxl\.")  # They are about styles and extensions, which we do not read.


class SheetInDoubt(InvalidInput):
    def __init__(self, message: str, sheets: list[str]) -> None:
        super().__init__(f"{message} Say which with --sheet: {', '.join(map(quoted, sheets[:50]))}.")
        self.sheets = sheets

    @property
    def details(self) -> dict[str, Any]:
        return {"sheets": self.sheets}


def read_workbook(file: IO[bytes], *, sheet: str | None = None, header_line: int | None = None) -> Sheet:
    from inkover_staging.tables.workbook_cells import Book  # openpyxl is slow to load, and seldom needed.

    with _readable():
        _check_size(file)
        page = _choose(book := Book(file), sheet)
    rows = _rows(book, page)
    first = list(islice(rows, (header_line or 1) + layout.SAMPLE_ROWS))
    if not (filled := [(line, cells) for line, cells, _ in first if line >= (header_line or 1) and _holds(cells)]):
        raise InvalidInput(f"The sheet {quoted(page.title)} has nothing from row {header_line or 1} on.")
    margin = min(next(place for place, cell in enumerate(cells) if cell.strip()) for _, cells in filled)
    line = filled[0][0] if header_line else layout.find_header([(line, cells[margin:]) for line, cells in filled])
    notes = layout.skipped(line, " ".join(cell for n, cells, _ in first if n < line for cell in cells if cell.strip()))
    names = column_names(dict(filled)[line][margin:], line, notes)
    records = _records((row for row in chain(first, rows) if row[0] > line), margin, len(names))
    batches = (Batch([row for _, row in part], [n for n, _ in part]) for part in sql.batched(records, 500))
    return Sheet(names, batches, notes, is_slow=True, sheets=[page.title for page in book.pages], title=page.title)


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except InkoverError:
        raise
    except Exception as error:  # A damaged file can make the parser raise anything.
        cause = quoted(str(error) or type(error).__name__)
        raise InvalidInput(f"This is no XLSX file, or a damaged one ({cause}). Save it as XLSX or CSV.") from None


def _check_size(file: IO[bytes]) -> None:
    parts = zipfile.ZipFile(file).infolist()
    held = sum(part.file_size for part in parts if not re.search("/(worksheets|media)/", part.filename))
    if held > MAX_HELD or sum(part.file_size for part in parts) > MAX_UNPACKED:
        raise LimitReached(
            f"Unpacked, the file passes the limit of {MAX_UNPACKED // 10**6:,} MB, or of {MAX_HELD // 10**6:,} MB of "
            "distinct text. Save it as CSV."
        )


def _choose(book: "Book", wanted: str | None) -> Any:
    pages = book.pages
    if wanted is not None:
        if found := [page for page in pages if page.title.strip().casefold() == wanted.strip().casefold()]:
            return found[0]
        raise SheetInDoubt(f"The file has no sheet {quoted(wanted)}.", [page.title for page in pages])
    filled = [page for page in pages if page.sheet_state == "visible" and _is_filled(book, page)]
    if len(filled) > 1:
        raise SheetInDoubt("The file has several sheets.", [page.title for page in filled])
    return (filled or pages)[0]


def _is_filled(book: "Book", page: Any) -> bool:
    try:
        return any(filled for _, _, filled in _rows(book, page))
    except InvalidInput:  # That is said if this sheet is the one chosen.
        return True


def _holds(cells: list[str]) -> bool:
    return bool("".join(cells).strip())


def _rows(book: "Book", page: Any) -> Iterator[tuple[int, list[str], bool]]:
    """Those that are not empty: each with its number, and whether it holds anything or spells a blank record."""
    with _readable():
        for line, texts, first_format in book.rows(page):
            if line > MAX_ROWS:
                raise LimitReached(f"The sheet has more than the limit of {MAX_ROWS:,} rows.")
            if (filled := _holds(texts)) or first_format == TEXT_FORMAT:
                yield line, texts, filled


def _records(rows: Iterator[tuple[int, list[str], bool]], margin: int, width: int) -> Iterator[tuple[int, list[str]]]:
    for line, cells, filled in rows:
        if filled and (margin or len(cells) > width) and _holds(stray := cells[:margin] + cells[margin + width :]):
            raise InvalidInput(
                f"Row {line} has {quoted(next(filter(str.strip, stray)))} in a column with no header. Name the "
                "column, or remove the value. If the header is further down, give --header-line."
            )
        row = cells[margin : margin + width]
        yield line, row + [""] * (width - len(row))
