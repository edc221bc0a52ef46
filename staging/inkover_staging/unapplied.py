"""The proposals on some records that are still open, or were rejected: the ones that bear on anything new."""

from collections.abc import Iterable
from typing import Any

from inkover_staging import sql
from inkover_staging.models import Proposal
from inkover_staging.models.changesets import UNAPPLIED_SQL


def unapplied(table_id: int, keys: Iterable[str], columns: str, condition: str = "TRUE") -> list[Any]:
    """Rows of these columns, which start with `id`, oldest first. Both strings are SQL written in this codebase."""
    table = Proposal._meta.db_table
    if sql.on_postgres():
        # OFFSET keeps it one index lookup for each key. With the statistics of a table that has just grown, the planner
        # would read all that is open for each batch.
        source = (
            f"unnest(%s::text[]) AS wanted(record), LATERAL (SELECT * FROM {table} "
            f"WHERE key = record AND table_id = %s AND {UNAPPLIED_SQL} OFFSET 0) AS proposal WHERE"
        )
    else:
        source = f"{table} WHERE {sql.among('key')} AND table_id = %s AND {UNAPPLIED_SQL} AND"
    return sorted(
        sql.fetch(f"SELECT {columns} FROM {source} ({condition})", [sql.listed(dict.fromkeys(keys)), table_id])
    )
