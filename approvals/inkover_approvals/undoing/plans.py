"""What the rollback planner is given, and what it gives back."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from inkover_approvals.cells import Cell, Draft, Write
from inkover_staging.columns import Text
from inkover_staging.shapes import Row


class Reconsider(Exception):
    """A tentative order cannot stand. Its transaction is rolled back."""


@dataclass(frozen=True)
class Order:
    """Which writes to lift, or with `redo` to put back."""

    changeset: int
    redo: bool = False
    only: set[int] | None = None  # Proposals, if not the whole changeset.
    ticked: Container[int] = ()  # Proposals that go through even over later work.
    adopted: Container[int | None] = ()  # Creates that an earlier rollback had to leave, and this one may free.
    undoing: int = 0  # A decision whose writes go for good, typed ones too.
    tentative: bool = False  # It may yet be taken back, so none of the host's own code may run.

    def writes_in(self, cell: Cell) -> list[Write]:
        """The cell's writes that this is about, whether or not it has been carried out for them."""
        changeset, only, adopted = self.changeset, self.only, self.adopted
        mine = [
            write
            for write in cell.writes
            if (write.entry.changeset == changeset and (only is None or not write.owner or write.owner in only))
            or (adopted and write.entry.cause in adopted)
        ]
        for by, numbers in cell.lifted.items():
            if by < 0:
                mine = [write for write in mine if write.number not in numbers]
        return mine

    def is_due(self, cell: Cell, write: Write) -> bool:
        return (write.number in cell.lifted.get(write.entry.changeset or 0, ())) == self.redo

    def is_buried(self, cell: Cell, write: Write, top: Write) -> bool:
        """Whether someone else's write keeps it from taking effect."""
        later = cell.writes.index(top) > cell.writes.index(write)
        if self.redo:
            return not cell.stands(write) or (later and top.entry.changeset != write.entry.changeset)
        return later

    def shift(
        self, draft: Draft, name: str, cell: Cell, moving: list[Write], over: Write | None = None, leave: bool = False
    ) -> Write:
        """Lift or put back writes of one changeset. With `over`, all writes after that one are lifted too."""
        by = -self.undoing or moving[0].entry.changeset or 0
        numbers = [] if self.redo else [write.number for write in moving]
        if self.undoing:  # For good, and a decision may span several changesets.
            numbers += cell.lifted.get(by, ())
        elif lifted := cell.lifted.get(by):  # Of these, other people's were lifted by a tick, which this now reverses.
            numbers += [
                w.number for w in cell.writes if w.number in lifted and w.entry.changeset == by and w not in moving
            ]
        if over:
            later = cell.writes[cell.writes.index(over) + 1 :]
            numbers += [write.number for write in later if write.number not in numbers and write not in moving]
        return draft.lift(name, cell, by, numbers, leave=leave)


class Hold(NamedTuple):
    """Why a cell, or a whole create or delete, stays as it is."""

    outcome: str
    reason: str
    later: Write | None = None  # Whose work it is.
    tickable: bool = False


# By the proposal of a create or delete, or by a column of the record at hand.
Holds = Mapping[Any, Hold]

# A line of the receipt: the write, its column, the live value before and after, why it is not restored if it is not,
# and whether its proposal changes status.
Line = tuple[Write, str, Text, Text, Hold | None, bool]


@dataclass(slots=True, eq=False)
class Plan:
    draft: Draft
    lines: list[Line] = field(default_factory=list)
    op: Any = None  # update, restore, remove or None
    values: Row = field(default_factory=dict)
    causes: tuple[int, ...] = ()  # The creates and deletes that it is part of.
    holds: dict[int, Hold] | None = None  # Those of them that this record keeps from going through.
    follows: bool = False  # Whether it is removed only as a part of another record.
