"""The `workflow` part of a definition: a list of named stages."""

from collections.abc import Collection, Mapping
from typing import Any

from inkover_agents.extraction import schema as extraction
from inkover_agents.feeds import schema as feeds
from inkover_agents.schemas import check_schema, closed
from inkover_agents.tools import filters
from inkover_agents.workflows import registry
from inkover_staging.datasets import BoundDataset
from inkover_staging.errors import InvalidInput

Stage = dict[str, Any]

# A workflow goes through whole tables, with a step for each batch.
DEFAULT_LIMITS: dict[str, Any] = {"steps": 5000, "tokens": 2_000_000, "seconds": 3600, "changes": 50_000}
END = "end"
VISITS, LOOP_STEPS = 3, 10
MAX_CHOICES = 200

_TEXT, _OBJECT, _FLAG = {"type": "string", "minLength": 1}, {"type": "object"}, {"type": "boolean"}
_NAMES = {"type": "array", "items": _TEXT, "uniqueItems": True}


def _count(most: int) -> dict[str, Any]:
    return {"type": "integer", "minimum": 1, "maximum": most}


_ABOUT = {"reason": _TEXT, "confidence": {"type": "number", "minimum": 0, "maximum": 1}, "quote": _TEXT}
_EXAMPLE = closed({"input": _OBJECT, "output": _OBJECT, **_ABOUT}, "input", "output")
_LOOKUP = closed({"code": _TEXT, "dataset": _TEXT, "by": _TEXT, "match": _TEXT})
_COMMON = {
    "name": {"type": "string", "pattern": r"^[^/#\n]{1,100}$", "description": "Use up to 100 characters, no / or #."},
    "next": {"type": "array", "items": closed({"when": _OBJECT, "to": _TEXT}, "to")},
    "visits": _count(100),
}
# Each kind of stage is known by the first of its keys.
KINDS: dict[str, dict[str, Any]] = {
    "code": {"code": _TEXT},
    "ask": {"ask": _TEXT, "output": _OBJECT},
    "loop": {"loop": _TEXT, "tools": _NAMES, "steps": _count(10_000), "output": _OBJECT},
    "extract": {**extraction.PARTS, "limit": _count(2_000_000_000), "concurrency": _count(64)},
    "each": {
        "each": _TEXT,
        "instructions": {"type": "string"},
        "examples": {"type": "array", "items": _EXAMPLE},
        "where": filters.PARAMETERS["filters"],
        "choices": {"type": "object", "additionalProperties": {**_NAMES, "minItems": 1, "maxItems": MAX_CHOICES}},
        "changed_by": _TEXT,
        "read": _NAMES,
        "write": {**_NAMES, "minItems": 1},
        "lookup": {"type": "object", "additionalProperties": _LOOKUP},
        "check": _TEXT,
        "limit": _count(2_000_000_000),
        "batch": _count(200),
        "concurrency": _count(64),
        **dict.fromkeys(["explain", "quote", "learn", "incremental"], _FLAG),
    },
    "feed": feeds.KEYS,
}
STAGE = closed(_COMMON | {name: part for kind in KINDS.values() for name, part in kind.items()}, "name")
SCHEMA = {"type": "array", "minItems": 1, "maxItems": 50, "items": STAGE}


def uses_model(workflow: list[Stage]) -> bool:
    return any("code" not in stage and "feed" not in stage for stage in workflow)


def feeds_in(workflow: list[Stage] | None) -> list[Stage]:
    return [stage for stage in workflow or () if "feed" in stage]


def default_limits(workflow: list[Stage]) -> dict[str, Any]:
    return DEFAULT_LIMITS | ({"changes": feeds.DEFAULT_CHANGES} if feeds_in(workflow) else {})


def has_tables(workflow: list[Stage] | None) -> bool:
    return any("each" in stage or "extract" in stage for stage in workflow or ())


def dataset_of(stage: Stage, datasets: Mapping[str, BoundDataset]) -> BoundDataset:
    """What a table stage may read and write, which is never more than its agent may."""
    dataset = datasets.get(stage["each"])
    if dataset is None or not dataset.writable:
        raise InvalidInput(f"It needs {stage['each']!r} under datasets, with fields to write.")
    return dataset.narrowed(read=stage.get("read"), write=stage.get("write", dataset.writable))


def check(
    workflow: list[Stage], datasets: Mapping[str, BoundDataset], tools: Collection[str], only: int | None = None
) -> None:
    names = [stage["name"] for stage in workflow]
    for stage in workflow if only is None else [workflow[only]]:
        try:
            _check_stage(stage, names, tools)
            if "each" in stage:
                _check_table(stage, datasets)
                _check_follower(stage, workflow, datasets)
            if "feed" in stage:
                feeds.plan(stage, datasets)
            if "extract" in stage:
                extraction.wanted(stage, datasets)
        except InvalidInput as error:
            raise InvalidInput(f"workflow: The stage {stage['name']!r} will not do. {error}") from None


def _check_stage(stage: Stage, names: list[str], tools: Collection[str]) -> None:
    if names.count(stage["name"]) > 1 or stage["name"] == END:
        raise InvalidInput(f"Each stage needs a name of its own, other than {END!r}.")
    if len(kinds := stage.keys() & KINDS.keys()) != 1:
        raise InvalidInput(
            "It needs one of `code` (registered Python), `ask` (one model call), `loop` (a model with tools), "
            "`each` (a dataset), `extract` (documents) and `feed` (a file into a dataset)."
        )
    [kind] = kinds
    if extra := stage.keys() - _COMMON.keys() - KINDS[kind].keys():
        raise InvalidInput(f"A stage with `{kind}` takes no `{min(extra)}`.")
    for route in stage.get("next", ()):
        _require(route["to"], [*names, END], "stage")
    for tool in stage.get("tools", ()):
        _require(tool, tools, "tool among the agent's")
    for name in filter(None, map(stage.get, ("code", "check"))):
        _require(name, registry.registered(), "registered code")
    if "output" in stage:
        check_schema(stage["output"], "output")


def _check_table(stage: Stage, datasets: Mapping[str, BoundDataset]) -> None:
    dataset = dataset_of(stage, datasets)
    filters.matching(datasets[dataset.name], {"filters": stage.get("where", ())})
    for name, lookup in stage.get("lookup", {}).items():
        if name in dataset.columns:
            raise InvalidInput(f"The lookup {name!r} has the name of a field.")
        _check_lookup(lookup, dataset, datasets)
    texts = [name for name, column in dataset.writable.items() if column.is_text]
    for name in stage.get("choices", ()):
        _require(name, texts, "text field to write, for `choices`,")
    for example in stage.get("examples", ()):
        for name in example["input"]:
            _require(name, [*dataset.columns, *stage.get("lookup", ())], "field for an example's input")
        for name in example["output"]:
            _require(name, dataset.writable, "field for an example's output")


def _check_follower(stage: Stage, workflow: list[Stage], datasets: Mapping[str, BoundDataset]) -> None:
    if "changed_by" in stage:
        earlier = [one["name"] for one in workflow[: workflow.index(stage)] if one.get("feed") == stage["each"]]
        _require(stage["changed_by"], earlier, f"earlier feed into {stage['each']}")


def _check_lookup(lookup: dict[str, str], dataset: BoundDataset, datasets: Mapping[str, BoundDataset]) -> None:
    if lookup.keys() == {"code"}:
        return _require(lookup["code"], registry.registered(), "registered code")
    if lookup.keys() - {"match"} != {"dataset", "by"}:
        raise InvalidInput("A lookup has either `code`, or `dataset` and `by` (a field of the record).")
    _require(lookup["dataset"], datasets, "dataset among the agent's")
    other = datasets[lookup["dataset"]]
    columns = [filters.column_of(dataset, lookup["by"])]
    columns += [filters.column_of(other, lookup["match"])] if "match" in lookup else other.shape.key_columns
    if len(columns) != 2 or columns[1].many or any(column.is_json for column in columns):
        raise InvalidInput("A lookup matches on one plain field.")
    return None


def _require(name: str, known: Collection[str], what: str) -> None:
    if name not in known:
        raise InvalidInput(f"There is no {what} called {name!r}. There are: {', '.join(known) or 'none'}.")
