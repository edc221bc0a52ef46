"""From what a page sends to the verb that it means, and from the receipt back to words."""

import json
from collections import defaultdict
from typing import Any

from django.db import transaction
from django.http import QueryDict

from inkover_approvals import answers, jobs
from inkover_approvals.approve import correct, correct_alike
from inkover_approvals.desk import groups
from inkover_approvals.desk.editors import Editor
from inkover_approvals.desk.scope import Scope
from inkover_approvals.desk.sources import fields_of
from inkover_approvals.models import Job
from inkover_approvals.receipts import Receipt
from inkover_audit.log import Actor
from inkover_staging import sql
from inkover_staging.errors import Conflict, InvalidInput, NotFound
from inkover_staging.models import Changeset, Op, Proposal, Status, Verb
from inkover_staging.words import counted

GROWN = "More proposals match now than you were shown, so nothing was decided. Look again."


def number(text: Any) -> int:
    if not (isinstance(text, str) and text.isascii() and text.isdigit() and len(text) < 19):
        raise InvalidInput("The page sent something that is not a number. Reload it.")
    return int(text)


def decide(scope: Scope, sent: QueryDict, actor: Actor) -> Receipt | Job:
    verb, knowingly = sent.get("verb"), bool(sent.get("knowingly"))
    if verb == Verb.CORRECT:
        proposal = scope.find(number(sent.get("proposal")))
        editor = editor_for(scope, proposal, sent)
        value = editor.altered() if proposal.op == Op.CREATE else editor.typed()[proposal.field]
        if "group" in sent:
            return correct_alike(_chosen(scope, sent), value, actor=actor, token=scope.token)
        return correct(proposal, value, actor=actor, token=scope.token, apply_stale=knowingly)
    target = _everything(scope, number(sent["all"])) if "all" in sent else _chosen(scope, sent)
    if verb == Verb.APPROVE:
        options = {"apply_stale": knowingly, "replace_answers": knowingly}
        return jobs.submit(Verb.APPROVE, target, actor=actor, token=scope.token, **options)
    if verb == Verb.REJECT:
        return jobs.submit(Verb.REJECT, target, actor=actor, token=scope.token, reason=sent.get("reason", ""))
    if verb == Verb.RELEASE and scope.status == Status.OVERRULED:
        return _release(scope, target, actor)
    raise InvalidInput("Choose to approve, correct or reject.")


def editor_for(scope: Scope, proposal: Proposal, sent: QueryDict | None = None) -> Editor:
    if (dataset := scope.datasets.get(proposal.dataset_id or 0)) is None or proposal.op == Op.DELETE:
        raise InvalidInput("Only a value or a create can be corrected. Approve or reject this one.")
    if proposal.op != Op.CREATE:
        return Editor(dataset, {proposal.field: proposal.value}, sent)
    texts = json.loads(proposal.value or "{}")
    lacking = [name for name in fields_of(proposal) if name not in texts]  # Looked for, and not found.
    return Editor(dataset, texts | dict.fromkeys(lacking), sent, optional=lacking)


def _everything(scope: Scope, shown: int) -> Any:
    """A proposal that was reopened keeps its tick, so the token alone would not leave it out."""
    if not scope.is_open:
        raise InvalidInput("These have been decided already.")
    proposals = scope.proposals()
    if scope.count() > shown and proposals.count() > shown:
        raise Conflict(GROWN)
    ids = {bucket.changeset for bucket in scope.buckets}
    queued = [b for b in scope.everything if b.changeset in ids and b.status != Status.OVERRULED]
    if len(ids) == 1 and scope.status == Status.PENDING and not scope.narrowed and queued == scope.buckets:
        return Changeset.objects.get(pk=ids.pop())  # The same proposals, with no list of ids to carry.
    return proposals


def _chosen(scope: Scope, sent: QueryDict) -> Any:
    ids = {number(pk) for listed in sent.getlist("proposals") for pk in listed.split()}
    mine = Proposal.objects.filter(changeset__organization=scope.organization)
    if mine.filter(sql.Among("id", ids)).count() != len(ids):
        raise NotFound("There is no such proposal.")
    for group in sent.getlist("group"):
        first, _, shown = group.partition(":")
        found = dict(groups.members(scope, scope.find(number(first))).values_list("id", "key"))
        if len(set(found.values())) > number(shown):
            raise Conflict(GROWN)
        ids.update(found or [int(first)])  # If it is gone, the receipt says who decided it.
    if scope.filters.get("view") == "groups" and scope.status == Status.PENDING:
        groups.foresee(scope, ids)
    return Proposal.objects.filter(sql.Among("id", ids))


def _release(scope: Scope, proposals: Any, actor: Actor) -> Receipt:
    cells = defaultdict(set)
    overruled = proposals.filter(op=Op.UPDATE, status=Status.OVERRULED)
    for dataset, name, key in overruled.values_list("dataset", "field", "key"):
        cells[dataset, name].add(key)
    receipt = Receipt()
    with transaction.atomic():
        for (pk, name), keys in cells.items():
            if dataset := scope.datasets[pk]:
                receipt.released += answers.release(dataset, actor=actor, keys=keys, fields=[name]).released
    return receipt


def in_words(receipt: Receipt) -> str:
    verb, lines = receipt.decision.verb if receipt.decision else None, []
    if verb == Verb.UNDO:
        lines.append("Undone.")
    elif taken := len(receipt.applied) + len(receipt.actions):
        lines.append(f"{'Corrected' if verb == Verb.CORRECT else 'Approved'} {counted(taken, 'proposal')}.")
    if receipt.rejected:
        lines.append(f"Rejected {counted(receipt.rejected, 'proposal')}.")
    if receipt.released:
        lines.append(f"Released {counted(receipt.released, 'answer')}.")
    for name, what in TROUBLES.items():
        if items := getattr(receipt, name):
            lines.append(f"{len(items):,} {what}: {items[0].reason}")
    if receipt.remaining:
        lines.append(f"Still open on the same records: {counted(len(receipt.remaining), 'proposal')}.")
    return " ".join(lines) or "Nothing was left to decide: someone has done so already."


TROUBLES = {
    "skipped": "skipped",
    "stale": "stale, and not applied",
    "overruled": "overruled",
    "blocked": "blocked",
    "waiting": "waiting",
    "kept": "kept",
}


def troubled(receipt: Receipt) -> bool:
    return not receipt.counts() or any(getattr(receipt, name) for name in TROUBLES)
