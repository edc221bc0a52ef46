"""Fetching the records that a rollback is about, each with its history and its live values."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from django.db.models import Count, Min, Q

from inkover_approvals.cells import Entry
from inkover_approvals.entries import histories
from inkover_approvals.undoing.plans import Order
from inkover_approvals.writing.obstacles import unique_columns
from inkover_staging import datasets, ledger, ownership, sql
from inkover_staging.models import LedgerEntry, Op, Organization, Proposal, Table
from inkover_staging.shapes import IMPORTED_APP, Ref, Row, Shape, shape_of

CHUNK = 2000


@dataclass(slots=True, eq=False)
class Record:
    shape: Shape | None  # None if its model is gone.
    label: str
    table: int
    key: str
    entries: list[Entry]
    head: ledger.Head
    row: Row | None
    foreign: bool  # It has since moved to another organization.

    @property
    def ref(self) -> Ref:
        return self.shape.table if self.shape else self.label, self.key


# Table, key, model, and the number of the first entry that matters.
Wanted = tuple[int, str, int, int]


class Loader:
    def __init__(self, organization: Organization, order: Order, *, lock: bool) -> None:
        self.organization, self.order, self.lock = organization, order, lock
        self.label = cache(lambda model: Table.objects.values_list("label", flat=True).get(pk=model))
        self.shape = cache(lambda model: datasets.shape_for(self.label(model)))

    def written(self) -> Iterator[list[Record]]:
        """The records with a value that the order is about, some at a time."""
        for batch in self._all_written() if self.order.only is None else self._chosen(self.order.only):
            yield self._load(batch, whole=False)

    def created_or_deleted(self, causes: Iterable[int] | None) -> Iterator[list[Record]]:
        """The records that are part of these creates and deletes, or else of any of the changeset's."""
        mine = Q(changeset=self.order.changeset) if causes is None else sql.Among("cause", causes)
        entries = LedgerEntry.objects.filter(mine, cause__isnull=False).order_by("table_id", "key")
        query = entries.values_list("table_id", "key", "model_id").annotate(first=Min("number")).query
        for batch in sql.stream(*query.sql_with_params(), CHUNK, together=1):
            yield self._load(batch, whole=True)

    def wholes_stand_alone(self) -> bool:
        """Whether no record that the changeset created or deleted can depend on another that it wrote."""
        entries = LedgerEntry.objects.filter(changeset=self.order.changeset).order_by()
        causes = dict(entries.values_list("model_id").annotate(Count("cause")))
        shapes = [shape for model in causes if (shape := self.shape(model))]
        wholes = [shape for model, count in causes.items() if count and (shape := self.shape(model))]
        tables = {shape.table for shape in wholes}
        return len(shapes) == len(causes) and not (
            any(map(unique_columns, wholes)) or any(_may_point_to(shape, tables) for shape in shapes)
        )

    def _all_written(self) -> Iterator[list[Wanted]]:
        entries = LedgerEntry.objects.filter(changeset=self.order.changeset, cause=None).order_by("table_id", "key")
        query = entries.values_list("table_id", "key", "model_id", "number").query
        return sql.stream(*query.sql_with_params(), CHUNK, together=1)

    def _chosen(self, ids: Iterable[int]) -> Iterator[list[Wanted]]:
        keys: dict[int, dict[str, None]] = defaultdict(dict)
        chosen = Proposal.objects.filter(sql.Among("id", ids), op=Op.UPDATE).order_by("table_id", "key")
        for table, key in chosen.values_list("table_id", "key").iterator(CHUNK):
            keys[table][key] = None
        for table, its_keys in keys.items():
            for batch in sql.batched(its_keys, CHUNK):
                # Filtered here, so that the database goes by the records and not through the whole changeset.
                found = LedgerEntry.objects.filter(sql.Among("key", batch), table=table).order_by("key")
                rows = found.values_list("table_id", "key", "model_id", "number", "changeset_id", "cause")
                yield [row[:4] for row in rows if row[4] == self.order.changeset and row[5] is None]

    def _load(self, wanted: list[Wanted], *, whole: bool) -> list[Record]:
        grouped: dict[tuple[int, int], dict[str, int]] = defaultdict(dict)
        last_table, last_key, last_model = 0, "", 0
        for table, key, model, number in wanted:  # A record's entries are neighbours.
            if key == last_key and table == last_table:
                number = min(number, grouped[table, last_model].pop(key))
                model = self._wider(last_model, model)
            grouped[table, model][key] = 1 if whole else number
            last_table, last_key, last_model = table, key, model
        return [record for (table, model), keys in grouped.items() for record in self._read(table, model, keys, whole)]

    def _wider(self, one: int, other: int) -> int:
        """Of two models that wrote one record, the one with more columns: a child, not its parent."""
        return max(sorted((one, other)), key=lambda model: len(shape.columns) if (shape := self.shape(model)) else -1)

    def _name_of_gone(self, model: int) -> str:
        """The label of an imported file's model means nothing to people."""
        if (label := self.label(model)).startswith(f"{IMPORTED_APP}."):
            return self.organization.datasets.get(table=model).name
        return label

    def _read(self, table: int, model: int, floors: dict[str, int], whole: bool) -> list[Record]:
        shape = self.shape(model)
        label = self.label(model) if shape else self._name_of_gone(model)
        rows: dict[str, Row] = {}
        owned: set[str] = set()
        if shape:  # Lock first: only then is the history final.
            rows = shape.read(floors, within=shape.locked(to_delete=whole) if self.lock else None)
            owned = shape.among(rows, ownership.ownership(shape.model, self.organization))
        found = histories(table, floors)
        return [
            Record(shape, label, table, key, *found[key], rows.get(key), key in rows and key not in owned)
            for key in floors
        ]


def _may_point_to(shape: Shape, tables: set[str]) -> bool:
    """A generic foreign key names no model, and so may point to any."""
    meta = shape.meta
    pointers = [field for field in (*meta.fields, *meta.many_to_many, *meta.private_fields) if field.is_relation]
    return any(field.related_model is None or shape_of(field.related_model).table in tables for field in pointers)
