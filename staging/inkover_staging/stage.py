"""Staging: the only way in which an agent or a script changes anything."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from inkover_audit.log import Actor, EventType
from inkover_staging import access, changesets, datasets, garbage, sql, statuses
from inkover_staging.changes import ChangeParser, digest, explain, parse_about
from inkover_staging.datasets import BoundDataset
from inkover_staging.errors import ChangesetClosed, InvalidInput, LimitReached
from inkover_staging.models import OPEN, Changeset, Dataset, Op, Proposal, Role, Status
from inkover_staging.stager import Outcome, Stager

BATCH = 2000
# SQLite has one writer, so everyone waits while a changeset is decided.
SQLITE_LIMIT = 250_000

STAGED = EventType("changeset.staged", "Staged proposals")


def stage(
    changeset: Changeset,
    dataset: str | Dataset | BoundDataset,
    changes: Iterable[Mapping[str, Any]],
    *,
    actor: Actor,
    step: int | None = None,
) -> list[Outcome]:
    """Turn changes into proposals. Returns one outcome for each value, create and delete, in their order."""
    access.require(actor, changeset.organization_id, Role.EDITOR)
    bound = datasets.find(dataset, actor=actor, organization=changeset.organization)
    if isinstance(changes, Mapping | str | bytes) or not isinstance(changes, Iterable):
        raise InvalidInput("Changes come as a list, even if there is only one.")
    outcomes: list[Outcome] = []
    replaced: dict[tuple[str, str], int] = {}  # By key and field: where the batch starts that last replaced it.
    with transaction.atomic(), garbage.deferred():
        tick = _begin(changeset)
        datasets.require_current(bound)
        for batch in sql.batched(changes, BATCH):
            parse = ChangeParser(bound).parse
            stager = Stager(changeset, bound, [parse(change) for change in batch], (tick, step))
            start = len(outcomes)
            outcomes += stager.run()
            replaced |= dict.fromkeys(stager.superseded.values(), start) if start else {}
            _grow(changeset, len(stager.rows))
            stager.save()
            garbage.sweep()
        for position, outcome in enumerate(outcomes) if replaced else ():
            if outcome.status in OPEN and position < replaced.get((outcome.key, outcome.field), 0):
                outcomes[position] = outcome.replaced()
        counts = Counter([outcome.status for outcome in outcomes])
        STAGED.record(changeset, actor=actor, organization_id=changeset.organization_id, dataset=bound.name, **counts)
    return outcomes


def stage_action(
    changeset: Changeset,
    tool: str,
    arguments: Mapping[str, Any],
    *,
    undo: str | None,
    actor: Actor,
    step: int | None = None,
    **about: Any,
) -> Outcome:
    """Stage a call of a write tool. `undo` names what reverses it; without one it stays a suggestion.

    `about` takes a change's `reason`, `confidence` and `evidence`.
    """
    access.require(actor, changeset.organization_id, Role.EDITOR)
    try:
        reason, confidence, evidence = parse_about(about)
        value = json.dumps(arguments, sort_keys=True, allow_nan=False)
    except (ValidationError, TypeError, ValueError) as error:
        return Outcome("invalid", explain(error) if isinstance(error, ValidationError) else str(error), "", tool)
    key = digest(f"{tool} {value}")
    with transaction.atomic():
        tick = _begin(changeset)
        same = Proposal.objects.filter(table=None, key=key)
        if staged := same.filter(changeset=changeset).first():
            return Outcome(staged.status, "It is already staged.", key, tool)
        if rejected := same.filter(status=Status.REJECTED, changeset__organization=changeset.organization_id).first():
            return Outcome("rejected", f"A person has rejected this. {rejected.note or ''}".strip(), key, tool)
        _grow(changeset, 1)
        Proposal.objects.create(
            changeset=changeset, tick=tick, op=Op.ACTION, key=key, field=tool, value=value, seen=undo, step=step,
            reason=reason, confidence=confidence, evidence=json.loads(evidence or "null"), status=Status.PENDING,
        )  # fmt: skip
        statuses.count({(changeset.pk, 0, tool, Status.PENDING): 1})
        STAGED.record(changeset, actor=actor, organization_id=changeset.organization_id, tool=tool, pending=1)
    return Outcome("pending", "" if undo else "It has no undo, so it stays a suggestion and is never sent.", key, tool)


def _begin(changeset: Changeset) -> int:
    tick = changesets.tick(changeset.organization_id)
    changeset.refresh_from_db(fields=["closed_at", "rolled_back_at", "size", "limit"])
    if changeset.closed_at:
        state = "was rolled back" if changeset.rolled_back_at else "is closed"
        raise ChangesetClosed(f"The changeset “{changeset}” {state}, and takes no more proposals.")
    return tick


def _grow(changeset: Changeset, added: int) -> None:
    size = changeset.size + added
    if changeset.limit is not None and size > changeset.limit:
        raise LimitReached(f"This would pass the limit of {changeset.limit:,} changes, so none of it was staged.")
    if size > SQLITE_LIMIT and not sql.on_postgres():
        raise LimitReached(
            f"On SQLite a changeset holds at most {SQLITE_LIMIT:,} proposals. Split it, or use PostgreSQL."
        )
    if added:
        Changeset.objects.filter(pk=changeset.pk).update(size=size)
        changeset.size = size
