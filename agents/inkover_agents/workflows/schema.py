"""The `workflow` part of a definition: a list of named stages."""

from collections.abc import Mapping
from typing import Any

from inkover_agents.schemas import closed
from inkover_agents.workflows import registry
from inkover_staging.datasets import BoundDataset
from inkover_staging.errors import InvalidInput

# A workflow goes through a whole table, with a step for each record.
DEFAULT_LIMITS: dict[str, Any] = {"steps": 5000, "tokens": 2_000_000, "seconds": 3600, "changes": 50_000}

_EXAMPLE = closed({"input": {"type": "object"}, "output": {"type": "object"}}, "input", "output")
_STAGE = closed(
    {
        "name": {"type": "string", "minLength": 1, "maxLength": 100},
        "code": {"type": "string"},
        "each": {"type": "string"},
        "instructions": {"type": "string"},
        "examples": {"type": "array", "items": _EXAMPLE},
        "limit": {"type": "integer", "minimum": 1},
    },
    "name",
)
SCHEMA = {"type": "array", "minItems": 1, "maxItems": 50, "items": _STAGE}


def uses_model(workflow: list[dict[str, Any]]) -> bool:
    return any("code" not in stage for stage in workflow)


def check(workflow: list[dict[str, Any]], datasets: Mapping[str, BoundDataset]) -> None:
    names = [stage["name"] for stage in workflow]
    for stage in workflow:
        where = f"workflow: The stage {stage['name']!r}"
        if names.count(stage["name"]) > 1:
            raise InvalidInput(f"{where} is there twice.")
        if ("code" in stage) == ("each" in stage):
            raise InvalidInput(f"{where} needs either `code` (a registered stage) or `each` (a dataset).")
        if "each" in stage:
            _check_each(stage, datasets, where)
        elif extra := stage.keys() - {"name", "code"}:
            raise InvalidInput(f"{where} is code, which takes no {min(extra)}.")
        elif stage["code"] not in registry.registered():
            known = ", ".join(registry.registered()) or "none"
            raise InvalidInput(
                f"{where} names the code {stage['code']!r}, which is not registered. There are: {known}."
            )


def _check_each(stage: dict[str, Any], datasets: Mapping[str, BoundDataset], where: str) -> None:
    dataset = datasets.get(stage["each"])
    if dataset is None or not dataset.writable:
        raise InvalidInput(f"{where} needs {stage['each']!r} under datasets, with fields to write.")
    for example in stage.get("examples", ()):
        for part, known in (("input", dataset.columns), ("output", dataset.writable)):
            if unknown := example[part].keys() - known.keys():
                raise InvalidInput(
                    f"{where} has an example whose {part} has {min(unknown)!r}. Use: {', '.join(known)}."
                )
