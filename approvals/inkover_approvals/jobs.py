"""Deciding from a page or over REST: at once if it is small, else in a worker, and in one transaction either way."""

import logging
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any

from celery import shared_task
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from inkover_approvals import progress
from inkover_approvals.approve import approve
from inkover_approvals.models import Job
from inkover_approvals.receipts import Receipt
from inkover_approvals.reject import reject
from inkover_approvals.rollback import redo, rollback
from inkover_approvals.selection import Part, Target, check_token, require_second_person, select
from inkover_approvals.undo import check_undoable, undo
from inkover_audit.log import Actor, attribution
from inkover_staging import changesets, sql
from inkover_staging.errors import InkoverError
from inkover_staging.models import Decision, Proposal, Verb

logger = logging.getLogger(__name__)

AT_ONCE = 2000
RESEND_AFTER = timedelta(seconds=30)
MAX_ATTEMPTS = 3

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
    return _queue(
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
    return _queue(actor, **about, verb=Verb.UNDO, options={"decision": decision.pk}, total=total)


def _queue(actor: Actor, **about: Any) -> Job:
    job = Job.objects.create(**about, sent_at=timezone.now(), **attribution(actor))
    _send(job.pk)
    return job


def _size(part: Part, statuses: tuple[str, ...]) -> int:
    if part.ids is not None:
        return len(part.ids)
    counts = changesets.counts(part.changeset)
    return sum(counts.get(status, 0) for status in statuses)


def _send(job_id: int) -> None:
    transaction.on_commit(lambda: work.delay(job_id), robust=True)  # If the broker is down, `resend_lost` takes over.


def done_so_far(job: Job) -> int | None:
    """How many of its `total` values are done, or None while it waits for a worker."""
    return progress.read(job.pk) if job.state == Job.State.QUEUED else job.total


@shared_task(name="inkover.decide", ignore_result=True)
def work(job_id: int) -> None:
    """The job's row lock is its lease. A killed worker leaves it queued, with nothing written."""
    queued = Job.objects.filter(pk=job_id, state=Job.State.QUEUED)
    with transaction.atomic():
        if not queued.select_for_update(skip_locked=True).exists():
            return
        queued.update(attempts=F("attempts") + 1)
    try:
        with transaction.atomic():
            if job := queued.select_for_update(skip_locked=True).first():
                queued.update(state=Job.State.DONE, decision=_perform(job).decision)
    except InkoverError as error:
        queued.update(state=Job.State.FAILED, error=str(error))
    except Exception:
        logger.exception("Job %s did not finish. It will be tried again.", job_id)
    finally:
        progress.clear(job_id)


def _perform(job: Job) -> Receipt:
    progress.publish(job.pk, 0)
    target: Any = Proposal.objects.filter(sql.Among("id", job.proposals)) if job.proposals else job.changeset
    actor = Job.actor.field.related_model._default_manager.filter(pk=job.actor_id).first()  # type: ignore[union-attr]
    given: Any = {"actor": actor, "progress": partial(progress.publish, job.pk)}
    if job.verb == Verb.UNDO:
        return undo(Decision.objects.get(pk=job.options["decision"]), **given)
    return VERBS[job.verb][0](target, **given, **job.options)


def resend_lost(**kwargs: Any) -> None:
    """Send again the jobs that no worker holds: a broker may lose a message, and a worker may be killed."""
    lost = Job.objects.filter(state=Job.State.QUEUED, sent_at__lt=timezone.now() - RESEND_AFTER)
    if not lost.exists():
        return
    with transaction.atomic():
        for job in lost.select_for_update(skip_locked=True).only("attempts"):
            if job.attempts >= MAX_ATTEMPTS:
                error = f"A worker started it {job.attempts} times and never finished. Nothing was changed."
                Job.objects.filter(pk=job.pk).update(state=Job.State.FAILED, error=error)
            else:
                Job.objects.filter(pk=job.pk).update(sent_at=timezone.now())
                _send(job.pk)
