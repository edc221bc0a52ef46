"""The proposals that are still open, or were rejected: the ones that bear on anything new.

They are found through `UnappliedRecord`, which stands in for a partial index on the status. An index that mentions the
status would make PostgreSQL write every index of a proposal anew when it is decided, and that is slow.
"""

from collections.abc import Collection, Iterable
from typing import Any

from django.db import connections
from django.db.models import OuterRef, Q, QuerySet, Subquery

from inkover_staging import sql
from inkover_staging.models import UNAPPLIED, Proposal, Tally, UnappliedRecord

RECORDS, PROPOSALS = UnappliedRecord._meta.db_table, Proposal._meta.db_table
IS_UNAPPLIED = f"status IN {UNAPPLIED}"
ON_RECORD = " AND ".join([*(f"proposal.{c} = record.{c}" for c in ("changeset_id", "table_id", "key")), IS_UNAPPLIED])
BALLAST = 1000


def unapplied(
    table_id: int, keys: Iterable[str], columns: str, condition: str = "TRUE", *, besides: int = 0
) -> list[Any]:
    """Rows of these columns, which start with `id`, oldest first. Both strings are SQL written in this codebase."""
    if sql.on_postgres():
        # OFFSET keeps it one index lookup for each key. With the statistics of a table that has just grown, the planner
        # would read all that is open for each batch.
        source = (
            f"SELECT proposal.* FROM {sql.members()}, "
            f"LATERAL (SELECT * FROM {RECORDS} WHERE key = value AND table_id = %s AND changeset_id <> %s OFFSET 0) "
            f"AS record, LATERAL (SELECT * FROM {PROPOSALS} proposal WHERE {ON_RECORD} OFFSET 0) AS proposal"
        )
    else:
        source = (
            f"SELECT proposal.* FROM {sql.members()} CROSS JOIN {RECORDS} AS record "
            "ON record.key = wanted.value AND record.table_id = %s AND record.changeset_id <> %s "
            f"CROSS JOIN {PROPOSALS} AS proposal ON {ON_RECORD}"
        )
    params = [sql.listed(dict.fromkeys(keys)), table_id, besides]
    return sorted(sql.fetch(f"SELECT {columns} FROM ({source}) AS found WHERE {condition}", params))


def on_table(table_id: int, keys: Collection[str] | None = None) -> QuerySet[Proposal]:
    """All of them on a table, or on some of its records."""
    where = Q(table=table_id) if keys is None else Q(table=table_id, key__in=keys)
    changesets = UnappliedRecord.objects.filter(where).values("changeset")
    return Proposal.objects.filter(where, changeset__in=changesets, status__in=UNAPPLIED)


def records_with(proposals: QuerySet[Proposal]) -> QuerySet[UnappliedRecord]:
    """The records that have one of these proposals, which are open or rejected."""
    its_own = proposals.filter(changeset=OuterRef("changeset"), table=OuterRef("table"), key=OuterRef("key"))
    # Not EXISTS, which the planner would turn into a join of its own choosing.
    return UnappliedRecord.objects.alias(found=Subquery(its_own.values("pk")[:1])).filter(found__isnull=False)


def enter(changeset_id: int, table_id: int, keys: Collection[str]) -> None:
    """The changeset now has such a proposal on each of these records."""
    if keys:
        _insert(f"SELECT %s, %s, value FROM {sql.members()}", [changeset_id, table_id, sql.listed(keys)])


def enter_all(proposals: QuerySet[Proposal]) -> None:
    records = proposals.filter(table__isnull=False).order_by().values_list("changeset", "table", "key").distinct()
    _insert(*records.query.sql_with_params())


def _insert(select: str, params: Any) -> None:
    # SQLite needs the WHERE to tell this ON from a join's.
    source = f"SELECT * FROM ({select}) AS given WHERE TRUE"
    sql.execute(f"INSERT INTO {RECORDS} (changeset_id, table_id, key) {source} ON CONFLICT DO NOTHING", params)


def tidy(changeset_id: int, keys: Collection[str] | None) -> None:
    """Drop those of the changeset's records, or of the ones with these keys, on which it has no such proposal left."""
    some = f"SELECT 1 FROM {Tally._meta.db_table} WHERE changeset_id = %s AND count > 0 AND {IS_UNAPPLIED}"
    query = (
        f"DELETE FROM {RECORDS} AS record WHERE changeset_id = %s "
        f"AND (NOT EXISTS ({some}) OR (SELECT 1 FROM {PROPOSALS} proposal WHERE {ON_RECORD} LIMIT 1) IS NULL)"
    )
    if keys is None:
        sql.execute(query, [changeset_id, changeset_id])
    else:
        sql.execute(f"{query} AND {sql.among('key')}", [changeset_id, changeset_id, sql.listed(keys)])


def add_ballast(*, using: str, **kwargs: Any) -> None:
    """Rows of table 0 and changeset 0, which do not exist, so that PostgreSQL never finds this table all but empty.

    An approval empties it. A planner that last saw it so would read all of it for each key of the next large staging.
    """
    if (database := connections[using]).vendor == "postgresql" and RECORDS in database.introspection.table_names():
        with database.cursor() as cursor:
            cursor.execute(
                f"INSERT INTO {RECORDS} (changeset_id, table_id, key) "
                f"SELECT 0, 0, generate_series(1, {BALLAST}) ON CONFLICT DO NOTHING"
            )
