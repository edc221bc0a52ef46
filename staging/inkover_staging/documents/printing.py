"""A PDF's page as it is printed: its picture, and whether a quote can be seen in it."""

import ctypes
import io
import unicodedata
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

import pypdfium2 as pdfium
from PIL import Image, ImageChops, ImageDraw, ImageStat
from pypdfium2 import raw

from inkover_staging.documents import pdf, quotes

PIXELS = 1600  # Along the longer side.
MIN_POINTS = 2.5  # Smaller type is a speck.
MIN_CONTRAST = 24  # Of 255.

Box = tuple[int, int, int, int]  # Left, top, right and bottom, in pixels.


class _Run(NamedTuple):
    """Characters that one of the page's objects draws."""

    drawer: Any
    cells: list[Box]

    @property
    def box(self) -> Box:
        lefts, tops, rights, bottoms = zip(*self.cells, strict=True)
        return min(lefts), min(tops), max(rights), max(bottoms)


def picture(content: bytes, number: int, quote: str) -> bytes:
    """The page as a PNG, with the quote highlighted."""
    with _sheet(content, number) as sheet:
        image, marked = sheet.draw(sheet.whole), list(sheet.lines(sheet.find(quote)))
    marker, out = ImageDraw.Draw(image, "RGBA"), io.BytesIO()
    for left, top, right, bottom in marked:
        marker.rectangle((left - 3, top - 3, right + 3, bottom + 3), (255, 210, 0, 90))
    image.save(out, "PNG", compress_level=2)
    return out.getvalue()


def is_visible(content: bytes, number: int, quote: str) -> bool:
    """Whether each character leaves a mark on the page, or lies on a scan's ink, as the text from OCR does.

    Only drawing tells: text may be white, transparent, covered, clipped, off the page or in a hidden layer.
    """
    with _sheet(content, number) as sheet:
        if not (runs := sheet.runs(sheet.find(quote))):
            return False
        sheet.leave_out(raw.FPDF_PAGEOBJ_TEXT)
        ground = sheet.draw(sheet.whole)
        if not (unseen := [run for run in runs if not _leaves_marks(run, sheet, ground)]):
            return True
        sheet.leave_out(raw.FPDF_PAGEOBJ_IMAGE)
        scan = ImageChops.difference(ground, sheet.draw(sheet.whole))
    return all(_contrast(scan.crop(run.box)) >= MIN_CONTRAST for run in unseen)


def _leaves_marks(run: _Run, sheet: "_Sheet", ground: Image.Image) -> bool:
    raw.FPDFPageObj_SetIsActive(run.drawer, True)
    marks = ImageChops.difference(sheet.draw(run.box), ground.crop(run.box))
    raw.FPDFPageObj_SetIsActive(run.drawer, False)
    x, y, _, _ = run.box
    cells = [marks.crop((left - x, top - y, right - x, bottom - y)) for left, top, right, bottom in run.cells]
    return all(max(cell.size) >= MIN_POINTS * sheet.scale and _contrast(cell) >= MIN_CONTRAST for cell in cells)


def _contrast(image: Image.Image) -> float:
    return max(most - least for least, most in ImageStat.Stat(image).extrema)


@contextmanager
def _sheet(content: bytes, number: int) -> Iterator["_Sheet"]:
    with (
        pdf.opened(content) as document,
        pdf.lock,
        closing(document[number - 1]) as page,
        pdf.text_layer(page) as layer,
    ):
        yield _Sheet(page, layer)


class _Sheet:
    def __init__(self, page: Any, layer: Any) -> None:
        self.page, self.layer = page, layer
        self.scale = PIXELS / max(*page.get_size(), 1)
        width, height = (max(round(side * self.scale), 1) for side in page.get_size())
        self.size, self.whole = (width, height), (0, 0, width, height)
        self.to_pixels = pdfium.PdfPosConv(page, (0, 0, width, height, 0)).to_bitmap

    def find(self, quote: str) -> range:
        """The numbers of its characters."""
        if (span := quotes.locate(quote, text := pdf.text_of(self.layer))) is None:
            return range(0)
        units = (len(text[:end].encode("utf-16-le", "replace")) // 2 for end in (span[0], span[1] - 1))
        first, last = (raw.FPDFText_GetCharIndexFromTextIndex(self.layer, unit) for unit in units)
        return range(first, last + 1) if first >= 0 else range(0)

    def lines(self, characters: range) -> Iterator[Box]:
        left, top, right, bottom = sides = [ctypes.c_double() for _ in range(4)]
        for index in range(raw.FPDFText_CountRects(self.layer, characters.start, len(characters)) if characters else 0):
            raw.FPDFText_GetRect(self.layer, index, *sides)
            yield self._box(left.value, top.value, right.value, bottom.value)

    def runs(self, characters: range) -> list[_Run]:
        found: dict[int, _Run] = {}
        for at in characters:
            drawer, cell = raw.FPDFText_GetTextObject(self.layer, at), raw.FS_RECTF()
            leaves_a_mark = unicodedata.category(chr(raw.FPDFText_GetUnicode(self.layer, at)))[0] not in "ZCM"
            if drawer and leaves_a_mark and raw.FPDFText_GetLooseCharBox(self.layer, at, cell):
                run = found.setdefault(ctypes.addressof(drawer.contents), _Run(drawer, []))
                run.cells.append(self._box(cell.left, cell.top, cell.right, cell.bottom))
        return list(found.values())

    def _box(self, left: float, top: float, right: float, bottom: float) -> Box:
        """On a turned page, these may be any two opposite corners. It is cut to the page, and never empty."""
        corners = self.to_pixels(left, top), self.to_pixels(right, bottom)
        (x0, x1), (y0, y1) = (
            sorted(min(max(corner[axis], 0), self.size[axis]) for corner in corners) for axis in (0, 1)
        )
        return x0, y0, max(x1, x0 + 1), max(y1, y0 + 1)

    def draw(self, box: Box) -> Image.Image:
        left, top, right, bottom = box
        with closing(pdfium.PdfBitmap.new_native(right - left, bottom - top, raw.FPDFBitmap_BGR)) as bitmap:
            bitmap.fill_rect((255, 255, 255, 255), 0, 0, bitmap.width, bitmap.height)
            raw.FPDF_RenderPageBitmap(bitmap, self.page, -left, -top, *self.size, 0, raw.FPDF_ANNOT)
            return bitmap.to_pil().convert("RGB")

    def leave_out(self, kind: int) -> None:
        for drawer in self.page.get_objects([kind]):
            raw.FPDFPageObj_SetIsActive(drawer, False)
