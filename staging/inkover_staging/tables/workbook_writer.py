"""Writing XLSX. Text goes in cells that are marked as text, so that it stays text when a person edits it too."""

import datetime
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any

from django.db import models

from inkover_staging.columns import Column, Text
from inkover_staging.datasets import BoundDataset
from inkover_staging.errors import LimitReached
from inkover_staging.tables.workbook import MAX_ROWS, TEXT_FORMAT

MAX_CELL_LENGTH = 32_767  # In UTF-16, where an emoji counts twice.


def write_workbook(
    out: Any, dataset: BoundDataset, columns: dict[str, Column], batches: Iterator[list[Iterable[Text]]]
) -> int:
    import xlsxwriter  # Slow to load, and seldom needed.

    if dataset.records().count() >= MAX_ROWS:
        raise LimitReached(f"A sheet holds at most {MAX_ROWS - 1:,} records. Export this dataset as CSV.")
    with tempfile.TemporaryDirectory() as folder:
        book = xlsxwriter.Workbook(out, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        writer = _Writer(book, columns)
        try:
            for batch in batches:
                for row in zip(*batch, strict=True):
                    writer.add(row)
        except BaseException:
            writer.sheet.row_data_fh.close()
            raise
        book.close()
    return writer.line


class _Writer:
    def __init__(self, book: Any, columns: dict[str, Column]) -> None:
        self.sheet, self.line, self.names = book.add_worksheet(), 0, list(columns)
        self.typed = [None if column.is_text or column.related else column for column in columns.values()]
        self.text, self.date = (book.add_format({"num_format": form}) for form in (TEXT_FORMAT, "yyyy-mm-dd"))
        heading = book.add_format({"num_format": TEXT_FORMAT, "bold": True})
        self.sheet.freeze_panes(1, 0)
        for place, (name, column) in enumerate(columns.items()):
            self.sheet.set_column(place, place, min(max(len(name) + 2, 16), 50), self.text if column.is_text else None)
            self._string(place, name, heading)

    def add(self, row: tuple[Text, ...]) -> None:
        self.line += 1
        if not any(text and text.strip() for text in row):  # Or it would be an empty row, and no record.
            self._string(0, row[0] or "", self.text)
        for place, (text, column) in enumerate(zip(row, self.typed, strict=True)):
            if text and not (column and self._native(place, column, text)):
                self._string(place, text, self.text)

    def _string(self, place: int, text: str, style: Any) -> None:
        if len(text) > MAX_CELL_LENGTH // 2 and len(text.encode("utf-16-le")) // 2 > MAX_CELL_LENGTH:
            raise LimitReached(
                f"Record {self.line:,} has over {MAX_CELL_LENGTH:,} characters in {self.names[place]!r}, which is more "
                "than a sheet's cell holds. Export this dataset as CSV."
            )
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for markup of its own.
            self.sheet.write_rich_string(self.line, place, text[0], text[1], text[2:], style)
        else:
            self.sheet.write_string(self.line, place, text, style)

    def _native(self, place: int, column: Column, text: str) -> bool:
        """Write a number, truth value or date as one, if a spreadsheet holds it exactly."""
        kind, value = column.codec.json_type, column.decode(text)
        if kind == "boolean":
            self.sheet.write_boolean(self.line, place, value)
        elif kind in ("integer", "number") or isinstance(column.field, models.DecimalField):
            if not abs(float(value)) < 1e15 or float(f"{value:.15g}") != float(value):
                return False
            self.sheet.write_number(self.line, place, float(value))
        elif type(value) is datetime.date and value.year > 1900:
            self.sheet.write_datetime(self.line, place, value, self.date)
        else:
            return False
        return True
