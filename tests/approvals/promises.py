"""A small model of the promises, written from their text. It shares no code with the engine.

Whether an open proposal is pending, stale or overruled is the one thing that it asks the engine, as a reviewer would.
"""

from dataclasses import dataclass, field

FIELDS = ("price", "stock")
CHANGING = "stock"
ALIVE = "alive"


@dataclass(eq=False)
class Proposal:
    run: int
    record: int
    name: str  # ALIVE for a delete.
    value: object
    seen: object
    status: str = "open"
    beaten_by: "Proposal | None" = None
    id: int = 0
    history: dict | None = None  # For an applied delete: how many writes each cell had.


@dataclass(eq=False)
class Write:
    value: object
    how: str  # outside, approved or typed
    proposal: Proposal | None = None
    lifted_by: set = field(default_factory=set)


class Promises:
    def __init__(self, records):
        start = dict.fromkeys(FIELDS, 0) | {ALIVE: True}
        self.cells = {(record, name): [Write(value, "outside")] for record in records for name, value in start.items()}
        self.proposals, self.closed, self.rolled_back = [], set(), set()

    def top(self, record, name):
        """A cell holds its latest write that was not rolled back."""
        return [write for write in self.cells[record, name] if not write.lifted_by][-1]

    def value(self, record, name):
        return self.top(record, name).value

    def row(self, record):
        return {name: self.value(record, name) for name in FIELDS} if self.value(record, ALIVE) else None

    def overrules(self, record, name):
        return self.top(record, name).how in (("typed",) if name == CHANGING else ("typed", "approved"))

    def open(self, **like):
        return [p for p in self.proposals if p.status == "open" and all(getattr(p, k) == v for k, v in like.items())]

    def is_rejected(self, record, name, value):
        return any((p.status, p.record, p.name, p.value) == ("rejected", record, name, value) for p in self.proposals)

    def stage(self, run, record, name, value, shown):
        if not self.row(record):
            return "invalid"
        earlier, seen = self.open(run=run, record=record, name=name), self.seen(record, name)
        if value == seen:
            status = "unchanged"
        elif self.is_rejected(record, name, value):
            return "rejected"
        else:
            status = "overruled" if name != ALIVE and self.overrules(record, name) else "pending"
            if any((p.value, shown[p.id]) == (value, status) for p in earlier):
                return status
            self.proposals.append(Proposal(run, record, name, value, seen))
        for proposal in earlier:
            proposal.status, proposal.beaten_by = "superseded", None
        return status

    def seen(self, record, name):
        return self.row(record) if name == ALIVE else self.value(record, name)

    def approve(self, run, replace_answers, shown):
        chosen = [
            p for p in self.open(run=run) if self.row(p.record) and (replace_answers or shown[p.id] != "overruled")
        ]
        stale = [p for p in chosen if p.seen != self.seen(p.record, p.name)]
        for p in sorted(chosen, key=lambda p: p.name == ALIVE):
            if p.name == ALIVE:
                ready = p not in stale
            else:
                waits = any(other.record == p.record and other.name != ALIVE for other in stale)
                answered = self.overrules(p.record, p.name) and p.value != self.value(p.record, p.name)
                ready = not waits and (replace_answers or not answered)
            if ready:
                self.apply(p, p.value, "approved", shown)

    def correct(self, proposal, value, shown):
        if self.row(proposal.record):
            self.apply(proposal, value, "typed", shown)

    def apply(self, proposal, value, how, shown):
        proposal.status = "approved" if how == "approved" else "corrected"
        self.cells[proposal.record, proposal.name].append(Write(value, how, proposal))
        proposal.history = {name: len(self.cells[proposal.record, name]) for name in FIELDS}
        for rival in self.open(record=proposal.record, name=proposal.name):
            if shown[rival.id] != "overruled" or rival.value == value:
                rival.status, rival.beaten_by = "superseded", proposal

    def reject(self, proposal):
        proposal.status = "rejected"
        for rival in self.open(record=proposal.record, name=proposal.name, value=proposal.value):
            rival.status, rival.beaten_by = "superseded", proposal

    def write(self, record, name, value, how):
        self.cells[record, name].append(Write(value, how))

    def own(self, run):
        """The run's writes, deletes first, each with its cell's history."""
        found = [(w, cell) for cell in self.cells.values() for w in cell if w.proposal and w.proposal.run == run]
        return sorted(found, key=lambda pair: pair[0].proposal.name != ALIVE)

    def is_unreachable(self, record):
        return not self.row(record) and self.top(record, ALIVE).how == "outside"

    def rollback(self, run, ticked=()):
        self.closed.add(run)
        self.rolled_back.add(run)
        for proposal in self.open(run=run):
            proposal.status = "withdrawn"
        lifted, insisted = [], set()
        for write, cell in self.own(run):
            p = write.proposal
            stays = (write.how == "typed" and p.id not in ticked) or (p.name != ALIVE and self.is_unreachable(p.record))
            if run not in write.lifted_by and not stays:
                lifted.append((write, cell))
        for write, cell in lifted:
            p = write.proposal
            write.lifted_by.add(run)
            p.status = "rolled_back"
            if p.id in ticked and p.name != ALIVE:
                insisted |= set(cell[cell.index(write) + 1 :])
        for _, cell in lifted:
            self.forget_ticks(run, cell)
        for write in insisted:
            write.lifted_by.add(run)
        self.requeue(
            [p for p in self.proposals if p.status == "superseded" and p.beaten_by in [w.proposal for w, _ in lifted]]
        )

    def forget_ticks(self, run, cell):
        for write in cell:
            if not (write.proposal and write.proposal.run == run):
                write.lifted_by.discard(run)

    def redo(self, run):
        self.rolled_back.discard(run)
        due = [(write, cell) for write, cell in self.own(run) if run in write.lifted_by]
        for write, cell in sorted(due, key=lambda pair: pair[0].proposal.name == ALIVE):
            p = write.proposal
            if self.edited_since_restored(p) if p.name == ALIVE else self.is_unreachable(p.record):
                continue
            write.lifted_by.discard(run)
            self.forget_ticks(run, cell)
            p.status = "approved" if write.how == "approved" else "corrected"
            for rival in self.open(beaten_by=p):
                rival.status = "superseded"
        self.requeue([p for p in self.proposals if (p.run, p.status) == (run, "withdrawn")])

    def edited_since_restored(self, delete):
        later = [write for name in FIELDS for write in self.cells[delete.record, name][delete.history[name] :]]
        return bool(self.row(delete.record)) and any(not write.lifted_by for write in later)

    def requeue(self, proposals):
        for p in proposals:
            p.status = "withdrawn" if p.run in self.rolled_back else "open"
        for p in self.open():
            if (
                self.is_rejected(p.record, p.name, p.value)
                or p is not self.open(run=p.run, record=p.record, name=p.name)[-1]
            ):
                p.status, p.beaten_by = "superseded", None
