"""The ledger's format, and what it says now about each cell.

A record's entries are numbered. Each lists its `writes`, and repeats the record's `marks`: for every cell that the
ledger has followed, `[value, how, number]` of the write that stands. So the newest entry alone says what is an answer,
and reading it costs the same however long the history is. The cell `EXISTS` says whether the record is there at all.

An item of `writes` starts with `[column, live value before, live value after, how]`, and goes on:

| how                | then                          | means                                                         |
| OUTSIDE to EDITED  | proposal, under, under's how  | a write, over entry `under`'s (0: a value that none explains) |
| LIFT               | by, [numbers]                 | these are now the writes that `by` has taken back             |
| RELEASE            | number, released              | that write stops, or starts again, to count as an answer      |
| RELINK             | number, [keys]                | each write after that one has these links too                 |

`by` is the changeset that was rolled back, or minus the id of a decision that was undone for good. A value that other
code wrote has no entry of its own: it takes minus the number of the entry that first met it.
"""

from collections.abc import Iterable
from typing import Any

import orjson

from inkover_staging import alterations, sql
from inkover_staging.columns import Text
from inkover_staging.models import LedgerEntry

# How a value came to be. A released answer has the negative.
OUTSIDE = 0  # Other code wrote it, or it was always there.
DERIVED = 1  # The model's own code wrote it, beside a value that a person decided or edited.
APPROVED = 2
CORRECTED = 3
EDITED = 4
LIFT = 8
RELEASE = 9
RELINK = 10

EXISTS, PRESENT = "", "1"

Mark = list[Any]
Marks = dict[str, Mark]
Head = tuple[int, Marks]

NO_HEAD: Head = (0, {})
TABLE = LedgerEntry._meta.db_table


def heads(table_id: int, keys: Iterable[str]) -> dict[str, Head]:
    """The number and the marks of each record's newest entry."""
    newest = f"FROM {TABLE} WHERE table_id = %s AND key = wanted.value ORDER BY number DESC LIMIT 1"
    if sql.on_postgres():
        query = f"SELECT value, head.* FROM {sql.members()}, LATERAL (SELECT number, marks, id {newest}) AS head"
    else:
        query = (
            f"SELECT head.key, number, marks, head.id FROM {sql.members()} "
            f"CROSS JOIN {TABLE} AS head ON head.id = (SELECT id {newest})"
        )
    found, loads = sql.fetch(query, [sql.listed(keys), table_id]), orjson.loads
    if found and (altered := alterations.of(table_id)):
        found = [(key, number, altered.marks(pk, marks), pk) for key, number, marks, pk in found]
    return {key: (number, loads(marks) if marks else {}) for key, number, marks, _ in found}


def is_answer(mark: Mark | None, live: Text) -> bool:
    """Whether a person's word stands in this cell. It lapses when other code changes the value."""
    return mark is not None and mark[1] >= APPROVED and mark[0] == live


def overrules(mark: Mark | None, live: Text, changing: bool) -> bool:
    """Whether the cell's answer wins over a run. On a changing field, only a typed one does."""
    return mark is not None and mark[1] >= (CORRECTED if changing else APPROVED) and mark[0] == live
