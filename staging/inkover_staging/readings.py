"""What a run has read. It is what its proposals replace, and what a rollback warns about."""

from collections.abc import Iterable, Mapping

import orjson
from django.db.models import Q

from inkover_staging import sql
from inkover_staging.fence import bookkeeping
from inkover_staging.models import Changeset, Reading
from inkover_staging.shapes import Row


def remember(changeset_id: int, table_id: int, rows: Mapping[str, Row], token: int) -> None:
    with bookkeeping():
        behind = Q(last_read=None) | Q(last_read__lt=token)
        Changeset.objects.filter(behind, pk=changeset_id).update(last_read=token)
        sql.insert(
            Reading,
            ["changeset_id", "table_id", "key", "tick", "cells"],
            [(changeset_id, table_id, key, token, sql.dumps(row)) for key, row in rows.items()],
        )


def recall(changeset_id: int, table_id: int, keys: Iterable[str]) -> dict[str, Row]:
    """Each cell's live value when it was last read."""
    readings = Reading.objects.filter(changeset=changeset_id, table=table_id)
    rows: dict[str, Row] = {}
    if readings.exists():
        for _, key, cells in sorted(readings.filter(sql.Among("key", keys)).values_list("id", "key", "cells")):
            rows.setdefault(key, {}).update(orjson.loads(cells))
    return rows
