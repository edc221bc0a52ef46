"""A workbook's cells, each as the text that a person would type for it.

openpyxl reads the workbook and its formats. Its own objects for each cell and string would take most of the time.
"""

import datetime
import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cache, lru_cache
from typing import IO, Any
from xml.etree.ElementTree import Element, iterparse

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import is_date_format, is_timedelta_format
from openpyxl.utils import column_index_from_string
from openpyxl.utils.datetime import from_excel, from_ISO8601
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS

from inkover_staging.errors import InvalidInput
from inkover_staging.tables.sheet import Numeral

_ROW, _VALUE, _FORMULA, _INLINE, _SHARED, _RUN, _TEXT = (
    f"{{{SHEET_MAIN_NS}}}{name}" for name in ("row", "v", "f", "is", "si", "r", "t")
)
_ESCAPE = re.compile("_x(00[01][0-9A-F]|005F|FFF[EF])_", re.IGNORECASE)
_DIGITS_FORMAT = re.compile(r"0[-0 /]*0\Z")
_DECIMALS_FORMAT = re.compile(r"(?:#,##)?0\.(0+)(?![0#%E])")


class Book(ExcelReader):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, read_only=True, keep_links=False)
        self.read()
        self.pages = self.wb.worksheets
        self.format_of = cache(self._format_of)

    def read_strings(self) -> None:
        if part := self.package.find(SHARED_STRINGS):
            with self.archive.open(part.PartName[1:]) as source:
                self.shared_strings = [_string(item) for item in _each(source, _SHARED)]

    def _format_of(self, style: str | None) -> str:
        return ReadOnlyCell(self.pages[0], 1, 1, None, style_id=int(style or 0)).number_format

    def rows(self, page: Any) -> Iterator[tuple[int, list[str], str]]:
        """Each that has cells: its number, its texts, and the format of its first cell if that is stored as text."""
        line = 0
        with page._get_source() as source:
            for row in _each(source, _ROW):
                line, first_format = int(float(row.get("r", line + 1))), ""
                texts: list[str] = []
                for cell in row:
                    place = (
                        column_index_from_string(at.rstrip("0123456789")) - 1 if (at := cell.get("r")) else len(texts)
                    )
                    if place == len(texts):
                        texts.append(self._text(cell))
                    else:
                        texts += [""] * (place + 1 - len(texts))
                        texts[place] = self._text(cell)
                    if place == 0 and cell.get("t") in ("s", "inlineStr"):
                        first_format = self.format_of(cell.get("s"))
                if texts:
                    yield line, texts, first_format

    def _text(self, cell: Element) -> str:
        if (kind := cell.get("t", "n")) == "inlineStr":
            return "" if (inline := cell.find(_INLINE)) is None else _string(inline)
        if not (value := cell.findtext(_VALUE)):
            if kind != "str" and cell.find(_FORMULA) is not None:  # As a script writes one.
                raise InvalidInput(
                    f"Cell {cell.get('r')} has a formula that was never calculated. Open the file in a spreadsheet "
                    "and save it again."
                )
            return ""
        match kind:
            case "s":
                return self.shared_strings[int(value)]
            case "n":
                return self._numeric(value, self.format_of(cell.get("s")))
            case "b":
                return "TRUE" if int(value) else "FALSE"
            case "d":
                return _moment(from_ISO8601(value), self.format_of(cell.get("s")))
        return _unescaped(value)

    def _numeric(self, value: str, shown_as: str) -> str:
        number = int(value) if value.lstrip("-").isdecimal() else float(value)
        if not _is_moment(shown_as):
            return Numeral(text) if "." in (text := _number(number, shown_as)) else text
        try:
            return _moment(from_excel(number, self.wb.epoch, timedelta=is_timedelta_format(shown_as)), shown_as)
        except (OverflowError, ValueError):  # It is no date, and a spreadsheet shows #####.
            return _number(number, "General")


_is_moment = lru_cache(1000)(is_date_format)


def _each(source: IO[bytes], tag: str) -> Iterator[Element]:
    """Each is emptied after its turn, so that the sheet is never in memory."""
    for _, element in iterparse(source):
        if element.tag == tag:
            yield element
            element.clear()


def _string(item: Element) -> str:
    """Plain, or in runs of several styles. A phonetic guide is no part of it."""
    if len(item) == 1 and item[0].tag == _TEXT:
        return _unescaped(item[0].text or "")
    return _unescaped("".join(part.findtext(_TEXT, "") for part in [item, *item.findall(_RUN)]))


def _unescaped(text: str) -> str:
    if "_x" not in text:
        return text
    return _ESCAPE.sub(lambda code: chr(int(code[1], 16)) if code[1] != "0000" else code[0], text)


def _moment(value: Any, shown_as: str) -> str:
    match value:
        case datetime.datetime() if value.time() == datetime.time() and "h" not in shown_as.lower():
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
