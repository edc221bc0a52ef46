"""Carrying out steps. It picks the way to write for each model, and reports what was refused."""

from collections.abc import Mapping, Sequence
from functools import partial

from django.db import transaction
from django.db.models import Model

from inkover_approvals.writing import bulk, ordering, paths, removing, saving
from inkover_approvals.writing.attempts import attempt_all, attempt_each
from inkover_approvals.writing.obstacles import by_shape
from inkover_approvals.writing.steps import Step, Troubles
from inkover_staging import sql
from inkover_staging.shapes import Shape

BATCH = 5000


def write(steps: Sequence[Step], after: Mapping[Step, Sequence[Step]], later: sql.Backlog | None = None) -> Troubles:
    """Take every step that can be taken. `after` says which steps each one has to wait for.

    The history rows of set-based updates go to `later`, if the caller leaves these records alone until it is made up.
    """
    troubles: Troubles = {}
    while True:
        remaining = [step for step in steps if step not in troubles] if troubles else steps
        waves, aside = ordering.in_waves(remaining, after)
        if not aside:
            return troubles | _write_waves(waves, [], later)
        with transaction.atomic():
            refused = _write_waves(waves, aside, None)
            if refused.keys().isdisjoint(aside):
                return troubles | refused
            transaction.set_rollback(True)  # A record would be left with its stand-in value.
        troubles |= refused


def _write_waves(waves: list[list[Step]], aside: list[Step], later: sql.Backlog | None) -> Troubles:
    troubles: Troubles = {}
    loaded: dict[Step, Model] = {}
    for shape, steps in by_shape(aside).items():
        if not paths.is_plain(shape):
            loaded |= _load(shape, [step for step in steps if step.op == "update"])
        attempt_all(partial(ordering.stand_aside, shape), steps)  # If it cannot, the step that waits for it says so.
    for shape, steps in _batches(waves):
        for batch in sql.batched(steps, BATCH):
            troubles |= _write_batch(shape, batch, loaded, later, in_order=len(waves) > 1)
    restored = [step for wave in waves for step in wave if step.op == "restore" and step not in troubles]
    watched = {shape: steps for shape, steps in by_shape(restored).items() if not paths.is_plain(shape)}
    for shape, steps in watched.items():
        saving.announce_restored(shape, steps)
    for shape, steps in by_shape(restored).items() if watched else ():
        _read_back(shape, steps)
    return troubles


def _batches(waves: list[list[Step]]) -> list[tuple[Shape, list[Step]]]:
    """Steps of one kind on one model. Updates keep their order in a batch, so theirs may span a long chain of waves."""
    batches: list[tuple[Shape, list[Step]]] = []
    for wave in waves:
        by_op: dict[str, list[Step]] = {"restore": [], "insert": [], "update": [], "remove": []}
        for step in wave:
            by_op[step.op].append(step)
        for op, alike in by_op.items():
            for shape, steps in by_shape(alike).items():
                if op == "update" and batches and (batches[-1][0], batches[-1][1][0].op) == (shape, op):
                    batches[-1][1].extend(steps)
                else:
                    batches.append((shape, steps))
    return batches


def _write_batch(
    shape: Shape, steps: list[Step], loaded: dict[Step, Model], later: sql.Backlog | None, *, in_order: bool
) -> Troubles:
    op, plain = steps[0].op, paths.is_plain(shape)
    if op == "restore":
        return attempt_all(partial(bulk.restore, shape), steps)
    if op == "remove":
        return attempt_all(partial(removing.remove, shape), steps)
    if op == "update" and plain:
        troubles = attempt_all(partial(bulk.update, shape, in_order=in_order, history=later is None), steps)
        if later is not None:
            later.append(partial(bulk.add_history, shape, [step.key for step in steps if step not in troubles], "~"))
        respelt = {name for name, column in shape.columns.items() if not column.codec.stored_as_is}
        steps = [step for step in steps if not respelt.isdisjoint(step.values)] if respelt else []
    elif op == "update":
        instances = _load(shape, [step for step in steps if step not in loaded]) | loaded
        troubles = saving.update(shape, steps, {step.key: instances[step] for step in steps})
    elif plain:
        troubles = attempt_all(partial(_insert, shape), steps)
    else:
        troubles = attempt_each(partial(saving.insert, shape), steps)
    _read_back(shape, [step for step in steps if step not in troubles])
    return troubles


def _insert(shape: Shape, steps: Sequence[Step]) -> None:
    for step, key in zip(steps, bulk.insert(shape, steps), strict=True):
        step.key = key


def _load(shape: Shape, steps: list[Step]) -> dict[Step, Model]:
    rows, instances = shape.read([step.key for step in steps if step.before is None]), saving.load(shape, steps)
    for step in steps:
        step.before = step.before or rows.get(step.key)
    return {step: instances[step.key] for step in steps}


def _read_back(shape: Shape, steps: list[Step]) -> None:
    """See what the model's own code made of the records, and put right what had to be exact."""
    rows, altered = shape.read([step.key for step in steps]), []
    for step in steps:
        step.after = row = rows.get(step.key) or step.before
        if row and step.loose is not None and row != (planned := (step.before or {}) | step.values):
            wrong = {name: text for name, text in planned.items() if row[name] != text and name not in step.loose}
            altered += [(step.key, wrong)] if wrong else []
            row.update(wrong)
    bulk.set_values(shape, altered)
