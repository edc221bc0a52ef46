"""Clearing what people and models wrote about a record: reasons, notes, titles, receipts and outside actions."""

from typing import Any

from django.apps import apps
from django.contrib.admin.models import LogEntry
from django.contrib.contenttypes.models import ContentType
from django.db.models import Q, QuerySet

from inkover_approvals.acts import Act
from inkover_approvals.erasing.search import STAMP, Search
from inkover_approvals.models import ReceiptPage
from inkover_approvals.receipts import Item, pack, unpack
from inkover_audit.models import Event
from inkover_staging import statuses
from inkover_staging.models import OPEN, Delivery, Job, Op, Proposal, Status
from inkover_staging.shapes import root_of
from inkover_staging.traces import ERASED, Traces


def clear_reasons(act: Act, search: Search) -> None:
    """A reason goes if it quotes a value, or was given for this record alone."""
    traces, decisions = search.traces, act.organization.decisions.exclude(pk=act.decision.pk)
    gone = search.alone.union(traces.quoting(decisions, "reason").values_list("pk", flat=True))
    traces.count(decisions, decisions.filter(pk__in=gone).update(reason=None))
    jobs, events = Job.objects.filter(organization=act.organization), _events(act)
    for job in jobs.filter(decision__in=gone).only("options"):
        jobs.filter(pk=job.pk).update(options=job.options | {"reason": ""})
    if gone:
        traces.count(events, events.filter(data__decision__in=list(gone)).update(data=None))
    traces.scrub(jobs, "options", "result", "error")


def _events(act: Act) -> QuerySet[Event]:
    return Event.objects.filter(organization_id=act.organization.pk)


def _proposals(act: Act) -> QuerySet[Proposal]:
    return Proposal.objects.filter(changeset__organization=act.organization)


def clear_mentions(act: Act, traces: Traces) -> None:
    """Other records' proposals keep their values, which are those records' own."""
    proposals, events = _proposals(act), _events(act)
    traces.blank(proposals, "reason", "evidence")
    traces.scrub(proposals, "note")
    traces.scrub(act.organization.changesets.all(), "title")
    traces.blank(events, "subject_name")
    told = traces.quoting(events, "data").values_list("pk", "data")
    quoting = [pk for pk, data in told if traces.without(data) != data]  # A value may also be the name of a count.
    traces.count(events, events.filter(pk__in=quoting).update(data=None))


def clear_strays(act: Act, traces: Traces) -> set[int]:
    """Proposals that quote a value and belong to no record: outside actions, and creates that were turned down.

    Gives their ids. An action can no longer be sent or undone.
    """
    turned_down = Q(op=Op.CREATE, status__in=[Status.REJECTED, Status.WITHDRAWN, Status.SUPERSEDED])
    strays = traces.quoting(_proposals(act), "value").filter(Q(op=Op.ACTION) | turned_down)
    ids = set(strays.values_list("pk", flat=True))
    act.receipt.withdrawn += statuses.move_all(strays.filter(status__in=OPEN), Status.WITHDRAWN, decision=act.decision)
    traces.count(strays, strays.update(value=None, final=None))
    traces.scrub(Delivery.objects.filter(decision__organization=act.organization), "result", "error")
    return ids


def clear_receipts(search: Search, proposals: set[int]) -> None:
    traces, record = search.traces, (search.trail.dataset.name, search.trail.key)

    def cleared(item: Item) -> Item:
        if item.proposal in proposals or (item.dataset, item.key) == record:
            return item._replace(before=None, after=None, reason="")
        if item.reason and traces.may_be_in(item.reason):
            return item._replace(reason=traces.without(item.reason))
        return item

    for pk in search.receipt_pages():
        page: Any = ReceiptPage.objects.filter(pk=pk)
        items = unpack(page.get().items)
        if (blank := list(map(cleared, items))) != items:
            traces.count(page, page.update(items=pack(blank)))


def clear_host_logs(search: Search) -> None:
    """Django's admin logs each change under the record's name, and history rows carry a changeset's title."""
    traces, trail = search.traces, search.trail
    for history in search.histories:
        traces.scrub(history._base_manager.filter(**{f"{STAMP}__startswith": "Inkover"}), STAMP)
    shape = trail.dataset.shape
    same_rows = [model for model in apps.get_models() if issubclass(model, root_of(shape.model))]
    kinds = ContentType.objects.get_for_models(*same_rows, for_concrete_models=False).values()
    logged = LogEntry.objects.filter(content_type__in=kinds, object_id=str(shape.pk_of(trail.key)))
    traces.count(logged, logged.exclude(object_repr=ERASED).update(object_repr=ERASED))
