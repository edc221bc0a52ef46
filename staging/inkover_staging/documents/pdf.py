"""A PDF's text. PDFium is not thread-safe, so each call is made under one lock, which others get between pages."""

import ctypes
import math
import re
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from inkover_staging.documents import formats, quotes
from inkover_staging.errors import LimitReached

MAX_SECONDS = 120
# A scanner or a signing service may stamp this much text on a picture of a page.
STAMP_CHARACTERS = 120
# What PDFium gives for a hyphen at the end of a line, in place of both.
_HYPHENS = ("\ufffe", "\x02")
RAISED_BELOW = 0.9  # Of the size of a number's first digit.
# Two or more digits in UTF-16. Once they are all alike, the search for them is quick.
_DIGITS_ALIKE, _NUMBER = bytes.maketrans(b"123456789", b"0" * 9), re.compile(b"0\x000\x00(?:0\x00)*")

lock = threading.RLock()


@contextmanager
def opened(content: bytes) -> Iterator[Any]:
    try:
        with lock:
            document = pdfium.PdfDocument(content)
        try:
            yield document
        finally:
            with lock:
                document.close()
    except pdfium.PdfiumError as error:
        locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        raise (formats.encrypted() if locked else formats.broken("PDF")) from None


def pages(content: bytes) -> Iterator[formats.Page]:
    deadline = time.monotonic() + MAX_SECONDS
    with opened(content) as document:
        with lock:
            formats.check_pages(count := len(document))
        for index in range(count):
            with lock:
                text = _page_text(document, index)
                scanned = _is_scan(document, index, text.strip())
            if time.monotonic() > deadline:
                raise LimitReached(f"Reading it takes more than {MAX_SECONDS} seconds. Split it.")
            yield formats.Page(text, scanned)


def _page_text(document: Any, index: int) -> str:
    """Through the C functions, since pypdfium2's objects for a page are a good part of the cost of reading it."""
    if not (page := raw.FPDF_LoadPage(document, index)):
        raise formats.broken("PDF")
    try:
        with text_layer(page) as layer:
            if raw.FPDFText_CountChars(layer) > formats.MAX_PAGE_CHARACTERS:
                raise LimitReached(f"Page {index + 1} has more than {formats.MAX_PAGE_CHARACTERS:,} characters.")
            return text_of(layer)
    finally:
        raw.FPDF_ClosePage(page)


@contextmanager
def text_layer(page: Any) -> Iterator[Any]:
    """PDFium orders words as the page is turned, so it reads the page turned until most of the text is upright."""
    layer, as_printed = raw.FPDFText_LoadPage(page), raw.FPDFPage_GetRotation(page)
    try:
        if layer and (upright := _quarter_turns(layer)) != as_printed:
            raw.FPDFText_ClosePage(layer)
            raw.FPDFPage_SetRotation(page, upright)
            layer = raw.FPDFText_LoadPage(page)
            raw.FPDFPage_SetRotation(page, as_printed)
        if not layer:
            raise formats.broken("PDF")
        yield layer
    finally:
        raw.FPDFText_ClosePage(layer)


def _quarter_turns(layer: Any) -> int:
    """By a few characters from all over the page. The spaces that PDFium adds have no direction."""
    count = raw.FPDFText_CountChars(layer)
    angles = {at: raw.FPDFText_GetCharAngle(layer, at) for at in range(count // 10, count, count // 5 + 1)}
    if not any(angles.values()):
        return 0
    real = [angle for at, angle in angles.items() if not raw.FPDFText_IsGenerated(layer, at)]
    turns = [round(-angle / (math.pi / 2)) % 4 for angle in real]
    return max(turns, key=turns.count, default=0)


def text_of(layer: Any) -> str:
    count = raw.FPDFText_CountChars(layer)
    units = (ctypes.c_ushort * (2 * count + 1))()  # Room for a pair of surrogates for each, and the closing NUL.
    written = raw.FPDFText_GetText(layer, 0, count, units)
    encoded = bytes(units)[: 2 * max(written - 1, 0)]
    text = _with_raised_digits(layer, encoded).decode("utf-16-le", "replace")
    for hyphen in _HYPHENS:
        text = text.replace(hyphen, quotes.SOFT_HYPHEN)
    return text


def _with_raised_digits(layer: Any, encoded: bytes) -> bytes:
    """A footnote's mark is an ordinary digit in smaller type, which would turn 900 into 9001."""

    def size(at: int) -> float:
        return raw.FPDFText_GetFontSize(layer, raw.FPDFText_GetCharIndexFromTextIndex(layer, at // 2))

    marked = bytearray(encoded)
    for number in _NUMBER.finditer(encoded.translate(_DIGITS_ALIKE)):
        start, end = number.span()
        if start % 2 == 0 and size(end - 2) < (small := RAISED_BELOW * size(start)):
            for at in (at for at in range(start, end, 2) if size(at) < small):
                marked[at : at + 2] = chr(encoded[at]).translate(formats.RAISED).encode("utf-16-le")
    return bytes(marked)


def _is_scan(document: Any, index: int, text: str) -> bool:
    if len(text) > STAMP_CHARACTERS:
        return False
    with closing(document[index]) as page:
        boxes = [picture.get_bounds() for picture in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])]
        if not text:  # Letters may also be drawn as outlines.
            return bool(boxes) or raw.FPDFPage_CountObjects(page) > STAMP_CHARACTERS
        covered = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
        return covered > page.get_width() * page.get_height() / 2
