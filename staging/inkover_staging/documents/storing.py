"""Taking one file in: its row, its bytes and its pages commit together."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain
from typing import Any, NamedTuple

from django.db import IntegrityError, transaction
from django.dispatch import receiver

from inkover_audit.log import Actor, EventType, attribution
from inkover_staging import sql
from inkover_staging.datasets import BoundDataset
from inkover_staging.documents import formats, index, terms
from inkover_staging.errors import NotFound
from inkover_staging.models import Dataset, Document, DocumentFile, DocumentPage
from inkover_staging.signals import dataset_deleted, record_erased
from inkover_staging.traces import Traces

ADDED = EventType("document.added", "Added a document")
DELETED = EventType("document.deleted", "Deleted a document")


class Page(NamedTuple):
    text: str
    terms: str
    scanned: bool


def store(
    name: str, content: bytes, *, actor: Actor, version: str = "", encoding: str | None = None, **place: Any
) -> tuple[Document, bool]:
    """The document, and whether it is new to its place. Raises InvalidInput or LimitReached, with nothing stored."""
    formats.check_size(len(content))
    kind, place["digest"] = formats.kind_of(name, content), hashlib.sha256(content).hexdigest()
    if known := Document.objects.filter(**place).first():
        return known, False
    about = {"name": name, "kind": kind, "size": len(content), "version": version, **place, **attribution(actor)}
    try:
        try:
            with closing(formats.pages_of(kind, content, encoding)) as read:
                pages = _with_terms(read)
                # PostgreSQL indexes a page while the next is read. SQLite's one writer must not wait for that.
                return _save(Document(**about), content, pages if sql.on_postgres() else list(pages), actor), True
        except formats.Unreadable as error:
            return _save(Document(**about, state=error.state, problem=str(error)), content, (), actor), True
    except IntegrityError:  # The same file came in twice at once.
        return Document.objects.get(**place), False


def _with_terms(pages: Iterator[formats.Page]) -> Iterator[Page]:
    """Some at a time, or reading and making terms would push each other out of the processor's cache."""
    words = terms.Terms()
    for text, scanned in chain.from_iterable(sql.batched(pages, 20)):
        yield Page("", "", True) if scanned else Page(text, words.of(text), False)


def _save(document: Document, content: bytes, pages: Iterable[Page], actor: Actor) -> Document:
    with transaction.atomic():
        document.save()
        DocumentFile.objects.create(document=document, content=content)
        if not document.state:
            rows = _rows(document, pages)
            sql.insert(DocumentPage, ["document_id", "number", "text", "terms"], rows)
            index.add(document.pk)
            document.save(update_fields=["state", "problem", "page_count", "scanned"])
        record(ADDED, document, actor)
    return document


def _rows(document: Document, pages: Iterable[Page]) -> Iterator[tuple[Any, ...]]:
    """Once they are used up, the document says what was found."""
    organization, has_text = document.organization_id, False
    places = [(organization,), (organization, document.collection), ("document", document.pk)]
    shelves = [terms.shelf(*place) for place in places]
    for number, page in enumerate(pages, 1):
        document.page_count, has_text = number, has_text or bool(page.text.strip())
        if page.scanned:
            document.scanned.append(number)
        yield document.pk, number, page.text, " ".join([*shelves, page.terms])
    document.state = Document.State.READY if has_text else Document.State.NO_TEXT
    document.problem = _problem(document.scanned, has_text)


def _problem(scanned: list[int], has_text: bool) -> str:
    if not has_text:
        return "It is a scan without text. Run OCR on it, and upload that." if scanned else "It has no text."
    if len(scanned) == 1:
        return f"Page {scanned[0]} is a scan without text."
    listed = ", ".join(map(str, scanned[:10])) + f" and {len(scanned) - 10:,} more" * (len(scanned) > 10)
    return f"Pages {listed} are scans without text." if scanned else ""


def content_of(document: Document) -> bytes:
    if (content := DocumentFile.objects.filter(document=document).values_list("content", flat=True).first()) is None:
        raise NotFound(f"Inkover has no copy of {document}.")
    return bytes(content)


def remove(document: Document, actor: Actor) -> None:
    with transaction.atomic():
        if Document.objects.filter(pk=document.pk).delete()[0]:
            record(DELETED, document, actor)


@receiver(dataset_deleted)
def remove_attachments(*, dataset: Dataset, **kwargs: Any) -> None:
    for document in Document.objects.filter(dataset=dataset):
        remove(document, "Inkover")


@receiver(record_erased)
def remove_orphans(*, dataset: BoundDataset, key: str, traces: Traces, **kwargs: Any) -> None:
    """While a record exists, its documents are live data. Once it is gone, they are history."""
    if not dataset.shape.read([key], ()):
        attached = Document.objects.filter(dataset__table=dataset.row.table_id, key=key)
        traces.count(attached, len(attached))
        for document in attached:
            remove(document, "Inkover")
    index.compact()


def record(event: EventType, document: Document, actor: Actor) -> None:
    """The log outlives the document, and a file's name may name a person. So only the erasable part holds that."""
    subject = Document(pk=document.pk, name=f"Document {document.pk}")
    about = {name: getattr(document, name) for name in ("name", "collection", "digest", "state")}
    event.record(subject, actor=actor, organization_id=document.organization_id, **about)
