"""Clearing what people and models wrote about a record: reasons, notes, titles, receipts and outside actions."""

from typing import Any

from django.db.models import Q, QuerySet

from inkover_approvals.acts import Act
from inkover_approvals.models import Job, ReceiptPage
from inkover_approvals.receipts import Item, pack, unpack
from inkover_audit.models import Event
from inkover_staging import statuses
from inkover_staging.models import OPEN, Delivery, Op, Proposal, Status
from inkover_staging.traces import Traces


def clear_reasons(act: Act, own: QuerySet[Proposal], traces: Traces) -> None:
    """A reason goes if it quotes a value, or was given for this record alone."""
    decisions = act.organization.decisions.exclude(pk=act.decision.pk).filter(reason__gt="")
    theirs = set(decisions.filter(pk__in=own.values("decision")).values_list("pk", flat=True))
    others = Proposal.objects.filter(decision__in=theirs).exclude(pk__in=own)
    alone = theirs - set(others.values_list("decision", flat=True).distinct())
    gone = list(decisions.filter(Q(pk__in=alone) | traces.within("reason")).values_list("pk", flat=True))
    traces.count(decisions, decisions.filter(pk__in=gone).update(reason=None))
    jobs, events = Job.objects.filter(organization=act.organization), _events(act)
    for job in jobs.filter(decision__in=gone).only("options"):
        jobs.filter(pk=job.pk).update(options=job.options | {"reason": ""})
    traces.count(events, events.filter(data__decision__in=gone).update(data=None))
    traces.scrub(jobs, "options", "error")


def _events(act: Act) -> QuerySet[Event]:
    return Event.objects.filter(organization_id=act.organization.pk)


def clear_mentions(act: Act, traces: Traces) -> None:
    """Other records' proposals keep their values, which are those records' own."""
    proposals, events = Proposal.objects.filter(changeset__organization=act.organization), _events(act)
    traces.blank(proposals, "reason", "evidence")
    traces.scrub(proposals, "note")
    traces.scrub(act.organization.changesets.all(), "title")
    traces.blank(events, "subject_name")
    told = events.filter(traces.within("data")).values_list("pk", "data")
    quoting = [pk for pk, data in told if traces.without(data) != data]  # A value may also be the name of a count.
    traces.count(events, events.filter(pk__in=quoting).update(data=None))


def clear_actions(act: Act, traces: Traces) -> set[int]:
    """The ids of the outside actions whose arguments quoted a value. They can no longer be sent or undone."""
    actions = Proposal.objects.filter(traces.within("value"), changeset__organization=act.organization, op=Op.ACTION)
    ids = set(actions.values_list("pk", flat=True))
    act.receipt.withdrawn += statuses.move_all(actions.filter(status__in=OPEN), Status.WITHDRAWN, decision=act.decision)
    traces.count(actions, actions.update(value=None))
    traces.scrub(Delivery.objects.filter(decision__organization=act.organization), "result", "error")
    return ids


def clear_receipts(act: Act, proposals: set[int], record: tuple[str, str], traces: Traces) -> None:
    def cleared(item: Item) -> Item:
        if item.proposal in proposals or (item.dataset, item.key) == record:
            return item._replace(before=None, after=None, reason="")
        return item._replace(reason=traces.without(item.reason)) if item.reason else item

    pages: Any = ReceiptPage.objects.filter(decision__organization=act.organization).exclude(items=None)
    for pk in list(pages.values_list("pk", flat=True)):
        items = unpack(pages.values_list("items", flat=True).get(pk=pk))
        if (blank := list(map(cleared, items))) != items:
            traces.count(pages, pages.filter(pk=pk).update(items=pack(blank)))
