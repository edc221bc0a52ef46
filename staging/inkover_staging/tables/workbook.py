"""Reading one sheet of an XLSX file, with each cell as the text that a person would type for it."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from itertools import chain, islice
from typing import IO, Any

from inkover_staging import sql
from inkover_staging.errors import InkoverError, InvalidInput, LimitReached
from inkover_staging.tables import layout
from inkover_staging.tables.sheet import Batch, Numeral, Sheet, column_names, shorten

MAX_ROWS = 1_048_576  # Excel's own.
MAX_UNPACKED = 4_000_000_000
MAX_HELD = 500_000_000  # All but the sheets themselves is held in memory.
TEXT_FORMAT = "@"

_ESCAPE = re.compile("_x(00[01][0-9A-F]|005F|FFF[EF])_", re.IGNORECASE)
_DIGITS_FORMAT = re.compile(r"0[-0 /]*0\Z")
_DECIMALS_FORMAT = re.compile(r"(?:#,##)?0\.(0+)(?![0#%E])")
_NEVER_CALCULATED = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')

warnings.filterwarnings("ignore", module=r"openpyxl\.")  # They are about styles and extensions, which we do not read.


class SheetInDoubt(InvalidInput):
    def __init__(self, message: str, sheets: list[str]) -> None:
        super().__init__(f"{message} Say which with --sheet: {', '.join(map(shorten, sheets[:50]))}.")
        self.sheets = sheets

    @property
    def details(self) -> dict[str, Any]:
        return {"sheets": self.sheets}


def read_workbook(file: IO[bytes], *, sheet: str | None = None, header_line: int | None = None) -> Sheet:
    import openpyxl  # Slow to load, and seldom needed.

    with _readable():
        _check_size(file)
        pages = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False).worksheets
        page = _choose(pages, sheet)
        _check_formulas(page)
    rows = _rows(page)
    first = list(islice(rows, (header_line or 1) + layout.SAMPLE_ROWS))
    if not (filled := [(line, cells) for line, cells, _ in first if line >= (header_line or 1) and _holds(cells)]):
        raise InvalidInput(f"The sheet {shorten(page.title)} has nothing from row {header_line or 1} on.")
    margin = min(next(place for place, cell in enumerate(cells) if cell.strip()) for _, cells in filled)
    line = filled[0][0] if header_line else layout.find_header([(line, cells[margin:]) for line, cells in filled])
    notes = layout.skipped(line, " ".join(cell for n, cells, _ in first if n < line for cell in cells if cell.strip()))
    names = column_names(dict(filled)[line][margin:], line, notes)
    records = _records((row for row in chain(first, rows) if row[0] > line), margin, len(names))
    batches = (Batch([row for _, row in part], [n for n, _ in part]) for part in sql.batched(records, 500))
    return Sheet(names, batches, notes, is_slow=True, sheets=[page.title for page in pages], title=page.title)


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except InkoverError:
        raise
    except Exception as error:  # A damaged file can make the parser raise anything.
        cause = shorten(str(error) or type(error).__name__)
        raise InvalidInput(f"This is no XLSX file, or a damaged one ({cause}). Save it as XLSX or CSV.") from None


def _check_size(file: IO[bytes]) -> None:
    parts = zipfile.ZipFile(file).infolist()
    held = sum(part.file_size for part in parts if not re.search("/(worksheets|media)/", part.filename))
    if held > MAX_HELD or sum(part.file_size for part in parts) > MAX_UNPACKED:
        raise LimitReached(
            f"Unpacked, the file passes the limit of {MAX_UNPACKED // 10**6:,} MB, or of {MAX_HELD // 10**6:,} MB of "
            "distinct text. Save it as CSV."
        )


def _choose(pages: list[Any], wanted: str | None) -> Any:
    for page in pages:
        page.reset_dimensions()  # Some programs state them wrongly, and the reader would stop there.
    if wanted is not None:
        if found := [page for page in pages if page.title.strip().casefold() == wanted.strip().casefold()]:
            return found[0]
        raise SheetInDoubt(f"The file has no sheet {shorten(wanted)}.", [page.title for page in pages])
    filled = [page for page in pages if page.sheet_state == "visible" and any(_holds(row[1]) for row in _rows(page))]
    if len(filled) > 1:
        raise SheetInDoubt("The file has several sheets.", [page.title for page in filled])
    return (filled or pages)[0]


def _check_formulas(page: Any) -> None:
    """A formula that a script wrote has no result yet, and the parser would give an empty cell for it."""
    with page._get_source() as source:
        rest = b""
        while data := source.read(1 << 20):
            if b"<f" in (data := rest + data) and (found := _NEVER_CALCULATED.search(data)):
                raise InvalidInput(
                    f"Cell {found[1].decode()} has a formula that was never calculated. Open the file in a "
                    "spreadsheet and save it again."
                )
            rest = data[-20_000:]


def _holds(cells: list[str]) -> bool:
    return bool("".join(cells).strip())


def _rows(page: Any) -> Iterator[tuple[int, list[str], bool]]:
    """Those that are not empty: each with its number, and whether it holds anything or spells a blank record."""
    with _readable():
        for line, cells in enumerate(page.iter_rows(), 1):
            if line > MAX_ROWS:
                raise LimitReached(f"The sheet has more than the limit of {MAX_ROWS:,} rows.")
            if _holds(texts := [_text(cell) for cell in cells]):
                yield line, texts, True
            elif cells and isinstance(cells[0].value, str) and cells[0].number_format == TEXT_FORMAT:
                yield line, texts, False


def _records(rows: Iterator[tuple[int, list[str], bool]], margin: int, width: int) -> Iterator[tuple[int, list[str]]]:
    for line, cells, filled in rows:
        if filled and (margin or len(cells) > width) and _holds(stray := cells[:margin] + cells[margin + width :]):
            raise InvalidInput(
                f"Row {line} has {shorten(next(filter(str.strip, stray)))} in a column with no header. Name the "
                "column, or remove the value. If the header is further down, give --header-line."
            )
        row = cells[margin : margin + width]
        yield line, row + [""] * (width - len(row))


def _text(cell: Any) -> str:
    match value := cell.value:
        case None:
            return ""
        case str() if "_x" in value:
            return _ESCAPE.sub(lambda code: chr(int(code[1], 16)) if code[1] != "0000" else code[0], value)
        case str():
            return value
        case bool():
            return "TRUE" if value else "FALSE"
        case int() | float():
            return Numeral(text) if "." in (text := _number(value, cell.number_format)) else text
        case datetime.datetime() if value.time() == datetime.time() and "h" not in cell.number_format.lower():
            return value.date().isoformat()
        case datetime.timedelta():
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)


def _number(value: float, shown_as: str) -> str:
    """All the digits that a spreadsheet keeps, with the zeros that the cell's format adds before or after them."""
    text = str(value) if isinstance(value, int) else f"{Decimal(f'{value:.15g}'):f}"
    if text.isdigit() and _DIGITS_FORMAT.match(pattern := re.sub(r'[\\"]', "", shown_as)):
        places = pattern.count("0")
        digits = text.zfill(places)
        return digits[:-places] + pattern.replace("0", "{}").format(*digits[-places:])
    if decimals := _DECIMALS_FORMAT.match(shown_as):
        whole, _, fraction = text.partition(".")
        return f"{whole}.{fraction.ljust(len(decimals[1]), '0')}"
    return text
