"""Evidence from a document: file, page and quote, checked in code."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from inkover_staging.columns import Column, Text
from inkover_staging.documents import quotes, storing
from inkover_staging.documents.support import supports
from inkover_staging.errors import NotFound
from inkover_staging.models import Document


class Source(NamedTuple):
    document: Document
    page: int
    text: str


def cite(quote: str, sources: Iterable[Source], column: Column, value: Text) -> dict[str, Any] | None:
    """The evidence for one value, or None if the quote is on none of the pages.

    `verified` says that the words can be seen on that page, and `supported` that the value is in those words.
    """
    hidden = None
    for document, page, text in sources:
        if span := quotes.locate(quote, text):
            words = text[span[0] : span[1]]
            found = named(document) | {"quote": quotes.readable(words), "page": page, "span": span}
            if _is_visible(document, page, words):
                return found | {"verified": True, "supported": supports(column, value, text, span)}
            note = f"It is hidden text: the file holds it, but a reader of page {page} cannot see it."
            hidden = hidden or found | {"verified": False, "hidden": True, "note": note}
    return hidden


def _is_visible(document: Document, page: int, words: str) -> bool:
    """Other kinds of file lose their hidden text as they are taken in. In a PDF that would mean drawing every page."""
    if document.kind != "pdf":
        return True
    from inkover_staging.documents import printing  # PDFium loads only in a process that needs it.

    try:
        return printing.is_visible(storing.content_of(document), page, words)
    except NotFound:  # It was deleted in the meantime.
        return False


def named(document: Document) -> dict[str, Any]:
    return {"document": document.pk, "file": document.name}


# How each verdict reads, and its colour.
VERDICTS = {
    "verified": ("Quote verified", "good"),
    "unsupported": ("Value not in its quote", "warn"),
    "doubted": ("Doubted on a second reading", "warn"),
    "unverified": ("Unverified: quote not found", "bad"),
    "empty": ("Left empty in the document", ""),
    "absent": ("Not in the document", ""),
    "unread": ("Not in the part that was read", "warn"),
    "failed": ("Failed", "bad"),
}


def verdict(evidence: Mapping[str, Any]) -> str:
    """Only a value that is in its quote, which is on its page, counts as verified."""
    result = evidence.get("result")
    if "quote" not in evidence and result in ("absent", "unread", "failed"):
        return str(result)
    if evidence.get("verified") is not True:
        return "unverified"
    if result == "empty":
        return "empty"
    return "unsupported" if not evidence.get("supported") else "doubted" if evidence.get("doubted") else "verified"
