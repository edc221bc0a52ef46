"""Real files of each kind, made on the spot."""

import io
import zipfile
from html import escape

from PIL import Image, ImageDraw
from reportlab.lib.pagesizes import A4
from reportlab.lib.utils import ImageReader, simpleSplit
from reportlab.pdfbase import pdfmetrics, ttfonts
from reportlab.pdfgen.canvas import Canvas

SCAN = object()  # In place of a page's text.

pdfmetrics.registerFont(ttfonts.TTFont("Vera", "Vera.ttf"))  # It comes with ReportLab, and has ligatures.


def named(name, content):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    file.name = name
    return file


def pdf(pages, *, font="Helvetica", **options):
    canvas = Canvas(out := io.BytesIO(), A4, invariant=True, **options)
    for page in pages:
        if page is SCAN:
            picture = Image.new("L", (300, 420), 255)
            ImageDraw.Draw(picture).text((20, 20), "The fee is 900 euros.")
            canvas.drawImage(ImageReader(picture), 0, 0, *A4)
        else:
            text = canvas.beginText(64, 770)
            text.setFont(font, 10.5, 14)
            for paragraph in page.split("\n"):
                for line in simpleSplit(paragraph, font, 10.5, 465) or [""]:
                    text.textLine(line)
            canvas.drawText(text)
        canvas.showPage()
    canvas.save()
    return out.getvalue()


def docx(paragraphs, body="", **parts):
    """`body` is more WordprocessingML."""
    base = "http://schemas.openxmlformats.org"
    body = "".join(f"<w:p><w:r><w:t>{escape(text)}</w:t></w:r></w:p>" for text in paragraphs) + body
    related = f'<Relationships xmlns="{base}/package/2006/relationships">{{}}</Relationships>'
    main = f'<Relationship Id="r1" Type="{base}/officeDocument/2006/relationships/officeDocument" Target="{{}}"/>'
    parts = {
        "[Content_Types].xml": f'<Types xmlns="{base}/package/2006/content-types">'
        '<Override PartName="/word/document.xml"'
        ' ContentType="application/vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml"/></Types>',
        "_rels/.rels": related.format(main.format("word/document.xml")),
        "word/document.xml": f'<w:document xmlns:w="{base}/wordprocessingml/2006/main"><w:body>{body}</w:body>'
        "</w:document>",
    } | parts
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return out.getvalue()


def html(paragraphs):
    body = "".join(f"<p>{escape(text)}</p>" for text in paragraphs)
    return f"<!doctype html><meta charset=utf-8><style>p {{ color: navy }}</style>{body}".encode()
