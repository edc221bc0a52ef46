"""The one place where a proposal's status changes, so that the tallies and the unapplied records always agree."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django.db import connection, connections
from django.db.models import Count, QuerySet

from inkover_staging import sql, unapplied
from inkover_staging.models import UNAPPLIED, Proposal, Tally

# Changeset, dataset (0 for none), field and status.
Bucket = tuple[int, int, str, str]

TABLE = Proposal._meta.db_table
# When more than this many are settled at once, all records of their changeset are looked at.
BY_KEY = 20_000


def count(changes: Mapping[Bucket, int]) -> None:
    with connection.cursor() as cursor:
        cursor.executemany(
            f"INSERT INTO {Tally._meta.db_table} AS tally (changeset_id, dataset_number, field, status, count) "
            "VALUES (%s, %s, %s, %s, %s) ON CONFLICT (changeset_id, dataset_number, field, status) "
            "DO UPDATE SET count = tally.count + excluded.count",
            [(*bucket, change) for bucket, change in sorted(changes.items()) if change],
        )


def _shift(left: Iterable[tuple[Bucket, int]], status: str) -> int:
    changes: Counter[Bucket] = Counter()
    moved = 0
    for bucket, number in left:
        changes[bucket] -= number
        changes[(*bucket[:3], status)] += number
        moved += number
    count(changes)
    return moved


def move_all(proposals: QuerySet[Proposal], status: str, **values: Any) -> int:
    """Give these proposals a status. The caller holds the organization's clock."""
    grouped = proposals.order_by().values_list("changeset_id", "dataset_id", "field", "status").annotate(n=Count("*"))
    left = [((changeset, dataset or 0, field, old), n) for changeset, dataset, field, old, n in grouped]
    if not left:
        return 0
    crossing = [(bucket, n) for bucket, n in left if (bucket[3] in UNAPPLIED) != (status in UNAPPLIED)]
    settled = _keys(proposals, crossing) if crossing and status not in UNAPPLIED else {}
    if crossing and status in UNAPPLIED:
        unapplied.enter_all(proposals)
    proposals.update(status=status, **values)
    moved = _shift(left, status)
    for changeset, keys in settled.items():
        unapplied.tidy(changeset, keys)
    return moved


def _keys(proposals: QuerySet[Proposal], buckets: list[tuple[Bucket, int]]) -> Mapping[int, set[str] | None]:
    """Their records' keys by changeset, or None for too many."""
    if sum(number for _, number in buckets) > BY_KEY:
        return {bucket[0]: None for bucket, _ in buckets}
    keys = defaultdict(set)
    for changeset, key in proposals.filter(status__in=UNAPPLIED).order_by().values_list("changeset_id", "key"):
        keys[changeset].add(key)
    return keys


def move(ids: Sequence[int], status: str, **values: Any) -> int:
    return move_all(Proposal.objects.filter(sql.Among("id", ids)), status, **values) if ids else 0


def move_known(ids: Sequence[int], left: Mapping[Bucket, int], status: str, decision_id: int) -> None:
    """Like `move`, for a caller that knows which tallies they leave. It clears their notes, and reads nothing.

    If they were open, the caller ends with `unapplied.tidy`.
    """
    if ids:
        _shift(left.items(), status)
        # The subquery spares PostgreSQL's planner a look at every id.
        chosen = "id = ANY((SELECT %s::bigint[])::bigint[])" if sql.on_postgres() else sql.among("id")
        sql.execute(
            f"UPDATE {TABLE} SET status = %s, decision_id = %s, note = NULL WHERE {chosen}",
            [str(status), decision_id, sql.listed(ids)],
        )


def annotate(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Set columns that differ from one proposal to the next. Each row ends with the proposal's id."""
    if len(rows) >= sql.COPY_FROM and sql.on_postgres():
        types = ["bigint" if column.endswith("_id") else "text" for column in columns] + ["bigint"]
        sql.execute(
            f"UPDATE {TABLE} SET {', '.join(f'{column} = given.{column}' for column in columns)} "
            f"FROM unnest({', '.join(f'%s::{kind}[]' for kind in types)}) AS given({', '.join(columns)}, proposal) "
            "WHERE id = given.proposal",
            [sql.listed(values) for values in zip(*rows, strict=True)],
        )
    elif rows:
        with connection.cursor() as cursor:
            cursor.executemany(f"UPDATE {TABLE} SET {', '.join(f'{c} = %s' for c in columns)} WHERE id = %s", rows)


def tune(*, using: str, **kwargs: Any) -> None:
    """With room for a second copy of each row on its page, PostgreSQL changes a status and touches no index.

    Its planner takes a new changeset for empty until the table is analyzed, by default after a tenth more rows.
    """
    if (database := connections[using]).vendor == "postgresql":
        with database.cursor() as cursor:
            cursor.execute(
                f"ALTER TABLE IF EXISTS {TABLE} "
                "SET (fillfactor = 45, autovacuum_analyze_scale_factor = 0, autovacuum_analyze_threshold = 20000)"
            )
