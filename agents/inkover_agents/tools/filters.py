"""A model's search, as a queryset. Only the fields that its agent may read can be named."""

from functools import reduce
from operator import or_
from typing import Any

from django.core.exceptions import FieldError, ValidationError
from django.db.models import Q, QuerySet

from inkover_agents.schemas import closed
from inkover_agents.text import storable
from inkover_staging.changes import explain
from inkover_staging.columns import Column
from inkover_staging.datasets import BoundDataset
from inkover_staging.errors import InvalidInput

_TEXTUAL = {"contains": "icontains", "starts_with": "istartswith", "ends_with": "iendswith"}
_ORDERED = ("gt", "gte", "lt", "lte")
OPERATORS = ["eq", "ne", "in", *_TEXTUAL, *_ORDERED, "empty", "not_empty"]

PARAMETERS = {
    "query": {"type": "string", "maxLength": 1000, "description": "Text to find in any text field."},
    "filters": {
        "type": "array",
        "maxItems": 20,
        "description": "All must hold, for the live value.",
        "items": closed({"field": {"type": "string"}, "op": {"enum": OPERATORS}, "value": {}}, "field"),
    },
}


def column_of(dataset: BoundDataset, name: str) -> Column:
    if name not in dataset.columns:
        raise InvalidInput(f"{dataset.name} has no field {name!r:.80}. It has: {', '.join(dataset.columns)}.")
    return dataset.columns[name]


def matching(dataset: BoundDataset, arguments: dict[str, Any]) -> QuerySet[Any]:
    records = dataset.records()
    if query := storable(arguments.get("query", "")):
        texts = [Q(**{f"{c.field.attname}__icontains": query}) for c in dataset.columns.values() if c.is_text]
        records = records.filter(reduce(or_, texts)) if texts else records.none()
    for given in arguments.get("filters", ()):
        column, op = column_of(dataset, given["field"]), given.get("op", "eq")
        try:
            condition = _condition(column, op, given.get("value"))
            if column.many:  # A join would repeat records.
                condition = Q(pk__in=dataset.shape.everything().filter(condition).values("pk"))
            records = records.exclude(condition) if op in ("ne", "not_empty") else records.filter(condition)
        except ValidationError as error:
            raise InvalidInput(f"{column.name}: {explain(error)}") from None
        except (FieldError, TypeError, ValueError):
            raise InvalidInput(f"{column.name} cannot be filtered with {op} and this value.") from None
    return records


def _condition(column: Column, op: str, value: Any) -> Q:
    path = column.field.name if column.many else column.field.attname
    if op in ("empty", "not_empty") or (value is None and op in ("eq", "ne")):
        return Q(**{f"{path}__isnull": True}) | (Q(**{path: ""}) if column.is_text else Q())
    if op in _TEXTUAL:
        return Q(**{f"{path}__{_TEXTUAL[op]}": storable(str(value))})
    single = getattr(column, "item", column)
    if op == "in":
        if not isinstance(value, list) or len(value) > 500:
            raise ValidationError("`in` takes a list of at most 500 values.")
        return Q(**{f"{path}__in": [single.decode(single.parse_key(item)) for item in value]})
    return Q(**{f"{path}__{op if op in _ORDERED else 'exact'}": single.decode(single.parse_key(value))})
