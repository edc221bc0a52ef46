"""Evidence from a document: file, page and quote, checked in code."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from inkover_staging.columns import Column, Text
from inkover_staging.documents import quotes
from inkover_staging.documents.support import supports
from inkover_staging.models import Document


class Source(NamedTuple):
    document: Document
    page: int
    text: str


def cite(quote: str, sources: Iterable[Source], column: Column, value: Text) -> dict[str, Any] | None:
    """The evidence for one value, or None if the quote is on none of the pages.

    `verified` says that the words are on that page, and `supported` that the value is in those words.
    """
    for document, page, text in sources:
        if span := quotes.locate(quote, text):
            found = {"page": page, "span": span, "verified": True, "supported": supports(column, value, text, span)}
            return named(document) | {"quote": quotes.readable(text[span[0] : span[1]])} | found
    return None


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
