"""Which records a stage has done already. A mark holds digests, never values."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import orjson

from inkover_agents.models import Mark
from inkover_agents.tables.job import Job, fingerprint
from inkover_staging import ledger, sql
from inkover_staging.columns import Text
from inkover_staging.effective import Record
from inkover_staging.models import Changeset, Proposal, Status, Tally

TAKEN_BACK = [Status.ROLLED_BACK, Status.WITHDRAWN]


class State(NamedTuple):
    recipe: str
    inputs: str  # All that the stage reads and cannot write.
    # For each field that it writes: the value that it read, the ledger's number for that, and what it proposed if any.
    cells: dict[str, list[Any]]
    reads: str  # The names of the inputs. Under two recipes, inputs compare only if these do.

    def dump(self) -> str:
        return sql.dumps(tuple(self))


def state_of(job: Job, record: Record, found: dict[str, Any]) -> State:
    texts, marks = record.live_text, record.marks
    inputs = [texts[name] for name in job.fields if name not in job.written and name not in job.stamps]
    cells = {name: [fingerprint(texts[name]), marks[name][2] if name in marks else 0] for name in job.written}
    return State(job.recipe, fingerprint([inputs, found]), cells, job.reads)


def with_proposals(state: str, values: Mapping[str, Text]) -> str:
    parsed = orjson.loads(state)
    for name, value in values.items():
        parsed[2][name].append(fingerprint(value))
    return sql.dumps(parsed)


def is_due(record: Record, now: State, then: State | None, *, afresh: bool) -> bool:
    """Whether the model has to see this record. With `afresh`, only people's answers spare it that."""
    settled = all(map(record.settled, now.cells))
    if then is None or then.cells.keys() != now.cells.keys() or then.reads != now.reads:
        return not settled
    if then.inputs != now.inputs or (not settled and (afresh or then.recipe != now.recipe)):
        return True
    return any(_moves(record, now, then)) and not _answered_anew(record, now, then)


def is_outdated(record: Record, now: State, then: State | None) -> bool:
    """For a record that is not due: whether its mark has yet to say against which inputs people answered it."""
    return then is None or then.recipe != now.recipe or _answered_anew(record, now, then)


def _answered_anew(record: Record, now: State, then: State) -> bool:
    """Answers that were all given since the mark are no news to each other."""
    return all(map(record.settled, now.cells)) and all(_moves(record, now, then))


def _moves(record: Record, now: State, then: State) -> Iterator[bool]:
    return (_has_moved(record, name, now.cells[name], then.cells[name]) for name in now.cells)


def _has_moved(record: Record, name: str, now: list[Any], then: list[Any]) -> bool:
    """The review of what the stage proposed is no news. An approved value that other code has put back is."""
    if name in record.answered:
        reviewed = len(then) > 2 and record.marks[name][1] in (ledger.APPROVED, ledger.CORRECTED)
        return not reviewed and now[0] not in (then[0], *then[2:])
    return now != then[:2] and now[0] not in then[2:]


def load(job: Job, keys: list[str]) -> dict[str, State]:
    """The marks that count: not those whose run, or whose own proposal, was rolled back."""
    table = job.dataset.row.table_id
    mine = Mark.objects.filter(sql.Among("key", keys), agent=job.context.run.agent_id, stage=job.name, table=table)
    rows = list(mine.values_list("key", "changeset", "state"))
    standing = Changeset.objects.filter(sql.Among("id", {row[1] for row in rows}), rolled_back_at=None)
    standing_ids = set(standing.values_list("pk", flat=True))
    partly = Tally.objects.filter(sql.Among("changeset_id", standing_ids), status__in=TAKEN_BACK, count__gt=0)
    undone = Proposal.objects.filter(
        sql.Among("key", keys),
        changeset__in=set(partly.values_list("changeset", flat=True)),
        table=table,
        status__in=TAKEN_BACK,
    )
    cleared = set(undone.values_list("key", "changeset"))
    return {
        key: State(*orjson.loads(state))
        for key, changeset, state in rows
        if changeset in standing_ids and (key, changeset) not in cleared
    }


def save(job: Job, states: Iterable[tuple[str, str]]) -> None:
    """Each is a key and a dumped state."""
    run, table = job.context.run, job.dataset.row.table_id
    for part in sql.batched(() if "try" in run.options else states, 1000):
        sql.execute(
            f"INSERT INTO {Mark._meta.db_table} (agent_id, table_id, changeset_id, stage, key, state) VALUES "
            + ", ".join([f"({run.agent_id:d}, {table:d}, {run.changeset_id:d}, %s, %s, %s)"] * len(part))
            + " ON CONFLICT (agent_id, stage, table_id, key) "
            "DO UPDATE SET changeset_id = excluded.changeset_id, state = excluded.state",
            [value for key, state in part for value in (job.name, key, state)],
        )
