"""Which documents someone may read. A member reads the organization's, and an agent only its collections."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from django.db import models
from django.db.models import QuerySet

from inkover_audit.log import Actor
from inkover_staging import access, registry, sql
from inkover_staging.datasets import BoundDataset
from inkover_staging.errors import InvalidInput, NotFound
from inkover_staging.models import Document, Organization, Role

ATTACHMENTS = "attachments"


def check_name(collection: Any) -> str:
    if not isinstance(collection, str) or not re.fullmatch(r"[-\w]{1,100}", collection):
        raise InvalidInput("A collection's name has up to 100 letters, digits, - and _.")
    return collection


def file_fields(dataset: BoundDataset) -> list[str]:
    return [name for name, column in dataset.columns.items() if isinstance(column.field, models.FileField)]


def dataset_of(collection: str, datasets: Mapping[str, BoundDataset]) -> BoundDataset | None:
    """The dataset whose records a collection belongs to, if any. Raises InvalidInput if it is out of reach."""
    name, slash, field = collection.partition("/")
    if not slash:
        check_name(name)
        return None
    if name not in datasets:
        raise InvalidInput(f"The collection {collection!r:.120} needs {name!r:.120} under datasets.")
    if field not in (known := [ATTACHMENTS, *file_fields(datasets[name])]):
        raise InvalidInput(f"{name} has no documents called {field!r:.120}. It has: {', '.join(known)}.")
    return datasets[name]


def reachable(collections: Iterable[str], datasets: Mapping[str, BoundDataset]) -> tuple[str, ...]:
    """Those that are no record's, or whose dataset and field are among these."""
    own = {f"{name}/{field}" for name, dataset in datasets.items() for field in [ATTACHMENTS, *file_fields(dataset)]}
    return tuple(collection for collection in collections if "/" not in collection or collection in own)


def shown(documents: QuerySet[Document]) -> QuerySet[Document]:
    return documents.exclude(collection__in=_hidden())


def _hidden() -> list[str]:
    """The collections that hold copies of files whose field has since been hidden."""
    return [f"{name}/{field}" for name, one in registry.registered().items() for field in one.hidden]


@dataclass(frozen=True)
class Library:
    organization_id: int
    collections: tuple[str, ...] | None = None  # None is all of them.
    datasets: Mapping[str, BoundDataset] | None = None  # With these, a record's documents need the record in sight.

    def documents(self) -> QuerySet[Document]:
        found = shown(Document.objects.filter(organization=self.organization_id))
        return found if self.collections is None else found.filter(collection__in=self.collections)

    def names(self) -> list[str]:
        return list(self.documents().order_by("collection").values_list("collection", flat=True).distinct())

    def only(self, collection: str | None) -> "Library":
        if collection and self.collections is not None and collection not in self.collections:
            known = ", ".join(self.collections) or "none"
            raise NotFound(f"There is no collection {collection!r:.120}. There are: {known}.")
        return replace(self, collections=(collection,)) if collection else self

    def in_sight(self, documents: Iterable[Document]) -> list[Document]:
        documents = list(documents)
        if self.datasets is None:
            return documents
        visible: set[tuple[int | None, str]] = {(None, "")}
        for dataset in self.datasets.values():
            if keys := {document.key for document in documents if document.dataset_id == dataset.row.pk}:
                visible |= {(dataset.row.pk, key) for key in dataset.shape.read(keys, (), within=dataset.records())}
        return [document for document in documents if (document.dataset_id, document.key) in visible]

    def among(self, ids: Iterable[int]) -> dict[int, Document]:
        """Those of them that are in it, and in sight. Building this query would be a third of a search's time."""
        select = f"SELECT * FROM {Document._meta.db_table} WHERE {sql.among('id', 'bigint')}"
        stored, hidden = Document.objects.raw(select, [sql.listed(ids)]), _hidden()
        own = [one for one in stored if one.organization_id == self.organization_id and one.collection not in hidden]
        allowed = [one for one in own if self.collections is None or one.collection in self.collections]
        return {document.pk: document for document in self.in_sight(allowed)}

    def get(self, document: Any) -> Document:
        pk = document.pk if isinstance(document, Document) else document
        if type(pk) is int and 0 < pk < 2**63 and (found := self.among([pk])):
            return found[pk]
        raise NotFound(f"There is no document {pk!r:.80}.")


def of_member(actor: Actor, organization: Organization | str | None) -> Library:
    return Library(access.organization_for(actor, organization, Role.VIEWER).pk)
