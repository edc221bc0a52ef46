"""The history of a cell, and the rule that gives its value: the latest write that nobody has taken back.

Pure: it turns ledger entries into cells and back, and never sees a database.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import orjson

from inkover_staging.columns import ManyColumn, Text
from inkover_staging.ledger import LIFT, OUTSIDE, RELEASE, RELINK, Head


class Entry(NamedTuple):
    number: int
    changeset: int | None
    decision: int
    cause: int | None
    writes: list[list[Any]] | None  # None once erased.


NO_ENTRY = Entry(0, None, 0, None, [])


class Write:
    __slots__ = ("before", "entry", "how", "number", "owner", "proposal", "value")

    def __init__(
        self, value: Text, how: int, number: int, entry: Entry = NO_ENTRY, proposal: int = 0, before: Text = None
    ) -> None:
        self.value, self.how, self.number = value, how, number
        self.entry, self.proposal, self.before = entry, proposal, before
        self.owner = proposal or entry.cause or 0  # The proposal that it goes with. What save() derived has none.


class Cell:
    __slots__ = ("lifted", "lifted_at", "live", "writes")

    def __init__(self, under: Write, first: Write) -> None:
        self.writes = [under, first]  # Oldest first.
        self.live = first.value  # As last seen. It is the top's, but for a created record that had to be left.
        self.lifted: dict[int, list[int]] = {}  # Who has taken back which writes.
        self.lifted_at: dict[int, int] = {}  # And in which entry they last did so.

    def stands(self, write: Write) -> bool:
        return not any(write.number in numbers for numbers in self.lifted.values())

    def top(self, writes: list[Write] | None = None) -> Write:
        lifted = self.lifted.values()
        for write in reversed(writes or self.writes):
            for numbers in lifted:
                if write.number in numbers:
                    break
            else:
                break
        return write

    def under(self, write: Write) -> Write:
        return self.top(self.writes[: self.writes.index(write)])

    def meet(self, live: Text, number: int) -> None:
        """A live value that the ledger cannot explain is a write by other code."""
        if live != self.live:
            self.writes.append(Write(live, OUTSIDE, -number))
            self.live = live


def replay(entries: Iterable[Entry]) -> dict[str, Cell]:
    """A record's cells. The entries may start anywhere that no later one reaches behind (see `LedgerEntry.floor`)."""
    cells: dict[str, Cell] = {}
    for entry in entries:
        number = entry.number
        for item in entry.writes or ():
            name, before, after, how = item[:4]
            if (cell := cells.get(name)) is None:
                if how < LIFT:  # Else its earlier entries were erased.
                    under = Write(before, item[6], item[5])
                    cells[name] = Cell(under, Write(after, how, number, entry, item[4], before))
                continue
            cell.meet(before, number)
            cell.live = after
            if how == LIFT:
                cell.lifted[item[4]], cell.lifted_at[item[4]] = item[5], number
            elif how == RELEASE:
                _release(cell, item[4], item[5])
            elif how == RELINK:
                _relink(cell, item[4], item[5])
            else:
                cell.writes.append(Write(after, how, number, entry, item[4], before))
    return cells


def _release(cell: Cell, number: int, released: bool) -> None:
    for write in cell.writes:
        if write.number == number:
            write.how = -abs(write.how) if released else abs(write.how)


def _relink(cell: Cell, number: int, keys: list[str]) -> None:
    for write in cell.writes:
        if abs(write.number) > number:
            write.value = ManyColumn.join([*orjson.loads(write.value or "[]"), *keys])


class Draft:
    """A record's next ledger entry."""

    __slots__ = ("floor", "marks", "number", "writes")

    def __init__(self, head: Head) -> None:
        self.number = self.floor = head[0] + 1
        self.marks = head[1].copy()
        self.writes: list[tuple[Any, ...]] = []

    @property
    def head(self) -> Head:
        return self.number if self.writes else self.number - 1, self.marks

    def write(self, name: str, before: Text, after: Text, how: int, proposal: int = 0) -> None:
        mark = self.marks.get(name)
        if mark is not None and mark[0] == before:
            self.writes.append((name, before, after, how, proposal, mark[2], mark[1]))
        else:
            self.writes.append((name, before, after, how, proposal, 0, OUTSIDE))
        self.marks[name] = [after, how, self.number]

    def observe(self, name: str, live: Text) -> None:
        """Put a value on record that the ledger does not know yet."""
        if (mark := self.marks.get(name)) is None or mark[0] != live:
            self.write(name, live, live, OUTSIDE)

    def lift(self, name: str, cell: Cell, by: int, numbers: list[int], *, leave: bool = False) -> Write:
        """Make these the writes that `by` has taken back. Returns the top one, which goes live unless `leave`."""
        for number in numbers + cell.lifted[by] if by in cell.lifted else numbers:
            if abs(number) < self.floor:
                self.floor = abs(number)
        cell.lifted[by] = numbers
        top, before = cell.top(), cell.live
        if not leave:
            cell.live = top.value
        self.writes.append((name, before, cell.live, LIFT, by, numbers))
        self.marks[name] = [top.value, top.how, top.number]
        return top

    def relink(self, name: str, cell: Cell, number: int, keys: list[str]) -> None:
        """Give these links, which a write that was just lifted had removed, to all that came after it."""
        _relink(cell, number, keys)
        top, before = cell.top(), cell.live
        cell.live = top.value
        self.writes.append((name, before, cell.live, RELINK, number, keys))
        self.marks[name] = [top.value, top.how, top.number]

    def release(self, name: str, live: Text, number: int, released: bool = True) -> None:
        self.floor = min(self.floor, number)
        self.writes.append((name, live, live, RELEASE, number, released))
        if (mark := self.marks[name])[0] != live:  # Replaying this will meet other code's write.
            self.marks[name] = [live, OUTSIDE, -self.number]
        elif mark[2] == number:
            self.marks[name] = [mark[0], -abs(mark[1]) if released else abs(mark[1]), number]
