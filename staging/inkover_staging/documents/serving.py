"""A document's bytes on their way to a browser, which must never run them."""

import io

from django.http import FileResponse, HttpResponse
from django.http.response import HttpResponseBase

from inkover_staging.documents import formats, search, storing
from inkover_staging.errors import NotFound
from inkover_staging.models import Document

MEDIA_TYPE = "application/octet-stream"
_INERT = {
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'none'; sandbox",
    "Cache-Control": "private, no-store",
}


def download(document: Document) -> HttpResponseBase:
    file = io.BytesIO(storing.content_of(document))
    return FileResponse(file, as_attachment=True, filename=document.name, content_type=MEDIA_TYPE, headers=_INERT)


def picture(document: Document, page: int, start: int, end: int) -> HttpResponse:
    """A page of a PDF as it is printed, with these characters of its text highlighted."""
    from inkover_staging.documents import printing

    if document.kind != "pdf" or not 1 <= page <= document.page_count:
        raise NotFound(f"{document} has no picture of this page.")
    text = search.page_text(document, page) if start < end and page not in document.scanned else ""
    try:
        drawn = printing.picture(storing.content_of(document), page, text[start:end])
    except formats.Unreadable as error:
        raise NotFound(str(error)) from None
    return HttpResponse(drawn, content_type="image/png", headers=_INERT)
