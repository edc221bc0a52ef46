"""A host's FileField as a collection. Each file is copied in, so that its evidence shows what was really read."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from django.core.exceptions import SuspiciousFileOperation
from django.db import transaction

from inkover_audit.log import Actor, attribution
from inkover_staging import sql
from inkover_staging.datasets import BoundDataset
from inkover_staging.documents import formats, library, storing
from inkover_staging.documents.verbs import name_of
from inkover_staging.errors import InvalidInput, LimitReached
from inkover_staging.models import Document

MISSING = "missing"


def mirror(collection: str, datasets: Mapping[str, BoundDataset], *, actor: Actor, check: Callable[[], None]) -> None:
    """If it is a FileField's, take in what is new or changed, and delete the copies of what is gone.

    `check` may raise between files.
    """
    dataset, field = library.dataset_of(collection, datasets), collection.partition("/")[2]
    if dataset is None or field not in library.file_fields(dataset):
        return
    place = {"organization": dataset.organization, "collection": collection, "dataset": dataset.row}
    copies = Document.objects.filter(**place).exclude(version="")
    known = {key: (pk, version) for pk, key, version in copies.values_list("pk", "key", "version")}
    storage = dataset.columns[field].field.storage
    having = dataset.records().exclude(**{field: ""}).exclude(**{field: None}).order_by("pk")
    for key, row in dataset.shape.rows(having, [field]).items():
        check()
        path, (pk, was) = row[field] or "", known.pop(key, (0, ""))
        if (version := _version(storage, path)) != was:
            for outdated in copies.filter(pk=pk):
                storing.remove(outdated, actor)
            _copy(storage, path, actor, version=version, key=key, **place)
    for gone in copies.filter(sql.Among("id", [pk for pk, _ in known.values()])):
        storing.remove(gone, actor)


def _version(storage: Any, path: str) -> str:
    """Some storages overwrite a file under its old name."""
    parts = [path]
    try:
        with suppress(NotImplementedError):
            parts.append(str(storage.size(path)))
            parts.append(storage.get_modified_time(path).isoformat())
    except (FileNotFoundError, SuspiciousFileOperation):
        parts.append(MISSING)
    return " ".join(parts)


def _copy(storage: Any, path: str, actor: Actor, **place: Any) -> None:
    try:
        with storage.open(path, "rb") as file:
            content = file.read(formats.MAX_BYTES + 1)
        storing.store(name_of(path), content, actor=actor, **place)
    except (FileNotFoundError, SuspiciousFileOperation, InvalidInput, LimitReached) as error:
        why = str(error) if isinstance(error, InvalidInput | LimitReached) else "The file is not in its storage."
        about = {"name": name_of(path), "size": 0, "state": Document.State.REFUSED, "problem": why}
        with transaction.atomic():
            document, new = Document.objects.get_or_create(digest="", defaults=about | attribution(actor), **place)
            if new:
                storing.record(storing.ADDED, document, actor)
