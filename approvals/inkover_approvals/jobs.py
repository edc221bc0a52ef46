"""Deciding from a page or over REST: at once if it is small, else in a worker, and in one transaction either way."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

from inkover_approvals import answers
from inkover_approvals.approve import approve, confirm_edits
from inkover_approvals.receipts import Receipt
from inkover_approvals.reject import reject
from inkover_approvals.rollback import redo, rollback
from inkover_approvals.selection import Part, Target, check_token, require_second_person, select
from inkover_approvals.undo import check_undoable, undo
from inkover_audit.log import Actor
from inkover_staging import access, changesets, progress, sql
from inkover_staging.datasets import BoundDataset
from inkover_staging.jobs import KINDS, Write, queue
from inkover_staging.jobs import done_so_far as done_so_far
from inkover_staging.jobs import resend_lost as resend_lost
from inkover_staging.jobs import work as work
from inkover_staging.models import Changeset, Dataset, Decision, Job, LedgerEntry, Proposal, Role, Verb

AT_ONCE = 2000
CONFIRM = "confirm"

# Each verb, and the statuses of the proposals that it has work with.
VERBS: dict[str, tuple[Callable[..., Receipt], tuple[str, ...]]] = {
    Verb.APPROVE: (approve, ("pending", "stale")),
    Verb.REJECT: (reject, ("pending", "stale")),
    Verb.ROLL_BACK: (rollback, ("approved",)),
    Verb.REDO: (redo, ("rolled_back",)),
}


def submit(verb: Verb, target: Target, *, actor: Actor, **options: Any) -> Receipt | Job:
    """Call a verb with these options, which must be JSON. Returns its receipt, or a job to follow."""
    function, statuses = VERBS[verb]
    selection = select(target, actor=actor, verb=verb.label.lower())
    if selection is None or (total := sum(_size(part, statuses) for part in selection.parts)) <= AT_ONCE:
        return function(target, actor=actor, **options)
    if verb in (Verb.APPROVE, Verb.REJECT):
        require_second_person(selection, actor)
        if check_token(options.get("token")) is None:  # What is staged while the job waits was not part of this.
            options["token"] = changesets.current_token(selection.organization.pk)
    return queue(
        actor,
        organization=selection.organization,
        changeset=selection.changesets[0] if len(selection.parts) == 1 else None,
        verb=verb,
        proposals=[pk for part in selection.parts for pk in part.ids or ()] or None,
        options=options,
        total=total,
    )


def submit_undo(decision: Decision, *, actor: Actor) -> Receipt | Job:
    check_undoable(decision, actor)
    done = Receipt.of(decision)
    if (total := len(done.applied) + done.rejected) <= AT_ONCE:
        return undo(decision, actor=actor)
    about = {"organization": decision.organization, "changeset": decision.changeset}
    return queue(actor, **about, verb=Verb.UNDO, options={"decision": decision.pk}, total=total)


def submit_confirm(changeset: Changeset, *, actor: Actor) -> Receipt | Job:
    total = changesets.counts(changeset).get("pending", 0)
    if total <= AT_ONCE or changeset.actor_id != actor.pk:  # Anyone else is refused at once.
        return confirm_edits(changeset, actor=actor)
    access.require(actor, changeset.organization_id, Role.REVIEWER)
    return queue(actor, organization=changeset.organization, changeset=changeset, verb=CONFIRM, options={}, total=total)


def submit_release(
    dataset: BoundDataset, *, actor: Actor, keys: list[Any] | None = None, fields: list[str] | None = None
) -> Receipt | Job:
    access.require(actor, dataset.organization.pk, Role.REVIEWER)
    written = LedgerEntry.objects.filter(table=dataset.row.table_id, number=1)
    if (total := written.count() if keys is None else len(keys)) <= AT_ONCE:
        return answers.release(dataset, actor=actor, keys=keys, fields=fields)
    options = {"dataset": dataset.row.pk, "keys": keys, "fields": fields}
    return queue(actor, organization=dataset.organization, verb=Verb.RELEASE, options=options, total=total)


def _size(part: Part, statuses: tuple[str, ...]) -> int:
    if part.ids is not None:
        return len(part.ids)
    counts = changesets.counts(part.changeset)
    return sum(counts.get(status, 0) for status in statuses)


def _decide(job: Job, actor: Actor) -> Receipt:
    options, report = dict(job.options), partial(progress.publish, job.pk)
    target: Any = Proposal.objects.filter(sql.Among("id", job.proposals)) if job.proposals else job.changeset
    if job.verb == Verb.UNDO:
        return undo(Decision.objects.get(pk=options["decision"]), actor=actor, progress=report)
    if job.verb == Verb.RELEASE:
        return answers.release(Dataset.objects.get(pk=options.pop("dataset")), actor=actor, **options)
    if job.verb == CONFIRM:
        return confirm_edits(target, actor=actor)
    return VERBS[job.verb][0](target, actor=actor, progress=report, **options)


def _prepare(job: Job, actor: Actor) -> AbstractContextManager[Write]:
    return nullcontext(lambda: {"decision": _decide(job, actor).decision})


KINDS.update(dict.fromkeys([*VERBS, Verb.UNDO, Verb.RELEASE, CONFIRM], _prepare))
