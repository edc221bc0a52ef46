"""Appending to the ledger, and reading as much of a record's history as a rollback needs."""

from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

import orjson

from inkover_approvals.cells import Draft, Entry
from inkover_staging import alterations, datasets, ledger, sql
from inkover_staging.ledger import Head
from inkover_staging.models import LedgerEntry
from inkover_staging.shapes import Shape

COLUMNS = ("key", "writes", "marks", "number", "floor", "table_id", "model_id", "decision_id", "changeset_id", "cause")
HELD_AT_MOST = 10_000

History = tuple[list[Entry], Head]


class Appender:
    """Collects one decision's entries. Until the backlog has written them, only its own `heads` knows of them."""

    def __init__(self, decision_id: int, backlog: sql.Backlog) -> None:
        self.backlog = backlog
        self.rows: list[tuple[Any, ...]] = []
        self.table_id = cache(datasets.table_id)
        self.ids = cache(lambda shape: (self.table_id(shape.table), self.table_id(shape.label), decision_id))

    def add(self, shape: Shape, key: str, draft: Draft, changeset: int | None = None, cause: int | None = None) -> None:
        if draft.writes:
            writes, marks = orjson.dumps(draft.writes).decode(), orjson.dumps(draft.marks).decode()
            self.rows.append((key, writes, marks, draft.number, draft.floor, *self.ids(shape), changeset, cause))
            if len(self.rows) == 1:
                self.backlog.append(self._flush)
            elif len(self.rows) >= HELD_AT_MOST:
                self._flush()

    def heads(self, shape: Shape, keys: Collection[str]) -> dict[str, Head]:
        table, wanted = self.table_id(shape.table), set(keys)
        held = {row[0]: (row[3], orjson.loads(row[2])) for row in self.rows if row[0] in wanted and row[5] == table}
        return ledger.heads(table, keys) | held

    def _flush(self) -> None:
        rows, self.rows = self.rows, []
        if len(rows) < 2 or not sql.on_postgres():
            sql.insert(LedgerEntry, COLUMNS, rows)
            return
        # Not COPY, which a backlog cannot take. JSON has no line break, and so needs no escaping as lines.
        keys, writes, marks, *numbers = zip(*rows, strict=True)
        arrays = ["%s::text[]", *["string_to_array(%s, chr(10))"] * 2, *["%s::bigint[]"] * len(numbers)]
        sql.execute(
            f"INSERT INTO {ledger.TABLE} ({', '.join(COLUMNS)}) SELECT {', '.join(f'unnest({a})' for a in arrays)}",
            [sql.listed(keys), "\n".join(writes), "\n".join(marks), *map(sql.listed, numbers)],
        )


def histories(table_id: int, floors: Mapping[str, int]) -> dict[str, History]:
    """Each record's entries from the given number on, or from further back if one of them reaches behind that."""
    columns = "key, number, floor, changeset_id, decision_id, cause, writes, marks, entry.id"
    if sql.on_postgres():
        # OFFSET keeps it one index lookup for each record, whatever the planner believes about a growing table.
        query = (
            f"SELECT {columns} FROM unnest(%s::text[], %s::integer[]) AS wanted(value, start), LATERAL "
            f"(SELECT {columns} FROM {ledger.TABLE} entry WHERE table_id = %s AND key = value AND number >= start "
            "ORDER BY number OFFSET 0) AS entry"
        )
        params = [sql.listed(floors), sql.listed(floors.values()), table_id]
    else:
        query = (
            f"SELECT entry.{columns} FROM json_each(%s) AS wanted CROSS JOIN {ledger.TABLE} AS entry "
            "ON table_id = %s AND entry.key = wanted.key AND number >= wanted.value"
        )
        params = [sql.dumps(floors), table_id]
    entries: dict[str, list[Entry]] = {key: [] for key in floors}
    newest: dict[str, Any] = {}
    deeper: dict[str, int] = {}
    loads, make = orjson.loads, tuple.__new__
    altered = alterations.of(table_id)
    for key, number, floor, changeset, decision, cause, writes, marks, pk in sql.fetch(query, params):
        if altered:
            writes, marks = altered.writes(pk, writes), altered.marks(pk, marks)
        entries[key].append(make(Entry, (number, changeset, decision, cause, writes and loads(writes))))
        newest[key] = marks
        if floor < number and floor < deeper.get(key, floors[key]):
            deeper[key] = floor
    found = {key: (entries[key], (entries[key][-1].number, loads(marks or "{}"))) for key, marks in newest.items()}
    return found | histories(table_id, deeper) if deeper else found
