"""A page of a dataset's effective view."""

from collections.abc import Mapping
from html import escape
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.utils.safestring import SafeString, mark_safe

from inkover_approvals.desk import values
from inkover_approvals.desk.names import Names
from inkover_staging import effective
from inkover_staging.columns import Column
from inkover_staging.datasets import BoundDataset
from inkover_staging.effective import Record
from inkover_staging.errors import InvalidInput, NotFound

A_PAGE = 50
# An imported file of up to this many records keeps its order. Anything else comes in the order of its key's index.
IN_FILE_ORDER = 20_000


class Grid(NamedTuple):
    columns: list[str]
    rows: list[SafeString]
    after: str | None


def key_in(dataset: BoundDataset, text: Any) -> str:
    try:
        return dataset.shape.parse_key(text)
    except ValidationError:
        raise NotFound(f"{dataset.name} has no such record.") from None


def page(dataset: BoundDataset, given: Mapping[str, Any]) -> Grid:
    records, after = dataset.records(), given.get("after", "")
    keyed_file = bool(dataset.row.schema) and not dataset.shape.numbered
    in_order = keyed_file and not records.order_by()[IN_FILE_ORDER:].exists()
    records = _search(dataset, records, given.get("q", "").strip())
    if key := given.get("key"):
        records = records.filter(pk=dataset.shape.pk_of(key_in(dataset, key)))
    if in_order:
        start = int(after) if after.isdecimal() and len(after) < 9 else 0
        found = effective.view(dataset, records[start : start + A_PAGE + 1])
    else:
        records = records.filter(pk__gt=dataset.shape.pk_of(key_in(dataset, after))) if after else records
        found = effective.view(dataset, records.order_by("pk")[: A_PAGE + 1])
    following = None if len(found) <= A_PAGE else str(start + A_PAGE) if in_order else found[A_PAGE - 1].key_text
    columns = [column for column in dataset.columns.values() if column not in dataset.shape.key_columns]
    names = Names(dataset.organization)
    for record in found:
        for column in columns:
            names.want(column, record.pending_text.get(column.name, record.live_text[column.name]))
    return Grid([column.name for column in columns], [_row(r, columns, names) for r in found[:A_PAGE]], following)


def _search(dataset: BoundDataset, records: QuerySet[Any], text: str) -> QuerySet[Any]:
    if "\0" in text:
        raise InvalidInput("A search cannot hold a NUL character.")
    if not text:
        return records
    found = Q(pk__in=[])
    for column in dataset.columns.values():
        found |= Q(**{f"{column.field.name}__icontains": text}) if column.is_text else Q()
    try:
        return records.filter(found | Q(pk=dataset.shape.pk_of(key_in(dataset, text))))
    except NotFound:
        return records.filter(found)


def _row(record: Record, columns: list[Column], names: Names) -> SafeString:
    answered, key = record.answered, escape(record.key_text)
    doomed = ' <span class="ink-pencil">delete</span>' * record.pending_delete
    cells = [f'<tr data-key="{key}"><th scope="row">{escape(record.key_text[:40])}{doomed}</th>']
    for column in columns:
        name = column.name
        html = values.brief(names.glance(column, record.pending_text.get(name, record.live_text[name])), 40)
        if name in record.pending_text:
            cells.append(f'<td tabindex="-1" class="unconfirmed">{values.pencil(html)}</td>')
        else:
            cells.append(f'<td tabindex="-1">{values.answer(html) if name in answered else html}</td>')
    return mark_safe("".join(cells) + "</tr>")
