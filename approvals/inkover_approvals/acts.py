"""The transaction around every decision: it checks the actor, takes its turn, and keeps the receipt and the log."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count

from django.db import DatabaseError, IntegrityError, transaction

from inkover_approvals.entries import Appender
from inkover_approvals.receipts import Receipt
from inkover_approvals.writing.author import is_contention, writing_as
from inkover_audit.log import Actor, EventType, attribution
from inkover_staging import access, changesets, fence, garbage, sql
from inkover_staging.errors import Conflict
from inkover_staging.models import Changeset, Decision, Organization, Role, Verb

PATIENCE_SECONDS = 60

EVENTS = {
    Verb.APPROVE: EventType("proposals.approved", "Approved"),
    Verb.CORRECT: EventType("proposals.corrected", "Corrected"),
    Verb.REJECT: EventType("proposals.rejected", "Rejected"),
    Verb.EDIT: EventType("record.edited", "Edited a record"),
    Verb.RELEASE: EventType("answers.released", "Released answers"),
    Verb.ROLL_BACK: EventType("changeset.rolled_back", "Rolled back"),
    Verb.REDO: EventType("changeset.redone", "Redid"),
    Verb.UNDO: EventType("decision.undone", "Undid a decision"),
    Verb.ERASE: EventType("record.erased", "Erased a record's history"),
}

Progress = Callable[[int], None]


@dataclass
class Act:
    """One decision while it is being made."""

    organization: Organization
    decision: Decision
    actor: Actor
    progress: Progress | None
    receipt: Receipt = field(default_factory=Receipt)
    done: int = 0
    # Set by work that leaves a trace. A decision without any is not kept.
    happened: bool = False
    backlog: sql.Backlog = field(default_factory=sql.Backlog)

    def __post_init__(self) -> None:
        self.ledger = Appender(self.decision.pk, self.backlog)

    def advance(self, values: int) -> None:
        garbage.sweep()
        self.done += values
        if self.progress:
            self.progress(self.done)


def decide(
    verb: Verb,
    work: Callable[[Act], None],
    *,
    actor: Actor,
    organization: Organization,
    covers: Sequence[Changeset] = (),
    reason: str | None = None,
    role: Role = Role.REVIEWER,
    progress: Progress | None = None,
) -> Receipt:
    fence.refuse_inside_run(verb.label.lower())
    access.require(actor, organization.pk, role)
    deadline = time.monotonic() + PATIENCE_SECONDS
    for attempt in count():
        try:
            with transaction.atomic():
                tick = changesets.tick(organization.pk)
                decision = Decision.objects.create(
                    organization=organization,
                    changeset=covers[0] if len(covers) == 1 else None,
                    covers=[changeset.pk for changeset in covers],
                    verb=verb,
                    tick=tick,
                    reason=reason,
                    **attribution(actor),
                )
                act = Act(organization, decision, actor, progress)
                _perform(act, work, wait_ms=min(50 << attempt, 800))
            break
        except IntegrityError as error:  # A deferred constraint, at commit.
            cause = str(error).partition("\n")[0]
            raise Conflict(f"The database refused this decision as a whole, so none of it was made: {cause}") from error
        except DatabaseError as error:
            if not is_contention(error):
                raise
            if time.monotonic() > deadline:
                raise Conflict("Another transaction is holding these records. Nothing was done; try again.") from error
            time.sleep(min(0.02 * 2**attempt, 1))
    return act.receipt


def _perform(act: Act, work: Callable[[Act], None], wait_ms: int) -> None:
    # Waiting less than PostgreSQL's deadlock_timeout for a record means that we give way, and never the host's own
    # transaction. JIT compiling costs more than any of these statements.
    previous = _configure(f"{wait_ms}ms", "off")
    with writing_as(act.actor, act.decision), garbage.deferred():
        work(act)
        act.backlog.catch_up()
    _configure(*previous)
    if not act.happened:
        transaction.set_rollback(True)
        return
    act.receipt.store(act.decision)
    EVENTS[Verb(act.decision.verb)].record(
        act.decision.changeset or act.decision,
        actor=act.actor,
        organization_id=act.organization.pk,
        decision=act.decision.pk,
        **({"reason": act.decision.reason} if act.decision.reason else {}),
        **act.receipt.counts(),
    )


def _configure(lock_timeout: str, jit: str) -> tuple[str, str]:
    """Set these for the rest of the transaction, and return what they were."""
    if not sql.on_postgres():
        return lock_timeout, jit
    return sql.fetch(
        "SELECT current_setting('lock_timeout'), current_setting('jit'), "
        "set_config('lock_timeout', %s, true), set_config('jit', %s, true)",
        [lock_timeout, jit],
    )[0][:2]
