"""Applying staged creates."""

from collections import defaultdict
from dataclasses import dataclass

import orjson

from inkover_approvals.applying import parents
from inkover_approvals.applying.context import Applying
from inkover_approvals.applying.judging import Held
from inkover_approvals.cells import Draft
from inkover_approvals.selection import Open
from inkover_approvals.writing import obstacles, paths, writer
from inkover_approvals.writing.steps import Step, Trouble
from inkover_staging import duplicates, ledger, ownership
from inkover_staging.reach import reaches
from inkover_staging.shapes import Row, Shape


@dataclass(slots=True, eq=False)
class Create:
    proposal: Open
    owner: Row  # What says whose it is.
    typed: Row
    trouble: Trouble | None = None

    def values(self) -> Row:
        return self.owner | orjson.loads(self.proposal.value or "{}") | self.typed


def prepare(applying: Applying, proposals: list[Open]) -> list[Create]:
    dataset, creates, held = applying.dataset, [], []
    allowed = dataset.writable.keys() | {column.name for column in dataset.shape.key_columns}
    owning = ownership.owning_values(dataset.registration, dataset.organization) if proposals else {}
    owner = {name: dataset.shape.shown[name].encode(value) for name, value in owning.items()}
    for proposal in proposals:
        typed = orjson.loads(applying.terms.typed.get(proposal.id) or "{}")
        if not dataset.registration.allow_create:
            held.append(Held(proposal, "blocked", f"Records of {dataset.name} may no longer be created."))
        elif lost := sorted({*orjson.loads(proposal.value or "{}"), *typed} - allowed):
            held.append(Held(proposal, "blocked", f"The field {lost[0]} no longer exists, or is no longer writable."))
        else:
            creates.append(Create(proposal, owner, typed))
    applying.hold(held)
    return sorted(creates, key=lambda create: create.proposal.id)


def apply(applying: Applying, creates: list[Create]) -> list[Create]:
    """Create what can be created now. Returns the rest, each with its trouble."""
    steps: dict[Create, Step] = {}
    owner = (applying.dataset.registration.organization_field or "").partition("__")[0]
    for create, values in zip(creates, applying.resolve([create.values() for create in creates]), strict=True):
        if isinstance(values, str):
            create.trouble = Trouble(values)
        elif owner and values.get(owner) is None:
            create.trouble = Trouble(f"It needs a value for {owner}, which says whose it is.", lasting=True)
        else:
            steps[create] = Step("insert", applying.dataset.shape, create.proposal.key, values)
    clashes = duplicates.clashes(applying.dataset, [step.values for step in steps.values()])
    for create, clash in zip(list(steps), clashes, strict=True):
        if clash:
            create.trouble = Trouble(clash)
            del steps[create]
    troubles = obstacles.survey(list(steps.values()), applying.act.organization, lock=True).troubles
    with parents.followed(
        applying.act, applying.dataset.shape, [step for step in steps.values() if step not in troubles]
    ):
        troubles |= writer.write([step for step in steps.values() if step not in troubles], {})
        for create, step in steps.items():
            create.trouble = troubles.get(step)
        made = {create: step for create, step in steps.items() if create.trouble is None}
        _record(applying, made)
    applying.applied([c.proposal for c in made], lambda: [(c.proposal, None, step.key) for c, step in made.items()])
    return [create for create in creates if create.trouble]


def _record(applying: Applying, made: dict[Create, Step]) -> None:
    act, shape = applying.act, applying.dataset.shape
    new: dict[Shape, list[tuple[str, Row, Create, bool]]] = defaultdict(list)
    new[shape] = [(step.key, step.after or {}, create, True) for create, step in made.items()]
    if made and not paths.is_plain(shape):  # Whatever hangs on a new record already, its own code has made.
        reach = reaches(shape, [step.key for step in made.values()], act.organization)
        known = {step.ref for step in made.values()}
        for create, step in made.items():
            for ref, (child, row) in reach[step.key].deleted.items() if step.key in reach else ():
                if ref not in known:
                    known.add(ref)
                    new[child].append((ref[1], row, create, False))
    for its_shape, records in new.items():
        heads = act.ledger.heads(its_shape, [record[0] for record in records])
        for key, row, create, is_root in records:
            draft = Draft(heads.get(key, ledger.NO_HEAD))
            draft.write(ledger.EXISTS, None, ledger.PRESENT, ledger.DERIVED, create.proposal.id if is_root else 0)
            for name, text in row.items():
                given = is_root and name in made[create].values and name in applying.dataset.writable
                how = ledger.DERIVED if not given else ledger.CORRECTED if name in create.typed else ledger.APPROVED
                draft.write(name, text, text, how)
            act.ledger.add(its_shape, key, draft, applying.changeset.pk, create.proposal.id)


def give_up(applying: Applying, creates: list[Create]) -> None:
    applying.hold([Held(create.proposal, "blocked", create.trouble.reason) for create in creates if create.trouble])
