"""Outside actions. They cannot join a transaction, so deciding one only puts it, or its undo, in the outbox."""

from celery import current_app
from django.db import transaction
from django.db.models import QuerySet

from inkover_approvals.acts import Act
from inkover_approvals.receipts import Item
from inkover_staging import statuses
from inkover_staging.models import Changeset, Delivery, Op, Proposal, Status

SUGGESTION = "It has no undo, so it stays a suggestion and is never sent."


def among(changeset: Changeset, proposals: QuerySet[Proposal], status: str) -> list[Proposal]:
    if not changeset.tallies.filter(dataset_number=0, status=status, count__gt=0).exists():
        return []
    return list(proposals.filter(table=None, op=Op.ACTION, status=status).order_by("pk"))


def line(action: Proposal, reason: str) -> Item:
    return Item(action.pk, "", action.key, action.field, None, action.value, Op.ACTION.value, reason)


def send(act: Act, actions: list[Proposal]) -> None:
    ready = [action for action in actions if action.seen]
    Delivery.objects.bulk_create(Delivery(proposal=action, decision=act.decision) for action in ready)
    act.receipt.actions.add([line(action, "It is sent once this decision is saved.") for action in ready])
    act.receipt.blocked.add([line(action, SUGGESTION) for action in actions if not action.seen])
    _settle(act, ready, Status.APPROVED)


def take_back(act: Act, actions: list[Proposal]) -> None:
    lines = []
    for action in reversed(actions):
        sent = action.deliveries.filter(undoes=None).latest("pk")
        untried = Delivery.objects.filter(pk=sent.pk, state=Delivery.State.WAITING, attempts=0)
        if untried.update(state=Delivery.State.CANCELLED):
            lines.append(line(action, "It had not been sent, and now never will be."))
        else:
            Delivery.objects.create(proposal=action, decision=act.decision, undoes=sent)
            lines.append(line(action, f"Its undo, {action.seen}, is sent once this rollback is saved."))
    act.receipt.actions.add(lines)
    _settle(act, actions, Status.ROLLED_BACK)


def _settle(act: Act, actions: list[Proposal], status: str) -> None:
    if statuses.move([action.pk for action in actions], status, decision=act.decision):
        act.happened = True
        # If the broker is down, the next tick finds the outbox.
        transaction.on_commit(lambda: current_app.send_task("inkover.deliver", ignore_result=True), robust=True)
