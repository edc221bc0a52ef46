"""A person's own word on a cell: giving it outside a review, and releasing it."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from django.core.exceptions import ValidationError

from inkover_approvals import edits
from inkover_approvals.acts import Act, decide
from inkover_approvals.applying.updates import write_derived
from inkover_approvals.cells import Draft
from inkover_approvals.receipts import Receipt
from inkover_approvals.rivals import Rivals
from inkover_approvals.writing import obstacles, writer
from inkover_approvals.writing.steps import Step
from inkover_audit.log import Actor
from inkover_staging import datasets, ledger, sql
from inkover_staging.changes import parse_typed
from inkover_staging.datasets import BoundDataset
from inkover_staging.errors import Conflict, InvalidInput, NotFound
from inkover_staging.models import Dataset, LedgerEntry, Organization, Role, Verb
from inkover_staging.shapes import Row

Named = str | Dataset | BoundDataset


def edit(
    dataset: Named,
    key: Any,
    values: Mapping[str, Any],
    *,
    actor: Actor,
    organization: Organization | str | None = None,
    seen: Row | None = None,
) -> Receipt:
    """Write a person's own values to a record. They are answers. `seen` has, in text form, what they were shown."""
    bound = datasets.find(dataset, actor=actor, organization=organization, role=Role.REVIEWER)
    shape, [key], typed = bound.shape, _keys(bound, [key]), parse_typed(bound, values)

    def work(act: Act) -> None:
        datasets.require_current(bound)
        row = shape.read(bound.owned([key]), typed, within=shape.locked()).get(key)
        if row is None:
            raise NotFound(f"{bound.name} has no record with the key {key!r}.")
        if changed := [name for name in typed if seen and seen.get(name, row[name]) != row[name]]:
            raise Conflict(f"{changed[0]} has changed since you opened it, so nothing was saved.")
        step = Step("update", shape, key, {name: text for name, text in typed.items() if text != row[name]})
        steps = [step] if step.values else []
        if troubles := obstacles.survey(steps, act.organization, lock=True).troubles or writer.write(steps, {}):
            raise InvalidInput(troubles[step].reason)
        draft, written = Draft(act.ledger.heads(shape, [key]).get(key, ledger.NO_HEAD)), step.after or typed
        for name in typed:
            draft.write(name, row[name], written[name], ledger.EDITED)
        write_derived(draft, step.before or {}, step.after or {}, typed)
        act.ledger.add(shape, key, draft)
        edits.turn_stale(bound.row.table_id, key, {name: written[name] for name in step.values}, act.decision)
        Rivals(act, bound.row.table_id).resettle([key])
        act.receipt.applied.add([(0, bound.name, key, name, row[name], written[name]) for name in typed])
        act.happened = bool(typed)

    return decide(Verb.EDIT, work, actor=actor, organization=bound.organization)


def release(
    dataset: Named,
    *,
    actor: Actor,
    keys: Iterable[Any] | None = None,
    fields: Iterable[str] | None = None,
    organization: Organization | str | None = None,
) -> Receipt:
    """Let runs change these cells again: all that have an answer, or those of some records and fields.

    The values stay. Proposals that the answers had overruled return to the queue.
    """
    bound = datasets.find(dataset, actor=actor, organization=organization, role=Role.REVIEWER)
    shape, names = bound.shape, set(bound.columns if fields is None else fields)
    if unknown := names - bound.columns.keys():
        raise InvalidInput(f"{bound.name} has no field {min(unknown)!r}.")
    chosen = None if keys is None else _keys(bound, keys)

    def work(act: Act) -> None:
        for batch in sql.batched(_followed(bound) if chosen is None else chosen, 2000):
            rows = shape.read(bound.owned(batch), names & shape.columns.keys(), within=shape.locked())
            for key, head in act.ledger.heads(shape, rows).items():
                draft = Draft(head)
                for name, live in rows[key].items():
                    if ledger.is_answer(mark := head[1].get(name), live) and mark:
                        draft.release(name, live, mark[2])
                act.receipt.released += len(draft.writes)
                act.ledger.add(shape, key, draft)
            Rivals(act, bound.row.table_id).resettle(rows)
            act.backlog.catch_up()
        act.happened = bool(act.receipt.released)

    return decide(Verb.RELEASE, work, actor=actor, organization=bound.organization)


def _keys(dataset: BoundDataset, keys: Iterable[Any]) -> list[str]:
    try:
        return list(dict.fromkeys(map(dataset.shape.parse_key, keys)))
    except ValidationError as error:
        raise NotFound(f"{dataset.name} has no such record. {' '.join(error.messages)}") from None


def _followed(dataset: BoundDataset) -> Iterator[str]:
    first = LedgerEntry.objects.filter(table=dataset.row.table_id, number=1)
    return first.values_list("key", flat=True).iterator(2000)
