"""Rejecting. A rejected value is remembered, and later runs are given the reason."""

from django.db.models import QuerySet

from inkover_approvals.acts import Act, Progress, decide
from inkover_approvals.receipts import Receipt
from inkover_approvals.rivals import Rivals
from inkover_approvals.selection import Open, Part, Target, already_decided, check_token, require_second_person, select
from inkover_audit.log import Actor
from inkover_staging import sql, statuses
from inkover_staging.changes import MAX_NOTE_LENGTH
from inkover_staging.errors import InvalidInput
from inkover_staging.models import OPEN, Proposal, Status, Verb


def reject(
    target: Target, *, actor: Actor, reason: str = "", token: int | str | None = None, progress: Progress | None = None
) -> Receipt:
    """Reject what a changeset has in the queue, or some proposals. With a listing's `token`, only what it showed."""
    if (selection := select(target, actor=actor, verb="reject")) is None:
        return Receipt()
    if not isinstance(reason, str) or "\0" in reason or len(reason) > MAX_NOTE_LENGTH:
        raise InvalidInput(f"The reason must be text of at most {MAX_NOTE_LENGTH:,} characters.")
    until = check_token(token)

    def work(act: Act) -> None:
        require_second_person(selection, actor)
        act.receipt.skipped.add([item for part in selection.parts for item in already_decided(part)])
        for part in selection.parts:
            act.advance(statuses.move_all(_chosen(part, until), Status.REJECTED, decision=act.decision, note=reason))
        act.receipt.rejected = act.done
        for part in selection.parts:
            _drop_equal_rivals(act, part)
            _list_the_rest(act, part)
        act.happened = bool(act.receipt.rejected)

    return decide(
        Verb.REJECT,
        work,
        actor=actor,
        organization=selection.organization,
        covers=selection.changesets,
        reason=reason,
        progress=progress,
    )


def _chosen(part: Part, until: int | None) -> QuerySet[Proposal]:
    proposals = part.proposals().filter(status__in=OPEN if part.ids else (Status.PENDING, Status.STALE))
    return proposals if until is None else proposals.filter(tick__lte=until)


def _drop_equal_rivals(act: Act, part: Part) -> None:
    """Another run's proposal of the same value is the same question, and now has its answer."""
    touched = part.changeset.tallies.filter(status=Status.REJECTED, count__gt=0).values("dataset_number")
    for table in set(act.organization.datasets.filter(pk__in=touched).values_list("table", flat=True)):
        if rivals := Rivals(act, table, besides=part.changeset.pk):
            rejected = part.proposals().filter(table=table, decision=act.decision, status=Status.REJECTED)
            for decided in sql.batched(map(Open._make, rejected.values_list(*Open._fields).iterator(5000)), 5000):
                rivals.supersede(decided, {}, shown_until=None, only_equal=True)


def _list_the_rest(act: Act, part: Part) -> None:
    for dataset in part.datasets() if part.ids else ():
        for records in part.open_records(dataset, values=True):
            rest = [p for proposals in records.values() for p in proposals if p.status != Status.OVERRULED]
            act.receipt.remaining.add(
                [p.item(dataset.name, p.seen, "It was staged for the same record.") for p in rest]
            )
