"""Approving and correcting: the only ways in which a proposal reaches live data."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from inkover_approvals.acts import Act, Progress, decide
from inkover_approvals.applying.changeset import apply_part
from inkover_approvals.applying.judging import Terms
from inkover_approvals.receipts import Receipt
from inkover_approvals.selection import Selection, Target, already_decided, check_token, require_second_person, select
from inkover_audit.log import Actor
from inkover_staging import datasets, ledger
from inkover_staging.changes import parse_typed, sorted_json
from inkover_staging.columns import Text
from inkover_staging.errors import Conflict, InvalidInput, NotAllowed
from inkover_staging.models import Changeset, Op, Proposal, Verb
from inkover_staging.tables.updating import holds_edits


def approve(
    target: Target,
    *,
    actor: Actor,
    token: int | str | None = None,
    replace_answers: bool = False,
    apply_stale: bool = False,
    progress: Progress | None = None,
) -> Receipt:
    """Apply a changeset, or some proposals. With a listing's `token`, only what that listing showed.

    `replace_answers` also takes values that a person's answer overrules. `apply_stale` writes over a value that has
    changed since it was read.
    """
    if (selection := select(target, actor=actor, verb="approve")) is None:
        return Receipt()
    terms = Terms(token=check_token(token), replace_answers=replace_answers, apply_stale=apply_stale)
    return _apply(Verb.APPROVE, selection, terms, actor, progress)


def correct(
    proposal: Proposal, value: Any, *, actor: Actor, token: int | str | None = None, apply_stale: bool = False
) -> Receipt:
    """Apply a value of the person's own in the proposal's place. For a create, pass the fields to change."""
    if not isinstance(proposal, Proposal) or (selection := select(proposal, actor=actor, verb="correct")) is None:
        raise InvalidInput("Correct one proposal at a time.")
    typed = {proposal.pk: _typed(proposal, value)}
    terms = Terms(token=check_token(token), replace_answers=True, apply_stale=apply_stale, typed=typed)
    receipt = _apply(Verb.CORRECT, selection, terms, actor, None)
    proposal.refresh_from_db()
    if receipt.skipped:
        raise Conflict(receipt.skipped[0].reason)
    return receipt


def correct_alike(proposals: Target, value: Any, *, actor: Actor, token: int | str | None = None) -> Receipt:
    """Apply one value of the person's own in place of many proposals for one field, as one decision."""
    if (selection := select(proposals, actor=actor, verb="correct")) is None:
        return Receipt()
    rows = [row for part in selection.parts for row in part.proposals().values_list("id", "op", "dataset", "field")]
    if len({row[1:] for row in rows}) != 1 or rows[0][1] != Op.UPDATE or not all(part.ids for part in selection.parts):
        raise InvalidInput("Pass proposals of values for one field of one dataset.")
    typed = dict.fromkeys((row[0] for row in rows), _typed(Proposal.objects.get(pk=rows[0][0]), value))
    return _apply(Verb.CORRECT, selection, Terms(token=check_token(token), typed=typed), actor, None)


def confirm_edits(changeset: Changeset, *, actor: Actor) -> Receipt:
    """Apply the edits that this person made to an export, as values that they typed. What is stale still waits."""
    selection = select(changeset, actor=actor, verb="confirm edits")
    if selection is None or not isinstance(changeset, Changeset) or not holds_edits(changeset):
        raise InvalidInput("Only the changeset of an edited export can be confirmed. Approve any other.")
    if changeset.actor_id != actor.pk:
        raise NotAllowed(f"Only {changeset.actor_name} can confirm these edits. Review them instead.")
    return _apply(Verb.APPROVE, selection, Terms(replace_answers=True, how=ledger.EDITED), actor, None)


def _typed(proposal: Proposal, value: Any) -> Text:
    if proposal.dataset is None or proposal.op not in (Op.UPDATE, Op.CREATE):
        raise InvalidInput("Only a value or a create can be corrected. Approve or reject this one.")
    if proposal.op == Op.CREATE and not isinstance(value, Mapping):
        raise InvalidInput("To correct a create, pass an object of field names and values.")
    values = parse_typed(
        datasets.bind(proposal.dataset), value if proposal.op == Op.CREATE else {proposal.field: value}
    )
    return sorted_json(values) if proposal.op == Op.CREATE else values[proposal.field]


def _apply(verb: Verb, selection: Selection, terms: Terms, actor: Actor, progress: Progress | None) -> Receipt:
    def work(act: Act) -> None:
        require_second_person(selection, actor)
        later = act.organization.decisions.filter(tick__gt=terms.token) if terms.token is not None else None
        unseen = set(later.values_list("pk", flat=True)) if later is not None and terms.apply_stale else ()
        act.receipt.skipped.add([item for part in selection.parts for item in already_decided(part)])
        for part in selection.parts:
            apply_part(act, part, replace(terms, ids=part.ids, unseen=unseen))

    return decide(
        verb, work, actor=actor, organization=selection.organization, covers=selection.changesets, progress=progress
    )
