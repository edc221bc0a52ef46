"""Carrying proposals over a rename or retype. A proposal never changes, so a copy in today's terms supersedes it."""

from collections import Counter
from copy import copy

import orjson
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet

from inkover_staging import alterations, sql, statuses, unapplied
from inkover_staging.alterations import Since
from inkover_staging.changes import explain, sorted_json
from inkover_staging.models import UNAPPLIED, Op, Proposal, Status


def carry_over(table_id: int, proposals: QuerySet[Proposal]) -> dict[Proposal, str]:
    """Returns those whose value today's type cannot hold, each with why. The caller holds the organization's clock."""
    if not (altered := alterations.of(table_id)):
        return {}
    touched = Q(op=Op.CREATE) | Q(field__in={one.name for one in altered})
    earlier = proposals.filter(touched, table=table_id, pk__lte=altered[-1].proposal).order_by("pk")
    misfits = {}
    for ids in sql.batched(list(earlier.values_list("pk", flat=True)), 2000):
        copies = {}
        for proposal in Proposal.objects.filter(sql.Among("id", ids)).order_by("pk"):
            try:
                if new := _restate(proposal, altered.since_proposal(proposal.pk)):
                    copies[proposal.pk] = new
            except ValidationError as error:
                misfits[proposal] = explain(error)
        _replace(copies)
    return misfits


def withdraw_misfits(table_id: int, proposals: QuerySet[Proposal]) -> None:
    """For proposals that come back into the queue: carry them over, and withdraw what cannot be."""
    misfits = carry_over(table_id, proposals)
    statuses.move([proposal.pk for proposal in misfits], Status.WITHDRAWN)
    notes = [(f"The type of {p.field or 'a column'} has changed. {why}", p.pk) for p, why in misfits.items()]
    statuses.annotate(["note"], notes)


def _restate(old: Proposal, since: Since) -> Proposal | None:
    new = copy(old)
    if old.op == Op.CREATE:
        new.value = old.value and sorted_json(since.row(orjson.loads(old.value), strict=True))
    else:
        new.field, new.value = since.cell(old.field, old.value, strict=True)
        new.seen = since.cell(old.field, old.seen)[1]
        new.found = since.cell(old.field, old.found)[1] if old.status == Status.STALE else None
    same = (new.field, new.value, new.seen, new.found) == (old.field, old.value, old.seen, old.found)
    new.pk = None
    return None if same else new


def _replace(copies: dict[int, Proposal]) -> None:
    note = "Its column was renamed or retyped, and a copy took its place."
    statuses.move(list(copies), Status.SUPERSEDED, decision=None, decided_by=None, note=note)
    Proposal.objects.bulk_create(copies.values())
    unapplied.enter_all(Proposal.objects.filter(sql.Among("id", [p.pk for p in copies.values()]), status__in=UNAPPLIED))
    statuses.count(Counter((p.changeset_id, p.dataset_id or 0, p.field, p.status) for p in copies.values()))
    beaten = Proposal.objects.filter(sql.Among("decided_by", copies), decided_by__isnull=False)
    links = [(copies[by].pk, pk) for pk, by in beaten.values_list("pk", "decided_by") if by]
    statuses.annotate(["decided_by_id"], links)
