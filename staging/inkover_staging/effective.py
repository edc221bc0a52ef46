"""The effective view: live data, with the newest pending value over it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.db.models import QuerySet

from inkover_audit.log import Actor
from inkover_staging import access, changesets, datasets, ledger, readings
from inkover_staging.changes import NEW
from inkover_staging.columns import Text
from inkover_staging.datasets import BoundDataset
from inkover_staging.errors import NotFound
from inkover_staging.models import Changeset, Dataset, Op, Organization, Role, Status
from inkover_staging.shapes import Row
from inkover_staging.unapplied import unapplied

PAGE = 2000


class Rejection(NamedTuple):
    field: str
    value: Text
    reason: str


@dataclass(frozen=True)
class Record:
    """One record. `key`, `live` and `values` hold Python values; the rest is in text form."""

    dataset: BoundDataset
    key_text: str
    live_text: Row
    pending_text: Row
    marks: ledger.Marks
    rejections: list[Rejection]
    pending_delete: bool

    def __repr__(self) -> str:
        return f"<Record {self.dataset.name} {self.key_text}>"

    @property
    def key(self) -> Any:
        return self.dataset.shape.pk_of(self.key_text)

    @cached_property
    def live(self) -> dict[str, Any]:
        return self._decode(self.live_text)

    @cached_property
    def values(self) -> dict[str, Any]:
        return self.live | self._decode(self.pending_text)

    @property
    def unconfirmed(self) -> frozenset[str]:
        return frozenset(self.pending_text)

    @property
    def answered(self) -> frozenset[str]:
        """The fields in which a person's answer stands."""
        return frozenset(name for name, text in self.live_text.items() if ledger.is_answer(self.marks.get(name), text))

    def settled(self, name: str) -> bool:
        """Whether a different value for this field would be overruled."""
        return ledger.overrules(self.marks.get(name), self.live_text[name], name in self.dataset.registration.changing)

    def as_json(self, *, live: bool = False) -> dict[str, Any]:
        texts = self.live_text if live else self.live_text | self.pending_text
        return self._decode(texts, "to_json")

    def _decode(self, texts: Row, method: str = "decode") -> dict[str, Any]:
        values = {}
        for name, text in texts.items():
            column = self.dataset.columns[name]
            if column.related and any(key.startswith(NEW) for key in column.targets(text)):
                values[name] = column.targets(text) if column.many else text  # It has no key of its type yet.
            else:
                values[name] = getattr(column, method)(text)
        return values


def read(
    dataset: str | Dataset | BoundDataset,
    *,
    actor: Actor,
    organization: Organization | str | None = None,
    keys: Iterable[Any] | None = None,
    changeset: Changeset | None = None,
) -> Iterator[Record]:
    """Every record, or those with `keys`. With `changeset`, its proposals will remember the values read here."""
    if changeset:
        access.require(actor, changeset.organization_id, Role.EDITOR)
    bound = datasets.find(dataset, actor=actor, organization=changeset.organization if changeset else organization)
    if keys is None:
        return (record for page in pages(bound, bound.records(), changeset) for record in page)
    try:
        texts = [bound.shape.parse_key(key) for key in keys]
    except ValidationError as error:
        raise NotFound(f"{bound.name} has no such record. {' '.join(error.messages)}") from None
    parts = bound.shape.narrow(bound.records(), texts)
    return (record for part in parts for record in view(bound, part.order_by("pk"), changeset))


def pages(dataset: BoundDataset, records: QuerySet[Any], changeset: Changeset | None = None) -> Iterator[list[Record]]:
    """Any number of records, in the order of their keys, with no cursor left open between pages."""
    records = rest = records.order_by("pk")
    while page := view(dataset, rest[:PAGE], changeset):
        yield page
        rest = records.filter(pk__gt=page[-1].key)


def view(dataset: BoundDataset, records: QuerySet[Any], changeset: Changeset | None = None) -> list[Record]:
    """The effective view of a filtered, ordered or sliced `dataset.records()`. The caller has checked the actor."""
    token = changesets.current_token(dataset.row.organization_id) if changeset else 0
    rows = dataset.shape.rows(records, dataset.columns)
    if changeset and rows:
        readings.remember(changeset.pk, dataset.row.table_id, rows, token)
    return _overlay(dataset, rows) if rows else []


def _overlay(dataset: BoundDataset, rows: Mapping[str, Row]) -> list[Record]:
    pending: dict[str, Row] = defaultdict(dict)
    rejections: dict[str, list[Rejection]] = defaultdict(list)
    deletes = set()
    mine = f"dataset_id IN (SELECT id FROM {Dataset._meta.db_table} WHERE organization_id = {dataset.organization.pk})"
    found = unapplied(dataset.row.table_id, rows, "id, op, key, field, value, status, note", mine)
    for _, op, key, name, value, status, note in found:
        if op == Op.DELETE and status == Status.PENDING:
            deletes.add(key)
        elif name in dataset.columns and status == Status.PENDING:
            pending[key][name] = value
        elif name in dataset.columns and status == Status.REJECTED:
            rejections[key].append(Rejection(name, value, note or ""))
    records, heads = [], ledger.heads(dataset.row.table_id, rows)
    for key, row in rows.items():
        marks = {name: mark for name, mark in heads.get(key, ledger.NO_HEAD)[1].items() if name in row}
        # A person may have answered since it was staged.
        over = {
            name: value
            for name, value in pending.get(key, {}).items()
            if not ledger.overrules(marks.get(name), row[name], name in dataset.registration.changing)
        }
        records.append(Record(dataset, key, row, over, marks, rejections.get(key, []), key in deletes))
    return records
