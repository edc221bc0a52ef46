"""Rolling back, its preview, and redo."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from inkover_approvals import actions, rivals
from inkover_approvals.acts import Act, Progress, decide
from inkover_approvals.receipts import Item, Receipt
from inkover_approvals.selection import Part, Target, select
from inkover_approvals.undoing.downstream import Downstream
from inkover_approvals.undoing.engine import carry_out
from inkover_approvals.undoing.keeping import Keeper
from inkover_approvals.undoing.plans import Order, Reconsider
from inkover_approvals.undoing.reporting import Reporter
from inkover_audit.log import Actor
from inkover_staging import changesets, garbage, origins, sql, statuses
from inkover_staging.errors import Conflict, InvalidInput
from inkover_staging.models import OPEN, Changeset, Proposal, Role, Status, Verb

Ticks = Iterable[Item | Proposal | int]
Work = Callable[[Act, Order], None]


class PreviewOutdated(Conflict):
    """Something changed after the preview, so nothing was done. `preview` is how things stand now."""

    code = "preview_outdated"

    def __init__(self, token: str, preview: Receipt) -> None:
        super().__init__(
            f"The data has changed since the preview, so nothing was done. It showed {_in_words(token)}; "
            f"now there would be {_in_words(preview.token)}. Look at the new preview."
        )
        self.preview = preview


def _in_words(token: str) -> str:
    restored, kept, blocked = (part if part.isdigit() else "?" for part in f"{token}--".split("-")[:3])
    return f"{restored} restored, {kept} kept and {blocked} blocked"


def rollback(
    target: Target,
    *,
    actor: Actor,
    restore: Ticks = (),
    token: str | None = None,
    progress: Progress | None = None,
    pause_schedule: bool = False,
) -> Receipt:
    """Roll back a changeset, or some of its proposals. Later work by anyone else is kept, unless it is in `restore`.

    With a preview's `token`, it does exactly what that preview showed, or raises `PreviewOutdated`.
    With `pause_schedule`, the schedule that started the run does not start another.
    """
    part, order = _order(target, actor, restore, redo=False)

    def work(act: Act, order: Order) -> None:
        if part.ids is None:
            _close(act, part.changeset)
        act.receipt.withdrawn = statuses.move_all(_open(part), Status.WITHDRAWN, decision=act.decision)
        act.happened = act.happened or bool(act.receipt.withdrawn)
        shift(act, order)
        actions.take_back(act, actions.among(part.changeset, part.proposals(), Status.APPROVED))

    with transaction.atomic() if pause_schedule else nullcontext():
        receipt = _decide(work, part, order, token, actor, progress)
        if pause_schedule:  # Also if it was rolled back already.
            origins.pause_schedule(part.changeset, actor)
    return receipt


def redo(
    target: Target, *, actor: Actor, restore: Ticks = (), token: str | None = None, progress: Progress | None = None
) -> Receipt:
    """Reverse a rollback, under the same rules. The changeset stays closed."""
    part, order = _order(target, actor, restore, redo=True)

    def work(act: Act, order: Order) -> None:
        if part.ids is None:
            rolled_back = Changeset.objects.filter(pk=part.changeset.pk, rolled_back_at__isnull=False)
            act.happened = bool(rolled_back.update(rolled_back_at=None))
        shift(act, order)
        act.receipt.reopened = rivals.requeue(act, part.proposals().filter(status=Status.WITHDRAWN))
        act.happened = act.happened or bool(act.receipt.reopened)
        actions.send(act, actions.among(part.changeset, part.proposals(), Status.ROLLED_BACK))

    return _decide(work, part, order, token, actor, progress)


def preview_rollback(target: Target, *, actor: Actor, restore: Ticks = ()) -> Receipt:
    """The receipt that `rollback` would give now, with the later runs that read what it undoes. It writes nothing."""
    return _preview(*_order(target, actor, restore, redo=False, role=Role.VIEWER), lock=False)


def preview_redo(target: Target, *, actor: Actor, restore: Ticks = ()) -> Receipt:
    return _preview(*_order(target, actor, restore, redo=True, role=Role.VIEWER), lock=False)


def shift(act: Act, order: Order) -> None:
    reporter, keeper = Reporter(act.receipt, order, act.organization), Keeper(act, order)
    for settled in carry_out(order, act.organization, write=True, lock=True, later=act.backlog):
        keeper.keep(settled)
        act.backlog.append(partial(reporter.report, settled))
        del settled  # So that freeing it, too, happens while the database is busy.
    act.backlog.catch_up()


@garbage.deferred()
def _preview(part: Part, order: Order, *, lock: bool) -> Receipt:
    receipt, changeset = Receipt(), part.changeset
    reporter = Reporter(receipt, order, changeset.organization)
    downstream = None if order.redo or lock else Downstream(changeset)
    for settled in carry_out(order, changeset.organization, write=False, lock=lock, later=sql.Backlog()):
        reporter.report(settled)
        if downstream:
            downstream.add(settled)
        garbage.sweep()
    receipt.readers = downstream.readers() if downstream else []
    status, fate = (Status.ROLLED_BACK, "It is sent again.") if order.redo else (Status.APPROVED, "Its undo is sent.")
    receipt.actions.add([actions.line(action, fate) for action in actions.among(changeset, part.proposals(), status)])
    counts = changesets.counts(changeset)
    if order.redo:
        receipt.reopened = (
            part.proposals().filter(status=Status.WITHDRAWN).count() if part.ids else counts.get("withdrawn", 0)
        )
    else:
        receipt.withdrawn = _open(part).count() if part.ids else sum(counts.get(status, 0) for status in OPEN)
    return receipt


def _close(act: Act, changeset: Changeset) -> None:
    changesets.close(changeset.pk)
    standing = Changeset.objects.filter(pk=changeset.pk, rolled_back_at=None)
    act.happened = bool(standing.update(rolled_back_at=timezone.now()))


def _open(part: Part) -> QuerySet[Proposal]:
    anything = part.changeset.tallies.filter(status__in=OPEN, count__gt=0).exists()
    return part.proposals().filter(status__in=OPEN) if anything else Proposal.objects.none()


def _order(
    target: Target, actor: Actor, restore: Ticks, *, redo: bool, role: Role = Role.REVIEWER
) -> tuple[Part, Order]:
    selection = select(target, actor=actor, verb="redo" if redo else "roll back", role=role)
    if selection is None or len(selection.parts) != 1:
        raise InvalidInput("Pass one changeset, or proposals of one changeset.")
    [part] = selection.parts
    return part, Order(part.changeset.pk, redo, part.ids, {_proposal_id(tick) for tick in restore})


def _proposal_id(tick: Any) -> int:
    number = tick.proposal if isinstance(tick, Item) else tick.pk if isinstance(tick, Proposal) else tick
    if type(number) is not int:
        raise InvalidInput("restore takes items of a receipt, proposals, or their ids.")
    return number


def _decide(
    work: Work, part: Part, order: Order, token: str | None, actor: Actor, progress: Progress | None
) -> Receipt:
    """A refusal must have fired no signal. So where the host's code runs, the token is compared before any write."""

    def compare_after(act: Act) -> None:
        work(act, replace(order, tentative=True))
        if act.receipt.token != token:
            raise Reconsider

    def compare_before(act: Act) -> None:
        if token is not None and (now := _preview(part, order, lock=True)).token != token:
            raise PreviewOutdated(str(token), now)
        work(act, order)

    changeset, verb = part.changeset, Verb.REDO if order.redo else Verb.ROLL_BACK
    attempt = partial(
        decide, verb, actor=actor, organization=changeset.organization, covers=[changeset], progress=progress
    )
    try:
        receipt = attempt(compare_before if token is None else compare_after)
    except Reconsider:
        receipt = attempt(compare_before)
    changeset.refresh_from_db(fields=["closed_at", "rolled_back_at"])
    return receipt
