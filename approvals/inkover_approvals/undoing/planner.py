"""What a rollback or a redo does to one record. Pure: promise 5, with no database.

Neither ever writes "the old value". They lift writes out of a cell's history, or put them back, and the cell then
holds the latest write that stands. That is why the order of rollbacks does not matter.
"""

from collections.abc import Mapping
from typing import Any

import orjson

from inkover_approvals.cells import Cell, Draft, Entry, Write, replay
from inkover_approvals.undoing import existence
from inkover_approvals.undoing.plans import Hold, Holds, Order, Plan
from inkover_staging.columns import ManyColumn
from inkover_staging.ledger import CORRECTED, DERIVED, EXISTS, OUTSIDE, Head
from inkover_staging.shapes import Row


def plan(
    entries: list[Entry], head: Head, row: Row | None, columns: Mapping[str, Any], order: Order, holds: Holds
) -> Plan:
    """`row` is the live record, or None if there is none. `columns` are those that the model has today."""
    result, cells = Plan(Draft(head)), replay(entries)
    life = cells.pop(EXISTS, None)
    event = life and existence.shift(result, life, row is not None, order, holds)
    gone = existence.why_gone(life) if row is None and result.op is None else None
    derived = []
    for name, cell in cells.items():
        if row is not None and name in row:
            cell.meet(row[name], result.draft.number)
        mine = order.writes_in(cell)
        if life:
            mine = [write for write in mine if write.how != OUTSIDE and not existence.is_birth(write)]
        if not mine:
            continue
        if mine[0].owner and (len(mine) == 1 or all(write.owner for write in mine)):
            _plan_cell(result, name, cell, mine, columns, order, holds, gone)
        else:
            derived.append((name, cell, mine))
    for name, cell, mine in derived:
        mine = [write for write in mine if write.owner or _follows(write, cells, order)]
        _plan_cell(result, name, cell, mine, columns, order, holds, gone)
    if life and event:
        existence.finish(result, life, event, cells, row, columns, order)
    if result.op is None and result.values and row is not None:
        result.op = "update"
    return result


def _plan_cell(
    result: Plan, name: str, cell: Cell, mine: list[Write], columns: Any, order: Order, holds: Holds, gone: Hold | None
) -> None:
    live, moving, over = cell.live, [], None
    for write in mine:
        ticked = bool(order.ticked) and _is_ticked(write, order)
        if not order.is_due(cell, write) and not (ticked and order.is_buried(cell, write, cell.top())):
            continue
        if cause := write.entry.cause:
            result.causes += (cause,)
        if (hold := _hold(name, write, columns, order, holds, gone, ticked)) is None:
            moving.append(write)
            over = write if ticked and (order.redo or over is None) else over
        elif write.proposal or (hold.outcome == "blocked" and cause not in holds):
            result.lines.append((write, name, live, _wanted(cell, write, order), hold, False))
    if not moving:
        return
    top = order.shift(result.draft, name, cell, moving, over)
    if top.value != live:
        result.values[name] = top.value
    for write in moving:
        if gone or order.is_buried(cell, write, top):
            _keep(result, name, cell, write, columns, order, gone or Hold("kept", "It was changed", top, True))
        elif write.proposal:
            result.lines.append((write, name, live, top.value, None, True))


def _wanted(cell: Cell, write: Write, order: Order) -> str | None:
    return write.value if order.redo else cell.under(write).value


def _hold(
    name: str, write: Write, columns: Any, order: Order, holds: Holds, gone: Hold | None, ticked: bool
) -> Hold | None:
    if holds and (hold := holds.get(write.entry.cause) or holds.get(name)):
        return hold
    if name not in columns:
        return Hold("blocked", f"The field {name} no longer exists.")
    if gone and gone.outcome == "blocked":
        return gone
    if abs(write.how) == CORRECTED and not (order.redo or ticked or order.undoing):
        return Hold("kept", "It was corrected during review", write, True)
    return None


def _keep(result: Plan, name: str, cell: Cell, write: Write, columns: Any, order: Order, hold: Hold) -> None:
    if write.entry.cause and not write.proposal and isinstance(columns[name], ManyColumn) and not order.redo:
        _relink(result, name, cell, write)
    elif not write.owner and cell.top().how == DERIVED:
        return  # Only the model's own code has written it since, and will derive it again.
    elif write.proposal or hold.tickable:
        result.lines.append((write, name, cell.live, _wanted(cell, write, order), hold, bool(write.proposal)))


def _relink(result: Plan, name: str, cell: Cell, write: Write) -> None:
    """A restored record gets its links back, beside whatever else the set has gained or lost since."""
    texts = (write.before, write.value, cell.under(write).value)
    before, after, under = (set(orjson.loads(text or "[]")) for text in texts)
    if back := (before - after) & under:
        result.draft.relink(name, cell, write.number, sorted(back))
        result.values[name] = cell.live


def _anchors(write: Write) -> list[tuple[str, int]]:
    """The decided values that save() derived this write from: their columns and proposals."""
    return [(item[0], item[4]) for item in write.entry.writes or () if item[4]]


def _follows(write: Write, cells: dict[str, Cell], order: Order) -> bool:
    """What save() derived goes once all the values that it came with have gone, and returns once all are back."""
    lifted = [
        any(write.number in cells[name].lifted.get(by, ()) for by in (order.changeset, -order.undoing))
        for name, _ in _anchors(write)
    ]
    return not any(lifted) if order.redo else all(lifted)


def _is_ticked(write: Write, order: Order) -> bool:
    return any(owner in order.ticked for owner in ([write.owner] if write.owner else dict(_anchors(write)).values()))
