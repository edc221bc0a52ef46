"""Erasing one record's values from Inkover's history. Who did what, and when, stays."""

from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Q

from inkover_approvals.acts import Act, decide
from inkover_approvals.answers import Named
from inkover_approvals.models import ReceiptPage
from inkover_approvals.receipts import Item, Receipt, pack, unpack
from inkover_audit.log import Actor
from inkover_staging import datasets, statuses
from inkover_staging.errors import NotAllowed, NotFound
from inkover_staging.models import OPEN, LedgerEntry, Op, Organization, Proposal, Reading, Role, Status, Verb
from inkover_staging.signals import record_erased


def erase(dataset: Named, key: Any, *, actor: Actor, organization: Organization | str | None = None) -> Receipt:
    """For the operator. It cannot be taken back, and what it erases rolls back as blocked. Live data is untouched."""
    bound = datasets.find(dataset, actor=actor, organization=organization, role=Role.OWNER)
    if not getattr(actor, "is_superuser", False):
        raise NotAllowed("Only a superuser may erase history.")
    try:
        key, table = bound.shape.parse_key(key), bound.row.table_id
    except ValidationError as error:
        raise NotFound(f"{bound.name} has no such record. {' '.join(error.messages)}") from None

    def work(act: Act) -> None:
        bound.shape.read([key], (), within=bound.shape.locked())
        proposals = Proposal.objects.filter(Q(key=key) | Q(op=Op.CREATE, final=key), table=table)
        entries = LedgerEntry.objects.filter(table=table, key=key)
        ids, changesets = (
            set(proposals.values_list("id", flat=True)),
            set(proposals.values_list("changeset", flat=True)),
        )
        changesets |= set(Reading.objects.filter(table=table, key=key).values_list("changeset", flat=True))
        act.receipt.withdrawn = statuses.move_all(
            proposals.filter(status__in=OPEN), Status.WITHDRAWN, decision=act.decision
        )
        proposals.exclude(op=Op.CREATE).update(final=None)
        proposals.update(value=None, seen=None, reason=None, evidence=None, found=None, note=None)
        entries.update(writes=None, marks=None)
        Reading.objects.filter(table=table, key=key).delete()
        _erase_receipts(act, ids, bound.name, key)
        record_erased.send(None, dataset=bound, key=key, changesets=changesets)
        act.happened = True

    return decide(Verb.ERASE, work, actor=actor, organization=bound.organization, reason=f"{bound.name} {key}")


def _erase_receipts(act: Act, proposals: set[int], dataset: str, key: str) -> None:
    def about(item: Item) -> bool:
        return item.proposal in proposals or (item.dataset, item.key) == (dataset, key)

    pages = ReceiptPage.objects.filter(decision__organization=act.organization).exclude(items=None)
    for pk in list(pages.values_list("pk", flat=True)):
        items = unpack(pages.values_list("items", flat=True).get(pk=pk))
        if any(map(about, items)):
            blank = [item._replace(before=None, after=None, reason="") if about(item) else item for item in items]
            pages.filter(pk=pk).update(items=pack(blank))
