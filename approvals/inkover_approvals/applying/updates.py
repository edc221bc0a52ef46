"""Applying staged values."""

from dataclasses import dataclass

from inkover_approvals.applying import parents
from inkover_approvals.applying.context import Applied, Applying
from inkover_approvals.applying.judging import GONE, Held, judge
from inkover_approvals.cells import Draft
from inkover_approvals.selection import Open
from inkover_approvals.writing import obstacles, writer
from inkover_approvals.writing.steps import Step, Trouble
from inkover_staging import ledger, sql
from inkover_staging.shapes import Row


@dataclass(slots=True, eq=False)
class Update:
    """The values of one record that go through together, or not at all."""

    key: str
    proposals: list[Open]
    row: Row
    head: ledger.Head
    values: Row
    trouble: Trouble | None = None


def prepare(applying: Applying, records: dict[str, list[Open]]) -> list[Update]:
    """Lock the records and judge their values. What may not be applied is reported here."""
    dataset, terms = applying.dataset, applying.terms
    shape, changing, typed = dataset.shape, dataset.registration.changing, terms.typed
    names = {proposal.field for proposals in records.values() for proposal in proposals} & dataset.writable.keys()
    rows = shape.read(records, names, within=shape.locked())
    owned, heads = dataset.owned(rows), applying.act.ledger.heads(shape, rows)
    updates, held = [], []
    with applying.act.backlog.meanwhile():
        for key, proposals in records.items():
            head = heads.get(key, ledger.NO_HEAD)
            ready, rest = judge(proposals, rows[key] if key in owned else None, head[1], changing, terms)
            held += rest
            if ready:
                values = {p.field: typed.get(p.id, p.value) if typed else p.value for p in ready}
                updates.append(Update(key, ready, rows[key], head, values))
    applying.hold(held)
    return updates


def apply_afresh(applying: Applying, updates: list[Update]) -> list[Update]:
    """Like `apply`, for records that this decision's other writes may have touched since they were judged."""
    shape, keys = applying.dataset.shape, [update.key for update in updates]
    rows = shape.read(keys, {name for update in updates for name in update.row})
    heads = applying.act.ledger.heads(shape, keys)
    for update in updates:
        update.row, update.head = rows.get(update.key, update.row), heads.get(update.key, ledger.NO_HEAD)
        update.trouble = None if update.key in rows else Trouble(GONE, lasting=True)
    gone = [update for update in updates if update.trouble]
    return gone + apply(applying, [update for update in updates if not update.trouble])


def apply(applying: Applying, updates: list[Update], later: sql.Backlog | None = None) -> list[Update]:
    """Write what can be written now. Returns the rest, each with its trouble."""
    act, shape = applying.act, applying.dataset.shape
    steps: dict[Update, Step] = {}
    for update, values in zip(updates, applying.resolve([update.values for update in updates]), strict=True):
        if isinstance(values, str):
            update.trouble = Trouble(values)
        else:
            row = update.row
            steps[update] = Step("update", shape, update.key, {n: text for n, text in values.items() if text != row[n]})
    changing = [step for step in steps.values() if step.values]
    survey = obstacles.survey(changing, act.organization, lock=True)
    with parents.followed(act, shape, changing):
        clear = [step for step in changing if step not in survey.troubles] if survey.troubles else changing
        troubles = survey.troubles | writer.write(clear, survey.after, later)
        for update, step in steps.items():
            update.trouble = troubles.get(step)
        written = {update: step for update, step in steps.items() if not update.trouble}
        applying.applied(
            [proposal for update in written for proposal in update.proposals], lambda: _record(applying, written)
        )
    return [update for update in updates if update.trouble]


def _record(applying: Applying, written: dict[Update, Step]) -> list[Applied]:
    how = ledger.CORRECTED if applying.terms.typed else applying.terms.how
    done, add, changeset = [], applying.act.ledger.add, applying.changeset.pk
    for update, step in written.items():
        draft, row, now = Draft(update.head), update.row, step.after or step.values
        for proposal in update.proposals:
            before = row[name := proposal.field]
            draft.write(name, before, after := now.get(name, before), how, proposal.id)
            done.append((proposal, before, after))
        if step.before and step.after:
            write_derived(draft, step.before, step.after, update.values)
        add(step.shape, step.key, draft, changeset)
    return done


def write_derived(draft: Draft, before: Row, after: Row, besides: Row) -> None:
    """Put on record what the model's own code changed."""
    for name, text in after.items():
        if text != before[name] and name not in besides:
            draft.write(name, before[name], text, ledger.DERIVED)


def give_up(applying: Applying, updates: list[Update]) -> None:
    held = []
    for update in updates:
        reason, at_fault, _ = update.trouble or Trouble("")
        culprits = [p for p in update.proposals if p.field in at_fault] or update.proposals
        for proposal in update.proposals:
            waits = f"It belongs with the value for {culprits[0].field}, which is blocked."
            outcome = ("blocked", reason) if proposal in culprits else ("waiting", waits)
            held.append(Held(proposal, *outcome, update.row[proposal.field]))
    applying.hold(held)
