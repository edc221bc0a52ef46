"""A feed stage's part of a definition, and what it means for its dataset."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from inkover_agents.feeds import sources
from inkover_staging import ownership
from inkover_staging.columns import Column, title_among
from inkover_staging.datasets import BoundDataset
from inkover_staging.errors import InvalidInput
from inkover_staging.shapes import shape_of

# A feed goes through whole price lists, and what it costs is bounded by its file.
DEFAULT_CHANGES = 1_000_000

_TEXT = {"type": "string", "minLength": 1}
_PAIRS = {"type": "object", "additionalProperties": _TEXT}
KEYS: dict[str, Any] = {
    "feed": _TEXT,
    "source": _TEXT,
    "match": {"type": "array", "items": _TEXT, "uniqueItems": True, "minItems": 1},
    "columns": _PAIRS,
    "related": _PAIRS,
    "create": {"type": "boolean"},
    "blank": {"enum": ["keep", "clear"]},
    "decimal": {"enum": [".", ","]},
    "dates": {"enum": ["dmy", "mdy", "ymd"]},
    "sheet": _TEXT,
    "header_line": {"type": "integer", "minimum": 1, "maximum": 10_000},
    "delimiter": _TEXT,
    "encoding": _TEXT,
}


@dataclass(frozen=True)
class Plan:
    dataset: BoundDataset
    match: list[Column]
    written: list[Column]
    all_named: bool  # Otherwise, a field that the file has no column for is left out.
    related: dict[str, list[Column]]  # For each relation, the fields by which a cell may name its record.


def plan(stage: Mapping[str, Any], datasets: Mapping[str, BoundDataset]) -> Plan:
    """Raises InvalidInput unless the stage keeps within its agent's rights and the operator's sources."""
    dataset = datasets.get(stage["feed"])
    if dataset is None or not dataset.writable:
        raise InvalidInput(f"It needs {stage['feed']!r} under datasets, with fields to write.")
    sources.check(stage.get("source", ""), dataset.organization)
    match = _match(stage, dataset)
    matched = {column.name for column in match}
    named = [name for name in stage.get("columns", ()) if name not in matched]
    if barred := [name for name in named if name not in dataset.writable]:
        raise InvalidInput(
            f"columns: {barred[0]!r} is not a field that it may write: {', '.join(dataset.writable)}. "
            "Each entry is `field: column of the file`."
        )
    written = [dataset.writable[name] for name in named or dataset.writable if name not in matched]
    if stage.get("create"):
        _check_create(dataset, match)
        if not dataset.business_key:  # So that a new record that waits, or was rejected, is not proposed every night.
            keyed = replace(dataset.registration, business_key=tuple(column.name for column in match))
            dataset = replace(dataset, registration=keyed)
    elif not written:
        raise InvalidInput("It has no field to write, other than those that it matches on.")
    relations = {column.name: column for column in [*match, *written] if column.related}
    if unknown := stage.get("related", {}).keys() - relations.keys():
        raise InvalidInput(f"related: {min(unknown)!r} is no relation among the feed's fields.")
    related = {name: _names_of(column, stage.get("related", {}).get(name)) for name, column in relations.items()}
    return Plan(dataset, match, written, bool(named), related)


def _match(stage: Mapping[str, Any], dataset: BoundDataset) -> list[Column]:
    keys = [column for column in dataset.shape.key_columns if column.name.isprintable()]
    known = {column.name: column for column in keys} | dataset.columns
    usual = dataset.business_key or ([] if dataset.shape.numbered else keys)
    names = stage.get("match") or [column.name for column in usual]
    if not names:
        raise InvalidInput("Say under `match` which fields tell a row's record, such as [sku].")
    for name in names:
        if name not in known or known[name].many or known[name].is_json:
            plain = ", ".join(name for name, column in known.items() if not column.many and not column.is_json)
            raise InvalidInput(f"match: {name!r} is not a field that it can match on: {plain}.")
    return [known[name] for name in names]


def _check_create(dataset: BoundDataset, match: list[Column]) -> None:
    if not dataset.registration.allow_create:
        raise InvalidInput(f"create: It needs `create: true` for {dataset.name} under datasets too.")
    given = [*dataset.writable.values(), *([] if dataset.shape.numbered else dataset.shape.key_columns)]
    if lacking := [column.name for column in match if column not in given]:
        raise InvalidInput(f"create: A new record needs its {lacking[0]}, so that must be a field that it may write.")


def _names_of(column: Column, wanted: str | None) -> list[Column]:
    """By default its name, or a key that is not just a number."""
    shape, hidden = shape_of(column.related), ownership.hidden_in(column.field.related_model)
    known = {c.name: c for c in [*shape.key_columns, *shape.shown.values()] if c.name not in hidden}
    known = {name: c for name, c in known.items() if not (c.many or c.is_json)}
    if wanted is None:
        title = title_among(known.values())
        return [title, *([] if shape.numbered else shape.key_columns[:1])] if title else shape.key_columns[:1]
    if wanted not in known:
        raise InvalidInput(f"related: {column.name} cannot be named by {wanted!r}. It can by: {', '.join(known)}.")
    return [known[wanted]]
