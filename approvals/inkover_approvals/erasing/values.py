"""The values that a record has held, and which of them tell that it is this record."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import orjson
from django.core.exceptions import ValidationError
from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast

from inkover_approvals.erasing.trail import Trail
from inkover_staging import alterations, sql
from inkover_staging.columns import Column, Text
from inkover_staging.datasets import BoundDataset
from inkover_staging.models import Op, Proposal

# Anything shorter turns up by chance.
MIN_TEXT, MIN_NUMBER = 5, 7

Held = dict[str, set[str]]  # By column.


def held(trail: Trail) -> Held:
    """Those that are worth searching for."""
    found: Held = defaultdict(set)
    for name, text in _cells(trail):
        if text and (column := trail.dataset.shape.columns.get(name)) and not (column.related or column.field.choices):
            found[name] |= {part for part in _parts(column, text) if _long_enough(part)}
    return found


def telling_and_shared(dataset: BoundDataset, key: str, held: Held) -> tuple[set[str], set[str]]:
    """A value that another record of the dataset has too, or may get, is that one's as well."""
    values = set().union(*held.values())
    others = Proposal.objects.filter(table=dataset.row.table_id, op=Op.UPDATE).exclude(key=key)
    shared: set[Any] = set(others.filter(sql.Among("value", values)).values_list("value", flat=True).distinct())
    rest = dataset.records().exclude(pk=dataset.shape.pk_of(key))
    for name, some in held.items():
        shared |= {value for value in some - shared if _held_by(rest, dataset.shape.columns[name], value)}
    return {value.strip() for value in values - shared}, shared


def _cells(trail: Trail) -> Iterator[tuple[str, Text]]:
    shape, altered = trail.dataset.shape, alterations.of(trail.dataset.row.table_id)
    yield from shape.read([trail.key]).get(trail.key, {}).items()
    for pk, writes in trail.entries.values_list("pk", "writes"):
        for name, before, after, *_ in orjson.loads(altered.writes(pk, writes) or "[]"):
            yield from ((name, before), (name, after))
    for cells in trail.readings().values_list("cells", flat=True).distinct():
        yield from orjson.loads(cells).items()
    for proposal in trail.proposals():
        since = altered.since_proposal(proposal.pk)
        if proposal.op == Op.CREATE:
            yield from since.row(orjson.loads(proposal.value or "{}")).items()
        elif proposal.op == Op.UPDATE:
            for text in (proposal.value, proposal.seen, proposal.found, proposal.final):
                yield since.cell(proposal.field, text)
    for rows in trail.history_rows():
        for row in rows.values().iterator():
            kept = (column for column in shape.columns.values() if column.field.attname in row)
            yield from ((column.name, column.encode(row[column.field.attname])) for column in kept)


def _parts(column: Column, text: Any) -> Iterator[str]:
    """Of JSON, each text inside it."""
    waiting = [orjson.loads(text) if column.is_json else text]
    while waiting:
        if isinstance(part := waiting.pop(), dict | list):
            waiting += part.values() if isinstance(part, dict) else part
        elif isinstance(part, str):
            yield part


def _long_enough(value: str) -> bool:
    worded = any(map(str.isalpha, value))
    return len(value.strip().encode()) >= (MIN_TEXT if worded else MIN_NUMBER) and value not in ("true", "false")


def _held_by(records: QuerySet[Any], column: Column, value: str) -> bool:
    if column.is_json:
        as_text = records.alias(inkover_text=Cast(column.field.attname, TextField()))
        return as_text.filter(inkover_text__contains=value).exists()
    try:
        return records.filter(column.among([column.parse(column.to_json(value), validate=False)])).exists()
    except (ValidationError, ValueError):  # The field has had another type since.
        return False
