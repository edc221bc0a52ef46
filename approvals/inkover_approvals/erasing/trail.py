"""All that is kept under one record's key."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Q, QuerySet

from inkover_approvals.writing.paths import histories
from inkover_staging.datasets import BoundDataset
from inkover_staging.models import LedgerEntry, Op, Proposal, Reading
from inkover_staging.traces import Horizon, among


class Trail:
    """No index leads from a key to its proposals or readings, so it looks once, and then only at newer rows."""

    def __init__(self, dataset: BoundDataset, key: str, horizon: Horizon) -> None:
        self.dataset, self.key, self.horizon, table = dataset, key, horizon, dataset.row.table_id
        self.entries = LedgerEntry.objects.filter(table=table, key=key)
        self._own: dict[Any, QuerySet[Any]] = {
            Proposal: Proposal.objects.filter(Q(key=key) | Q(op=Op.CREATE, final=key), table=table),
            Reading: Reading.objects.filter(table=table, key=key),
        }
        self._found = {model: set(rows.values_list("pk", flat=True)) for model, rows in self._own.items()}

    def proposals(self) -> QuerySet[Proposal]:
        return self._rows(Proposal)

    def readings(self) -> QuerySet[Reading]:
        return self._rows(Reading)

    def _rows(self, model: Any) -> QuerySet[Any]:
        newer = self.horizon.beyond(self._own[model]).values_list("pk", flat=True)
        return among(model.objects.all(), self._found[model].union(newer))

    def history_rows(self) -> Iterator[QuerySet[Any]]:
        """What django-simple-history keeps of the record."""
        shape = self.dataset.shape
        parts = zip(shape.key_columns, shape.key_parts(self.key), strict=True)
        same = {column.field.attname: column.decode(part) for column, part in parts}
        return (history._base_manager.filter(**same) for _, history in histories(shape.meta.concrete_model))
