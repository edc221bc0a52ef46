"""What a model's own code does to its parents, such as an order's total when a line is saved.

For a parent that a run created, that must not pass for somebody's edit, which would keep it from being rolled back.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from inkover_approvals.acts import Act
from inkover_approvals.cells import Draft
from inkover_approvals.writing import paths
from inkover_approvals.writing.steps import Step
from inkover_staging import ledger
from inkover_staging.shapes import Row, Shape, shape_of


@contextmanager
def followed(act: Act, shape: Shape, steps: Sequence[Step]) -> Iterator[None]:
    """Around writing these steps and entering them in the ledger."""
    pointers = {n: c for n, c in shape.columns.items() if c.related and not c.many and c.field.target_field.primary_key}
    parents: dict[Shape, set[str]] = defaultdict(set)
    if pointers and steps and not paths.is_plain(shape):
        live = shape.read([step.key for step in steps if step.op != "insert"], pointers)
        for row in [*live.values(), *(step.values for step in steps)]:
            for name, column in pointers.items():
                parents[shape_of(column.related)].update(column.targets(row.get(name)))
    untouched = {parent: _untouched(act, parent, keys) for parent, keys in parents.items()}
    yield
    for parent, keys in untouched.items():
        for key, draft, changed in _differences(act, parent, keys):
            for name, text in changed.items():
                draft.write(name, draft.marks[name][0], text, ledger.DERIVED)
            act.ledger.add(parent, key, draft)


def _untouched(act: Act, shape: Shape, keys: set[str]) -> set[str]:
    created = {key for key, (_, marks) in act.ledger.heads(shape, keys).items() if ledger.EXISTS in marks}
    return {key for key, _, changed in _differences(act, shape, created) if not changed}


def _differences(act: Act, shape: Shape, keys: set[str]) -> Iterator[tuple[str, Draft, Row]]:
    """Where live values are not the ledger's last."""
    rows = shape.read(keys, within=shape.locked())
    for key, head in act.ledger.heads(shape, rows).items() if rows else ():
        yield key, Draft(head), {name: text for name, text in rows[key].items() if head[1].get(name, [text])[0] != text}
