"""The dataset tools. Each works on a dataset that is already narrowed to the agent's rights."""

from collections import Counter
from contextlib import suppress
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Count

from inkover_agents.schemas import BadAnswer, closed, conform
from inkover_agents.text import as_text
from inkover_agents.tools import filters
from inkover_agents.tools.base import Call, Result, Tool
from inkover_staging import effective
from inkover_staging.datasets import BoundDataset
from inkover_staging.errors import InvalidInput, NotFound
from inkover_staging.words import shorten

PAGE_CHARACTERS = 24_000
MAX_LISTED_OUTCOMES = 50


def can_write(dataset: BoundDataset) -> bool:
    rights = dataset.registration
    return bool(rights.writable or rights.allow_create or rights.allow_delete)


def describe(dataset: BoundDataset) -> str:
    """The dataset, as a model is told of it."""
    fields = []
    for name, column in dataset.columns.items():
        kind = "text" if column.is_text else column.field.get_internal_type().removesuffix("Field")
        if column.related:
            kind = f"{'list of keys' if column.many else 'key'} of {column.related._meta.verbose_name}"
        elif column.field.choices:
            kind = "one of " + as_text([choice for choice, _ in column.field.flatchoices[:50]])
        fields.append(f"{as_text([name])[1:-1]} ({kind}{', writable' * (name in dataset.registration.writable)})")
    rights = dataset.registration
    more = " You may create records." * rights.allow_create + " You may delete records." * rights.allow_delete
    return f"{dataset.name}: {', '.join(fields) or 'no fields'}.{more}"


def show(record: effective.Record, longest: int) -> dict[str, Any]:
    """A record for a model: its effective values, and what people have said about them."""
    values, shape = record.as_json(), record.dataset.shape
    cut = [name for name, value in values.items() if isinstance(value, str | list | dict) and len(str(value)) > longest]
    notes = {
        "cut_short": cut,
        "unconfirmed": sorted(record.unconfirmed),
        "settled_by_a_person": sorted(name for name in record.answered if record.settled(name)),
        "rejected": [rejection._asdict() for rejection in record.rejections[-10:]],
        "pending_delete": record.pending_delete,
    }
    values |= {name: shorten(as_text(values[name]), longest) for name in cut}
    key = record.key if shape.numbered else record.key_text
    return {"key": key, "values": values} | {name: note for name, note in notes.items() if note}


def _key(dataset: BoundDataset, given: Any) -> str:
    try:
        return dataset.shape.parse_key(given)
    except ValidationError:
        raise NotFound(f"{dataset.name} has no record with the key {given!r:.80}.") from None


def _dataset(call: Call) -> BoundDataset:
    return call.context.dataset(call.arguments.get("dataset") or None)


def search_records(call: Call) -> Any:
    dataset, limit = _dataset(call), min(int(call.arguments.get("limit", 50)), 200)
    records = filters.matching(dataset, call.arguments).order_by("pk")
    if (after := call.arguments.get("after")) not in (None, ""):
        records = records.filter(pk__gt=dataset.shape.pk_of(_key(dataset, after)))
    found = effective.view(dataset, records[:limit], call.context.changeset)
    page: list[dict[str, Any]] = []
    room = PAGE_CHARACTERS
    for record in found:
        shown = show(record, 1000)
        if (room := room - len(as_text(shown))) < 0 and page:
            break
        page.append(shown)
    more = len(page) < len(found) or (len(found) == limit and records.filter(pk__gt=found[-1].key).exists())
    return {"records": page, "next_after": page[-1]["key"] if more else None}


def get_record(call: Call) -> Any:
    dataset = _dataset(call)
    key = _key(dataset, call.arguments["key"])
    for records in dataset.shape.narrow(dataset.records(), [key]):
        for record in effective.view(dataset, records, call.context.changeset):
            return show(record, PAGE_CHARACTERS)
    raise NotFound(f"{dataset.name} has no record with the key {key!r:.80}.")


def count_records(call: Call) -> Any:
    return {"count": filters.matching(_dataset(call), call.arguments).count()}


def distinct_values(call: Call) -> Any:
    dataset, limit = _dataset(call), min(int(call.arguments.get("limit", 50)), 200)
    column = filters.column_of(dataset, call.arguments["field"])
    if column.many or column.is_json:
        raise InvalidInput(f"{column.name} holds lists or objects, whose distinct values cannot be counted.")
    groups = filters.matching(dataset, call.arguments).values_list(column.selected).annotate(inkover_count=Count("*"))
    found = list(groups.order_by("-inkover_count", column.selected)[: limit + 1])
    values = [(column.to_json(column.encode(value)), count) for value, count in found[:limit]]
    return {
        "values": [{"value": shorten(v, 200) if isinstance(v, str) else v, "count": count} for v, count in values],
        "more": len(found) > limit,
    }


def _change(given: dict[str, Any]) -> dict[str, Any]:
    """Models spell "left out" as null or as empty text. What an agent has `seen` is on record: it has no say in it."""
    change = {name: part for name, part in given.items() if name != "seen" and part not in (None, "")}
    if any(isinstance(change.get(name), str) for name in ("values", "confidence", "quotes")) or "op" in change:
        with suppress(BadAnswer):
            return conform(change, _CHANGE)
    return change


def propose_changes(call: Call) -> Result:
    changes = [_change(change) for change in call.arguments["changes"]]
    outcomes = call.context.stage(_dataset(call).name, changes, step=call.step)
    counts = Counter(outcome.status for outcome in outcomes)
    notable = [o for o in outcomes if o.status != "unchanged" and (o.reason or not o.field)]
    notable.sort(key=lambda outcome: outcome.status == "pending")
    listed = [{name: part for name, part in o._asdict().items() if part} for o in notable[:MAX_LISTED_OUTCOMES]]
    return Result({"counts": counts, "outcomes": listed}, failed=counts.keys() <= {"invalid", "rejected"})


_DATASET = {"dataset": {"type": "string"}}
_KEY = {"type": ["string", "integer"]}
_LIMIT = {"limit": {"type": "integer", "minimum": 1, "description": "At most 200."}}
_CHANGE = {
    "type": "object",
    "properties": {
        "key": _KEY,
        "values": {"type": "object", "description": "Field names and their new values."},
        "op": {"enum": ["update", "create", "delete"]},
        "ref": {"type": "string", "description": 'Names a created record. Another value can then be {"ref": NAME}.'},
        "reason": {"type": "string"},
        "confidence": {"type": "number", "description": "From 0 to 1. A delete needs it."},
        "quote": {"type": "string", "description": "The exact words that it rests on, from something that you read."},
        "quotes": {"type": "object", "description": "In place of quote: one for each field, by its name."},
    },
}
# Staging judges each change by itself, so one bad change must not turn the others away here.
_ANY_CHANGE = {"type": "object"}

TOOLS = {
    tool.name: tool
    for tool in [
        Tool(
            "search_records",
            "List records in the order of their keys. For the next page, pass next_after as after.",
            closed({**_DATASET, **filters.PARAMETERS, **_LIMIT, "after": _KEY}),
            search_records,
            "dataset",
        ),
        Tool("get_record", "Read one record in full.", closed({**_DATASET, "key": _KEY}, "key"), get_record, "dataset"),
        Tool("count_records", "Count records.", closed({**_DATASET, **filters.PARAMETERS}), count_records, "dataset"),
        Tool(
            "distinct_values",
            "The live values of one field, commonest first, with their counts.",
            closed({**_DATASET, "field": {"type": "string"}, **filters.PARAMETERS, **_LIMIT}, "field"),
            distinct_values,
            "dataset",
        ),
        Tool(
            "propose_changes",
            "Stage changes for a person to review. Send many in one call, and only the fields that change.",
            closed({**_DATASET, "changes": {"type": "array", "items": _CHANGE}}, "changes"),
            propose_changes,
            "dataset",
            writes=True,
            atomic=True,
            accepts=closed({**_DATASET, "changes": {"type": "array", "items": _ANY_CHANGE}}, "changes"),
        ),
    ]
}
