"""The values that a record has held, and which of them tell that it is this record."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import orjson
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from inkover_approvals.writing.paths import histories
from inkover_staging import alterations, sql
from inkover_staging.columns import Column, Text
from inkover_staging.datasets import BoundDataset
from inkover_staging.models import LedgerEntry, Op, Proposal, Reading
from inkover_staging.shapes import Shape

# Anything shorter turns up by chance.
MIN_TEXT, MIN_NUMBER = 5, 7


def proposals_of(dataset: BoundDataset, key: str) -> QuerySet[Proposal]:
    return Proposal.objects.filter(Q(key=key) | Q(op=Op.CREATE, final=key), table=dataset.row.table_id)


def history_rows(shape: Shape, key: str) -> Iterator[QuerySet[Any]]:
    """What django-simple-history keeps of the record."""
    same = {c.field.attname: c.decode(part) for c, part in zip(shape.key_columns, shape.key_parts(key), strict=True)}
    return (history._base_manager.filter(**same) for _, history in histories(shape.meta.concrete_model))


def telling_and_shared(dataset: BoundDataset, key: str) -> tuple[set[str], set[str]]:
    """A value that another record of the dataset has too, or may get, is that one's as well."""
    held: dict[str, set[str]] = defaultdict(set)
    for name, text in _cells(dataset, key):
        if text and (column := dataset.shape.columns.get(name)) and not (column.related or column.field.choices):
            held[name] |= {part for part in _parts(column, text) if _long_enough(part)}
    values = set().union(*held.values())
    others = Proposal.objects.filter(table=dataset.row.table_id, op=Op.UPDATE).exclude(key=key)
    shared: set[Any] = set(others.filter(sql.Among("value", values)).values_list("value", flat=True).distinct())
    rest = dataset.records().exclude(pk=dataset.shape.pk_of(key))
    shared |= {value for name in held for value in held[name] if _held_by(rest, dataset.shape.columns[name], value)}
    return {value.strip() for value in values - shared}, shared


def _cells(dataset: BoundDataset, key: str) -> Iterator[tuple[str, Text]]:
    shape, table, altered = dataset.shape, dataset.row.table_id, alterations.of(dataset.row.table_id)
    yield from shape.read([key]).get(key, {}).items()
    for pk, writes in LedgerEntry.objects.filter(table=table, key=key).values_list("pk", "writes"):
        for name, before, after, *_ in orjson.loads(altered.writes(pk, writes) or "[]"):
            yield from ((name, before), (name, after))
    for cells in Reading.objects.filter(table=table, key=key).values_list("cells", flat=True).distinct():
        yield from orjson.loads(cells).items()
    for proposal in proposals_of(dataset, key):
        if proposal.op == Op.CREATE:
            yield from orjson.loads(proposal.value or "{}").items()
        for text in (proposal.value, proposal.seen, proposal.found, proposal.final) if proposal.op == Op.UPDATE else ():
            yield altered.since_proposal(proposal.pk).cell(proposal.field, text)
    for rows in history_rows(shape, key):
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
