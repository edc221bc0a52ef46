"""The part of an erasure that reads all of history. It writes nothing, and nobody waits for it."""

from typing import Any

import zstandard
from django.contrib.admin.models import LogEntry
from django.db.models import QuerySet

from inkover_approvals.erasing import values
from inkover_approvals.erasing.trail import Trail
from inkover_approvals.models import ReceiptPage
from inkover_approvals.writing.paths import histories
from inkover_staging import datasets, sql
from inkover_staging.datasets import BoundDataset
from inkover_staging.models import Decision, Op, Proposal
from inkover_staging.traces import Columns, Horizon, Traces, own_columns

STAMP = "history_change_reason"  # Inkover puts a changeset's title there.


class Search:
    def __init__(self, dataset: BoundDataset, key: str, also: list[str]) -> None:
        self.organization = dataset.organization
        self.histories = self._stamped_histories()
        columns: Columns = own_columns() | {history: [STAMP] for history in self.histories}
        columns[LogEntry] = ["object_repr"]
        self.horizon = Horizon(self.organization.pk, columns)
        self.trail = Trail(dataset, key, self.horizon)
        self.held, self.reasoned = values.held(self.trail), self._reasoned()
        telling, shared = values.telling_and_shared(dataset, key, self.held)
        self.traces, self.shared = Traces([*telling, *also], self.horizon), shared - set(also)
        self.traces.search(columns)
        others = Proposal.objects.filter(decision__in=self.reasoned).exclude(pk__in=self.trail.proposals())
        # The decisions whose reason was given for this record alone.
        self.alone = self.reasoned - set(others.values_list("decision", flat=True).distinct())
        self._pages = self._telling(self._all_pages())

    def outdated(self) -> bool:
        """Whether the record has since got a value that was not searched for, or a decision with a reason."""
        now = values.held(self.trail)
        return any(now[name] - self.held[name] for name in now) or self._reasoned() != self.reasoned

    def receipt_pages(self) -> set[int]:
        """The ids of those that may have a line on the record, or quote it."""
        return self._pages | self._telling(self.horizon.beyond(self._all_pages()))

    def _stamped_histories(self) -> set[Any]:
        models = {one.shape.meta.concrete_model for one in datasets.datasets_in(self.organization).values()}
        return {history for model in models for _, history in histories(model) if hasattr(history, STAMP)}

    def _reasoned(self) -> set[int]:
        decisions = Decision.objects.filter(pk__in=self.trail.proposals().values("decision"), reason__gt="")
        return set(decisions.values_list("pk", flat=True))

    def _all_pages(self) -> QuerySet[ReceiptPage]:
        return ReceiptPage.objects.filter(decision__organization=self.organization).exclude(items=None)

    def _telling(self, pages: QuerySet[Any]) -> set[int]:
        """A page is JSON, in which a line starts with its proposal's id. A create's may lack the key."""
        creates = self.trail.proposals().filter(op=Op.CREATE).values_list("pk", flat=True)
        signs, found = [f",{sql.dumps(self.trail.key)},", *(f"[{pk}," for pk in creates)], set()
        for pk, items in pages.values_list("pk", "items").iterator(20):
            text = zstandard.decompress(items).decode()
            if any(sign in text for sign in signs) or self.traces.may_be_in(text):
                found.add(pk)
        return found
