"""The planner's part for whole records: rolling back and redoing creates and deletes. Pure, like the rest of it."""

from collections.abc import Container

from inkover_approvals.cells import Cell, Write
from inkover_approvals.undoing.plans import Hold, Holds, Order, Plan
from inkover_staging.ledger import APPROVED, CORRECTED, DERIVED, EXISTS, PRESENT
from inkover_staging.shapes import Row

KEY_TAKEN = Hold("blocked", "Another record has its key now.")


def is_birth(write: Write) -> bool:
    """Whether it gave a created record one of its first values. Those come and go with the record."""
    first = write.entry.cause and write.entry.writes and write.entry.writes[0]
    return bool(first and first[0] == EXISTS and first[1] is None)


def why_gone(life: Cell | None) -> Hold:
    if life is None or life.top().number < 0:
        return Hold("blocked", "The record no longer exists.")
    return Hold("kept", "The record was deleted", life.top())


def shift(result: Plan, life: Cell, present: bool, order: Order, holds: Holds) -> Write | None:
    """Lift or put back the record's create or delete. Returns the one that decides whether it is there."""
    life.meet(PRESENT if present else None, result.draft.number)
    # Its create was rolled back, but others depended on it. Each rollback that touches it tries again.
    left = present and life.top().value is None
    mine = [w for w in order.writes_in(life) if order.is_due(life, w) or (left and w.value and not order.redo)]
    fates: dict[Write, Hold | None] = {}
    for write in mine:
        result.causes += (write.owner,)
        if present and not left and bool(write.value) == order.redo and write.owner not in holds:
            result.holds = (result.holds or {}) | {write.owner: KEY_TAKEN}
        fates[write] = holds.get(write.owner) or (result.holds or {}).get(write.owner)
    free = [write for write, hold in fates.items() if hold is None]
    leaving = [w for w, hold in fates.items() if hold and _is_left_behind(w, hold, order) and order.is_due(life, w)]
    for write in free + leaving:
        order.shift(result.draft, EXISTS, life, [write], leave=bool(leaving) or write is not free[-1])
    top = life.top()
    for write, hold in fates.items():
        if hold is None and order.is_buried(life, write, top) and bool(top.value) != (bool(write.value) == order.redo):
            hold = Hold("kept", f"The record was {'created' if top.value else 'deleted'} again", top)
        if write.proposal and (hold is None or write.entry.changeset == order.changeset):
            result.lines.append((write, EXISTS, None, None, hold, write in free or write in leaving))
    if bool(life.live) != present:
        result.op = "remove" if present else "restore"
    directed = [write for write in free if (bool(write.value) == order.redo) == bool(life.live)]
    return (directed or free or leaving or [None])[-1]  # type: ignore[list-item]


def _is_left_behind(write: Write, hold: Hold, order: Order) -> bool:
    """A created record that others depend on stays, but the run's part in it is rolled back all the same."""
    return bool(write.value) and hold.outcome == "kept" and not order.redo and not order.undoing


def finish(
    result: Plan,
    life: Cell,
    event: Write,
    cells: dict[str, Cell],
    row: Row | None,
    columns: Container[str],
    order: Order,
) -> None:
    """What follows for the record's cells, once their own writes have been lifted or put back."""
    draft = result.draft
    for name, cell in cells.items():  # The first values count as answers only while their create stands.
        for write in cell.writes:
            due = write.how == (-APPROVED if order.redo else APPROVED)
            if due and is_birth(write) and write.number == event.number:
                draft.release(name, cell.live, write.number, released=not order.redo)
    if result.op == "restore":
        # As it stood when it went. Later writes were made to another record that had its key for a while.
        went = max(life.lifted_at.get(event.entry.changeset or 0, 0), event.number)
        for name, cell in cells.items():
            if name in columns and (until := [write for write in cell.writes if abs(write.number) <= went]):
                result.values[name] = cell.top(until).value
                draft.observe(name, result.values[name])
        lost = [
            name for name, cell in cells.items() if name not in columns and cell.top().value not in (None, "", "[]")
        ]
        if lost and event.owner not in order.ticked:
            reason = f"The field {lost[0]} no longer exists, so the record would return without that value."
            result.holds = {event.owner: Hold("blocked", reason, None, True)}
    elif result.op == "remove" and row is not None:
        if event.owner not in order.ticked and (edit := _edit_since(event, cells, order)):
            result.holds = {event.owner: Hold("kept", "The record was edited", edit, True)}
        for name, text in row.items():  # What a later restore will need.
            draft.observe(name, cells[name].top().value if name in result.values else text)
        result.values, result.follows = {}, not event.proposal


def _edit_since(event: Write, cells: dict[str, Cell], order: Order) -> Write | None:
    """Any standing write to the record since it was created, or since it was deleted and restored."""
    for cell in cells.values():
        for write in cell.writes:
            typed = write.number == event.number and abs(write.how) == CORRECTED and not order.undoing
            if typed or (abs(write.number) > event.number and write.how != DERIVED and cell.stands(write)):
                return write
    return None
