"""The proposals on some records that are still open, or were rejected: the ones that bear on anything new."""

from collections.abc import Iterable
from typing import Any

from inkover_staging import sql
from inkover_staging.models import Proposal
from inkover_staging.models.changesets import UNAPPLIED_SQL


def unapplied(table_id: int, keys: Iterable[str], columns: str, condition: str = "TRUE") -> list[Any]:
    """Rows of these columns, which start with `id`, oldest first. Both strings are SQL written in this codebase."""
    return sorted(
        sql.fetch(
            f"SELECT {columns} FROM {Proposal._meta.db_table} "
            f"WHERE table_id = %s AND {sql.among('key')} AND {UNAPPLIED_SQL} AND ({condition})",
            [table_id, sql.listed(keys)],
        )
    )
