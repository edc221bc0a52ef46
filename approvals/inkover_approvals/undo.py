"""Taking back a review decision, so that its proposals are in the queue again."""

from inkover_approvals import actions, rivals
from inkover_approvals.acts import Act, Progress, decide
from inkover_approvals.receipts import Receipt
from inkover_approvals.rollback import shift
from inkover_approvals.undoing.plans import Order
from inkover_approvals.writing.author import writing_as
from inkover_audit.log import Actor
from inkover_staging import access, sql, statuses
from inkover_staging.errors import InvalidInput, NotAllowed
from inkover_staging.models import Changeset, Decision, Proposal, Role, Status, Verb


def undo(decision: Decision, *, actor: Actor, progress: Progress | None = None) -> Receipt:
    """Undo one's own approval, correction or rejection. What it wrote is rolled back, under the usual rules."""
    check_undoable(decision, actor)
    covers = Changeset.objects.filter(sql.Among("id", decision.covers)).order_by("pk")

    def work(act: Act) -> None:
        for changeset in covers.all():
            with writing_as(actor, act.decision, changeset):
                _undo_in(act, changeset, decision)
        act.happened = act.happened or bool(act.receipt.reopened)

    return decide(
        Verb.UNDO, work, actor=actor, organization=decision.organization, covers=list(covers), progress=progress
    )


def check_undoable(decision: Decision, actor: Actor) -> None:
    access.require(actor, decision.organization_id, Role.REVIEWER)
    if decision.verb not in (Verb.APPROVE, Verb.CORRECT, Verb.REJECT):
        raise InvalidInput("Only an approval, a correction or a rejection can be undone.")
    if decision.actor_id != actor.pk:
        raise NotAllowed(f"Only {decision.actor_name} can undo that decision. Roll its values back instead.")


def _undo_in(act: Act, changeset: Changeset, decision: Decision) -> None:
    decided = changeset.proposals.filter(decision=decision)
    if rejected := list(decided.filter(status=Status.REJECTED).values_list("id", flat=True)):
        act.receipt.reopened += rivals.requeue(act, Proposal.objects.filter(sql.Among("id", rejected)))
        act.receipt.reopened += rivals.reopen(act, rejected)
    applied = decided.filter(status__in=[Status.APPROVED, Status.CORRECTED], table__isnull=False)
    if ids := set(applied.values_list("id", flat=True)):
        shift(act, Order(changeset.pk, only=ids, undoing=decision.pk))
    if sent := actions.among(changeset, decided, Status.APPROVED):
        actions.take_back(act, sent)
        act.receipt.reopened += statuses.move([action.pk for action in sent], Status.PENDING, decision=None)
    if changeset.rolled_back_at:  # Nothing of a changeset that was rolled back waits for a decision.
        statuses.move_all(changeset.proposals.filter(status=Status.PENDING), Status.WITHDRAWN, decision=act.decision)
