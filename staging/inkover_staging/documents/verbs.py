"""Uploading and deleting documents."""

import os
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError

from inkover_audit.log import Actor
from inkover_staging import access, datasets
from inkover_staging.documents import formats, library, storing
from inkover_staging.errors import InvalidInput, LimitReached, NotFound
from inkover_staging.fence import refuse_inside_run
from inkover_staging.models import Document, Organization, Role
from inkover_staging.signals import documents_uploaded
from inkover_staging.tables.files import Source

# In one request. Django's own default limit on files is the same.
MAX_FILES, MAX_REQUEST_BYTES = 100, 500_000_000


class Uploaded(NamedTuple):
    name: str
    status: str  # added, unreadable, duplicate or refused.
    reason: str
    document: Document | None


@dataclass
class Upload:
    files: list[Uploaded]
    runs: list[int] = field(default_factory=list)  # The ids of the runs that take these documents.
    notes: list[str] = field(default_factory=list)  # Why a run did not start.


def upload_documents(
    files: Iterable[Source],
    *,
    actor: Actor,
    collection: str | None = None,
    dataset: str | None = None,
    key: Any = None,
    encoding: str | None = None,
    organization: Organization | str | None = None,
) -> Upload:
    """Take files into a collection, or attach them to a record. Each has its own outcome, and commits by itself.

    `encoding` is that of the text and HTML files that are not Unicode and declare none.
    """
    refuse_inside_run("upload a document")
    organization = access.organization_for(actor, organization, Role.EDITOR)
    if isinstance(files, str | os.PathLike) or hasattr(files, "read"):
        raise InvalidInput("Files come as a list, even if there is only one.")
    if bool(collection) == bool(dataset) or bool(dataset) == (key in (None, "")):
        raise InvalidInput("Give either a collection, or a dataset and the key of a record.")
    if dataset:
        place = _record(datasets.find(dataset, actor=actor, organization=organization), key)
    else:
        place = {"collection": library.check_name(collection), "key": ""}
    upload = Upload([_take(file, actor, encoding, organization=organization, **place) for file in files])
    if added := [one.document for one in upload.files if one.status == "added"]:
        documents_uploaded.send(None, documents=added, actor=actor, upload=upload)
    return upload


def _record(dataset: datasets.BoundDataset, key: Any) -> dict[str, Any]:
    try:
        [text] = dataset.shape.read([dataset.shape.parse_key(key)], (), within=dataset.records())
    except (ValidationError, ValueError):
        raise InvalidInput(f"{dataset.name} has no record with the key {key!r:.80}.") from None
    return {"collection": f"{dataset.name}/{library.ATTACHMENTS}", "dataset": dataset.row, "key": text}


def name_of(path: Any) -> str:
    return "".join(filter(str.isprintable, PureWindowsPath(str(path)).name))[-255:] or "document"


def _take(file: Source, actor: Actor, encoding: str | None, **place: Any) -> Uploaded:
    name = name_of(file if isinstance(file, str | os.PathLike) else getattr(file, "name", ""))
    try:
        with open(file, "rb") if isinstance(file, str | os.PathLike) else nullcontext(file) as opened:
            content = opened.read(formats.MAX_BYTES + 1)
        if not isinstance(content, bytes):
            raise InvalidInput("Open it in binary mode.")
        document, new = storing.store(name, content, actor=actor, encoding=encoding, **place)
    except OSError as error:
        return Uploaded(name, "refused", f"It cannot be opened: {error.strerror}.", None)
    except formats.WrongEncoding as error:
        return Uploaded(name, "refused", f"{error} Or give its encoding: a Western Windows writes cp1252.", None)
    except (InvalidInput, LimitReached) as error:
        return Uploaded(name, "refused", str(error), None)
    if not new:
        return Uploaded(name, "duplicate", f"It is here already, as {document}. {document.problem}".strip(), document)
    status = "added" if document.state == Document.State.READY else "unreadable"
    return Uploaded(name, status, document.problem, document)


def check_request(length: Any) -> None:
    if str(length).isdecimal() and int(str(length)[:20]) > MAX_REQUEST_BYTES:
        raise LimitReached(f"One upload may be at most {MAX_REQUEST_BYTES // 10**6} MB. Send it in parts.")


def delete_document(document: Document, *, actor: Actor) -> None:
    """Its file and its text go. What was taken from it keeps its quotes, and can be decided and rolled back."""
    refuse_inside_run("delete a document")
    access.require(actor, document.organization_id, Role.EDITOR)
    if not library.shown(Document.objects.filter(pk=document.pk)).exists():
        raise NotFound("There is no such document.")
    storing.remove(document, actor)
