"""For every write tool of an agent: who approves it, where it is logged, and how it is undone."""

from typing import Any, NamedTuple

from inkover_agents.blueprints import Blueprint
from inkover_agents.tools import records
from inkover_agents.tools.base import Tool
from inkover_staging.datasets import BoundDataset

APPROVER = "A reviewer, editor or owner"


class Write(NamedTuple):
    tool: str
    what: str
    approver: str
    logged: str
    undone: str


def describe(blueprint: Blueprint) -> dict[str, Any]:
    stager = "Its workflow" if blueprint.definition.workflow else "propose_changes"
    stages = blueprint.definition.workflow or stager in blueprint.tools
    outside = [tool for tool in blueprint.tools.values() if tool.source != "dataset"]
    return {
        "name": blueprint.name,
        "reads": [
            *(f"{name}: {', '.join(dataset.columns)}" for name, dataset in blueprint.datasets.items()),
            *(f"the documents of {collection}" for collection in blueprint.collections),
            *(f"through the tool {tool.name}" for tool in outside if not tool.writes),
        ],
        "writes": [
            *(_changes(stager, d, blueprint) for d in blueprint.datasets.values() if stages and records.can_write(d)),
            *(_action(tool, blueprint) for tool in outside if tool.writes),
        ],
    }


def _changes(tool: str, dataset: BoundDataset, blueprint: Blueprint) -> Write:
    rights = dataset.registration
    parts = [f"changes {', '.join(rights.writable)}"] if rights.writable else []
    parts += ["creates records"] if rights.allow_create else []
    parts += [f"deletes records, with a confidence above {blueprint.confidence:g}"] if rights.allow_delete else []
    return Write(
        tool,
        f"In {dataset.name}: {'; '.join(parts)}",
        APPROVER + ", other than whoever started the run" * dataset.four_eyes,
        "The run's steps, the ledger and the audit log",
        "Rolling the run back restores the old values",
    )


def _action(tool: Tool, blueprint: Blueprint) -> Write:
    what = f"An outside action, with a confidence above {blueprint.confidence:g}"
    if tool.undo is None:
        never = "Nobody can: it stays a suggestion, and is never sent"
        return Write(tool.name, what, never, "The run's steps and the audit log", "It has no undo")
    logged = "The run's steps, the outbox and the audit log"
    return Write(tool.name, what, APPROVER, logged, f"Rolling the run back calls {tool.undo}")
