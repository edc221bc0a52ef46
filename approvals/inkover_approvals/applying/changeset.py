"""Applying the chosen proposals of one changeset, in an order in which they can all go through."""

from collections.abc import Callable
from functools import partial
from typing import Any

from inkover_approvals import actions
from inkover_approvals.acts import Act
from inkover_approvals.applying import creates, deletes, updates
from inkover_approvals.applying.context import Applying
from inkover_approvals.applying.judging import Terms
from inkover_approvals.selection import Open, Part, bind
from inkover_approvals.writing.author import writing_as
from inkover_approvals.writing.obstacles import unique_columns
from inkover_staging import sql, unapplied
from inkover_staging.models import Dataset, Status

BATCH = 5000

Attempt = Callable[[list[Any]], list[Any]]
# How to try some work, how to report it if it never goes through, and the work.
Pile = tuple[Attempt, Callable[[list[Any]], None], list[Any]]


def apply_part(act: Act, part: Part, terms: Terms) -> None:
    shares = []
    for dataset in part.datasets():
        if bound := bind(dataset):
            shares.append(Applying(act, part.changeset, bound, terms))
        else:
            _report_unregistered(act, part, dataset, terms)
    with writing_as(act.actor, act.decision, part.changeset):
        piles: list[Pile] = []
        doomed: dict[Any, deletes.Delete] = {}
        for share in shares:  # Before any write, so that each delete is judged on what the person saw.
            new, old = _whole_records(share, part)
            create = _in_batches(partial(creates.apply, share))
            piles.append((create, partial(creates.give_up, share), creates.prepare(share, new)))
            ready = _in_batches(partial(deletes.prepare, share))(old)
            doomed |= {delete.ref: delete for delete in ready}
            remove = _in_batches(partial(deletes.apply, share, others=doomed))
            piles.append((remove, partial(deletes.give_up, share), ready))
        tangled = [
            (partial(updates.apply_afresh, s), partial(updates.give_up, s), _plain_values(s, part)) for s in shares
        ]
        _work_off([*piles[::2], *tangled, *piles[1::2]])
    unapplied.tidy(part.changeset.pk, None if part.keys is None else set().union(*part.keys.values()))
    waiting = actions.among(part.changeset, part.proposals(), Status.PENDING)
    actions.send(act, [action for action in waiting if terms.token is None or action.tick <= terms.token])


def _in_batches(attempt: Attempt) -> Attempt:
    """So that memory holds the rows of only so many records."""
    return lambda work: [left for batch in sql.batched(work, BATCH) for left in attempt(batch)]


def _whole_records(share: Applying, part: Part) -> tuple[list[Open], list[Open]]:
    """The chosen creates, and the chosen deletes."""
    chosen = [
        proposal
        for records in part.open_records(share.dataset.row, values=False)
        for proposals in records.values()
        for proposal in proposals
        if share.terms.covers(proposal)
    ]
    return [p for p in chosen if p.op == "create"], [p for p in chosen if p.op == "delete"]


def _plain_values(share: Applying, part: Part) -> list[updates.Update]:
    """Apply values chunk by chunk, in constant memory. Returns those that may depend on other records."""
    unique, tangled = unique_columns(share.dataset.shape), []
    for records in part.open_records(share.dataset.row, values=True):
        ready = updates.prepare(share, records)
        if unique:
            tangled += [update for update in ready if not unique.isdisjoint(update.values)]
            ready = [update for update in ready if unique.isdisjoint(update.values)]
        tangled += updates.apply(share, ready, share.act.backlog)
    share.act.backlog.catch_up()
    return tangled


def _work_off(piles: list[Pile]) -> None:
    """Go round until nothing more goes through: one write may free a unique value or make a parent for another."""
    progress = True
    while progress:
        progress = False
        for attempt, _, work in piles:
            stuck = [one for one in work if one.trouble and one.trouble.lasting]
            if hopeful := [one for one in work if not (one.trouble and one.trouble.lasting)]:
                left = attempt(hopeful)
                progress = progress or len(left) < len(hopeful)
                work[:] = stuck + left
    for _, give_up, work in piles:
        give_up(work)


def _report_unregistered(act: Act, part: Part, dataset: Dataset, terms: Terms) -> None:
    reason = f"The dataset {dataset.name} is no longer registered."
    for values in (True, False):
        for records in part.open_records(dataset, values=values):
            chosen = [p for proposals in records.values() for p in proposals if terms.covers(p)]
            act.receipt.blocked.add([proposal.item(dataset.name, None, reason) for proposal in chosen])
