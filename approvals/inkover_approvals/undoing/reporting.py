"""The lines of a rollback's receipt, in words."""

from collections import defaultdict
from functools import cache
from typing import Any

from django.db.models import Q

from inkover_approvals.cells import Write
from inkover_approvals.receipts import Item, Receipt
from inkover_approvals.undoing.plans import Hold, Order
from inkover_approvals.undoing.records import Record
from inkover_approvals.undoing.settling import Settled
from inkover_staging import datasets, ledger, models, ownership
from inkover_staging.models import Decision, Op, Organization, Proposal, Status, Verb

ERASED = "Its history was erased."


class Reporter:
    def __init__(self, receipt: Receipt, order: Order, organization: Organization) -> None:
        self.receipt, self.order = receipt, order
        self.names = {bound.shape: name for name, bound in reversed(datasets.datasets_in(organization).items())}
        self.hidden = cache(lambda shape: ownership.hidden_in(shape.model) if shape else frozenset())
        self.author = cache(_author)

    def report(self, settled: Settled) -> None:
        restored: list[tuple[Any, ...]] = []
        others = defaultdict(list)
        for record, planned, _ in settled:
            dataset, key, hidden = self._name(record), record.key, self.hidden(record.shape)
            for write, name, before, after, hold, _ in planned.lines:
                if name in hidden or record.foreign:
                    name, before, after = "(hidden)" if name in hidden else name, None, None
                if hold is None and name:
                    restored.append((write.proposal, dataset, key, name, before, after))
                else:
                    op = "update" if name else "create" if write.value else "delete"
                    item = Item(write.owner, dataset, key, name, before, after, op)
                    others[hold.outcome if hold else "restored"].append(self._explain(item, hold) if hold else item)
            if record.entries[0].writes is None:  # An erasure takes all entries up to then.
                others["blocked"] += self._erased(record)
        self.receipt.restored.add(restored + others["restored"])
        self.receipt.kept.add(others["kept"])
        self.receipt.blocked.add(others["blocked"])

    def _name(self, record: Record) -> str:
        shape = record.shape
        return self.names.get(shape) or str(shape.meta.verbose_name_plural) if shape else record.label

    def _explain(self, item: Item, hold: Hold) -> Item:
        by = self._by(hold.later) if hold.later else ""
        return item._replace(reason=f"{hold.reason} by {by}." if by else hold.reason, by=by, tickable=hold.tickable)

    def _by(self, write: Write) -> str:
        if write.how == ledger.OUTSIDE or not write.entry.decision:
            return "other code" if write.number else "a rollback"
        return self.author(write.entry.decision, write.entry.changeset)

    def _erased(self, record: Record) -> list[Item]:
        """Its applied values whose entries are gone, and the creates and deletes that it was a part of."""
        entries = [e for e in record.entries if e.writes is None and e.changeset == self.order.changeset]
        status = Status.ROLLED_BACK if self.order.redo else Status.APPROVED
        own = Q(models.ERASED, table=record.table, key=record.key, op=Op.UPDATE, status=status)
        proposals = Proposal.objects.filter(own | Q(pk__in=[e.cause for e in entries]), changeset=self.order.changeset)
        return [
            Item(pk, self._name(record), record.key, field, None, None, op, ERASED)
            for pk, field, op in proposals.order_by("pk").values_list("id", "field", "op")
            if self.order.only is None or pk in self.order.only
        ]


def _author(decision_id: int, changeset_id: int | None) -> str:
    decision = Decision.objects.get(pk=decision_id)
    if changeset_id and decision.verb == Verb.APPROVE:
        title = decision.organization.changesets.filter(pk=changeset_id).values_list("title", flat=True).first()
        return f"{decision.actor_name}, approving “{title}”" if title else "another organization"
    return decision.actor_name
