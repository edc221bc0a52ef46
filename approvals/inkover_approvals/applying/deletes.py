"""Applying staged deletes, and putting on record all that they take with them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from inkover_approvals.applying.context import Applying
from inkover_approvals.applying.judging import GONE, Held
from inkover_approvals.cells import Draft
from inkover_approvals.selection import Open
from inkover_approvals.writing import writer
from inkover_approvals.writing.steps import Step, Trouble
from inkover_staging import ledger, sql
from inkover_staging.columns import ManyColumn
from inkover_staging.models import OPEN, Op
from inkover_staging.reach import Reach, reaches
from inkover_staging.shapes import Ref, Row, Shape, shape_of

CHANGED = "The record, or what deleting it would reach, has changed since it was staged."


@dataclass(slots=True, eq=False)
class Delete:
    applying: Applying
    proposal: Open
    shown: set[Ref]  # All that the person was shown that it reaches.
    trouble: Trouble | None = None
    done: bool = False

    @property
    def ref(self) -> Ref:
        return self.applying.dataset.shape.table, self.proposal.key


def _refs(reach: Reach) -> set[Ref]:
    return {*reach.deleted, *(link.ref for link in reach.unlinked)}


def prepare(applying: Applying, proposals: list[Open]) -> list[Delete]:
    """Lock what each delete reaches, and compare that with what was staged. This comes before any write."""
    dataset, deletes, held = applying.dataset, [], []
    found = reaches(dataset.shape, dataset.owned([p.key for p in proposals]), dataset.organization, lock=True)
    for proposal in proposals:
        if not dataset.registration.allow_delete:
            held.append(Held(proposal, "blocked", f"Records of {dataset.name} may no longer be deleted."))
        elif (reach := found.get(proposal.key)) is None:
            held.append(Held(proposal, "blocked", GONE, None, "stale"))
        elif (digest := reach.digest()) != proposal.seen and not applying.terms.accepts(proposal, digest):
            held.append(Held(proposal, "stale", CHANGED, digest, "stale"))
        else:
            deletes.append(Delete(applying, proposal, _refs(reach)))
    applying.hold(held)
    return deletes


def apply(applying: Applying, deletes: list[Delete], others: dict[Ref, Delete]) -> list[Delete]:
    """Delete what can be deleted now, and return the rest. `others` has every delete of the decision."""
    deletes = [delete for delete in deletes if not delete.done]
    found = reaches(applying.dataset.shape, [d.proposal.key for d in deletes], applying.act.organization, lock=True)
    moving = _being_moved(applying, found.values())
    steps: dict[Delete, Step] = {}
    for delete in deletes:
        delete.trouble = _trouble(delete, reach := found.get(delete.proposal.key), moving)
        if reach and not delete.trouble:
            shape, row = reach.deleted[delete.ref]
            steps[delete] = Step("remove", shape, delete.proposal.key, {}, before=row)
    before = _read(_touched(found[delete.proposal.key] for delete in steps), lock=True)
    troubles = writer.write(list(steps.values()), {})
    for delete, step in steps.items():
        delete.trouble = troubles.get(step)
    _record(applying, {d: found[d.proposal.key] for d in steps if not d.trouble}, before, others)
    return [delete for delete in deletes if not delete.done]


def _trouble(delete: Delete, reach: Reach | None, moving: set[Ref]) -> Trouble | None:
    if reach is None:
        return Trouble(GONE, lasting=True)
    if reach.blocked:
        return Trouble(reach.blocked)
    if not _refs(reach) <= delete.shown:
        return Trouble("Other proposals of this changeset have added to what it would reach.")
    if (reach.deleted.keys() - {delete.ref}) & moving:
        return Trouble("It would delete a record that this changeset proposes to move. Decide that first.")
    return None


def _being_moved(applying: Applying, found: Iterable[Reach]) -> set[Ref]:
    """The cascaded records for which this changeset still has a foreign key open."""
    cascaded: dict[Shape, set[str]] = defaultdict(set)
    for reach in found:
        for (_, key), (shape, _) in list(reach.deleted.items())[1:]:
            cascaded[shape].add(key)
    moving = set()
    for shape, keys in cascaded.items():
        pointers = [name for name, column in shape.columns.items() if column.related and not column.many]
        waiting = applying.changeset.proposals.filter(
            sql.Among("key", keys), table__label=shape.table, op=Op.UPDATE, field__in=pointers, status__in=OPEN
        )
        moving |= {(shape.table, key) for key in waiting.values_list("key", flat=True)}
    return moving


def _touched(found: Iterable[Reach]) -> dict[Ref, Shape]:
    touched: dict[Ref, Shape] = {}
    for reach in found:
        touched |= {link.ref: link.shape for link in reach.unlinked if link.ref not in touched}
        touched |= {ref: shape for ref, (shape, _) in reach.deleted.items()}
    return touched


def _grouped(shapes: dict[Ref, Shape]) -> dict[Shape, list[str]]:
    grouped = defaultdict(list)
    for (_, key), shape in shapes.items():
        grouped[shape].append(key)
    return grouped


def _read(shapes: dict[Ref, Shape], *, lock: bool = False) -> dict[Ref, Row]:
    return {
        (shape.table, key): row
        for shape, keys in _grouped(shapes).items()
        for key, row in shape.read(keys, within=shape.locked() if lock else None).items()
    }


def _record(applying: Applying, made: dict[Delete, Reach], before: dict[Ref, Row], others: dict[Ref, Delete]) -> None:
    act, shapes = applying.act, _touched(made.values())
    after = _read(shapes)
    heads = {
        (shape.table, key): head
        for shape, keys in _grouped(shapes).items()
        for key, head in act.ledger.heads(shape, keys).items()
    }
    done: dict[Applying, list[Delete]] = defaultdict(list)

    def enter(ref: Ref, row: Row | None, delete: Delete, is_root: bool) -> None:
        """Record that the record went from `before[ref]` to `row`. A delete() that only marks it is an update."""
        if ref not in before or row == before[ref]:
            return
        draft, proposal, old = Draft(heads.get(ref, ledger.NO_HEAD)), delete.proposal.id, before.pop(ref)
        if row is None:
            for name, text in old.items():
                draft.observe(name, text)
            draft.write(ledger.EXISTS, ledger.PRESENT, None, ledger.DERIVED, proposal if is_root else 0)
        else:
            before[ref] = row
            for name in (name for name in row if row[name] != old[name]):
                draft.write(name, old[name], row[name], ledger.DERIVED, proposal if is_root else 0)
        heads[ref] = draft.head
        act.ledger.add(shapes[ref], ref[1], draft, applying.changeset.pk, proposal)
        if is_root:
            delete.done = True
            done[delete.applying].append(delete)

    for delete, reach in made.items():
        for ref in reach.deleted:
            own = others.get(ref)
            enter(ref, after.get(ref), own or delete, own is not None)
        for link in reach.unlinked:
            if link.ref in after:
                enter(
                    link.ref,
                    _unlinked(link.shape, link.column, before[link.ref], after[link.ref], reach),
                    delete,
                    False,
                )
        if not delete.done:
            delete.trouble = Trouble("The model's own delete() left the record as it was.", lasting=True)
    for owner, its_deletes in done.items():
        lines = [(delete.proposal, None, None) for delete in its_deletes]
        owner.applied([line[0] for line in lines], lines.copy)


def _unlinked(shape: Shape, name: str, before: Row, after: Row, reach: Reach) -> Row:
    """The record with only this delete's share of what it lost, so that each delete can be rolled back alone."""
    column = shape.columns[name]
    if not isinstance(column, ManyColumn):
        return before | {name: after[name]}
    table, left = shape_of(column.field.related_model).table, set(column.targets(after[name]))
    kept = [key for key in column.targets(before[name]) if key in left or (table, key) not in reach.deleted]
    return before | {name: column.join(kept)}


def give_up(applying: Applying, deletes: list[Delete]) -> None:
    applying.hold([Held(d.proposal, "blocked", d.trouble.reason) for d in deletes if d.trouble and not d.done])
