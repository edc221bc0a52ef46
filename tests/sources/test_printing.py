"""What a PDF holds, against what a reader of it sees."""

import io

import pypdfium2
import pytest
from django.db import models
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from inkover_staging.columns import Column
from inkover_staging.documents import evidence, formats, printing
from tests.sources.papers import add

pytestmark = pytest.mark.sources

QUOTE = "The fee is 900 euros."
SIZE = (300, 200)
INVISIBLE = 3


def drawn(*steps):
    canvas = Canvas(out := io.BytesIO(), SIZE)
    for step in steps:
        step(canvas)
    canvas.save()
    return out.getvalue()


def words(text=QUOTE, *, x=50, y=100, mode=0, size=11, grey=0.0, alpha=1):
    def step(canvas):
        canvas.setFont("Helvetica", size), canvas.setFillGray(grey, alpha)
        canvas.drawString(x, y, text, mode=mode)

    return step


def box(grey, x=40, width=200):
    return lambda canvas: (canvas.setFillGray(grey, 1), canvas.rect(x, 90, width, 30, stroke=0, fill=1))


def scan(*steps):
    image = pypdfium2.PdfDocument(drawn(box(0.95, 0, 300), *steps))[0].render(scale=3).to_pil()
    return lambda canvas: canvas.drawImage(ImageReader(image), 0, 0, *SIZE)


def in_form(step):
    return lambda canvas: (canvas.beginForm("part"), step(canvas), canvas.endForm(), canvas.doForm("part"))


def clipped(canvas):
    (path := canvas.beginPath()).rect(0, 0, 20, 20)
    canvas.clipPath(path, stroke=0)


SEEN = {
    "plain": [words()],
    "small and grey": [words(size=5, grey=0.6)],
    "white on black": [box(0), words(grey=1)],
    "printed twice": [words(), words()],
    "in a form": [in_form(words())],
    "OCR over a scan": [scan(words()), words(mode=INVISIBLE, x=51, y=99)],
    "OCR under a scan": [words(), scan(words())],
    "OCR in a form": [in_form(scan(words())), words(mode=INVISIBLE)],
}
HIDDEN = {
    "invisible": [words(mode=INVISIBLE)],
    "white": [words(grey=1)],
    "nearly white": [words(grey=0.97)],
    "transparent": [words(alpha=0)],
    "tiny": [words(size=1)],
    "off the page": [words(x=400)],
    "black on black": [box(0), words()],
    "covered": [words(), box(1), words("Nothing is due at all here.")],
    "only its number covered": [words(), box(1, x=98, width=23)],
    "clipped": [clipped, words()],
    "in a form": [in_form(words(grey=1))],
    "over other words": [words("Nothing is due at all here."), words(mode=INVISIBLE)],
    "on a scan's blank part": [scan(words(y=150)), words(mode=INVISIBLE)],
    "blacked out on a scan": [scan(words()), words(mode=INVISIBLE), box(0)],
}


@pytest.mark.parametrize(("ways", "name"), [(ways, name) for ways in (SEEN, HIDDEN) for name in ways])
def test_a_quote_is_visible_only_if_a_reader_sees_it(ways, name):
    content = drawn(*ways[name])
    assert QUOTE in next(formats.pages_of("pdf", content)).text
    assert printing.is_visible(content, 1, QUOTE) is (ways is SEEN)


def test_hidden_text_is_never_verified_evidence(editor):
    document = add(editor, "a.pdf", drawn(words(), words("The fee is 9000 euros.", y=50, grey=1)))
    pages, column = [evidence.Source(document, 1, document.pages.get().text)], Column(models.IntegerField(), "fee")
    assert evidence.verdict(evidence.cite(QUOTE, pages, column, "900")) == "verified"
    hidden = evidence.cite("The fee is 9000 euros.", pages, column, "9000")
    assert evidence.verdict(hidden) == "unverified" and "hidden text" in hidden["note"]


@pytest.mark.parametrize("word_by_word", [False, True])
@pytest.mark.parametrize(("text_turn", "page_turn"), [(0, 90), (0, 180), (90, 90), (180, 0), (270, 0), (270, 90)])
def test_turned_text_reads_in_its_order(text_turn, page_turn, word_by_word):
    lines = [QUOTE, "It is due in May.", "Pay by wire."]
    canvas = Canvas(out := io.BytesIO(), (400, 400))
    canvas.setPageRotation(page_turn), canvas.translate(200, 200), canvas.rotate(text_turn)
    for number, line in enumerate(lines):
        x = -100
        for part in line.split() if word_by_word else [line]:
            canvas.drawString(x, -15 * number, part)
            x += canvas.stringWidth(f"{part} ")
    canvas.save()
    assert next(formats.pages_of("pdf", out.getvalue())).text.splitlines() == lines
    assert printing.is_visible(out.getvalue(), 1, "900 euros. It is due")
