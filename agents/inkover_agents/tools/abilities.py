"""The tools that come with the loop itself, and those that a definition's `abilities` switch on."""

from typing import TYPE_CHECKING, Any

from inkover_agents.schemas import Schema, closed, strict_form
from inkover_agents.tools.base import Tool

if TYPE_CHECKING:
    from inkover_agents.blueprints import Blueprint
    from inkover_agents.runtime.context import RunContext

FINAL_ANSWER, DECLINE, DELEGATE = "final_answer", "decline", "ask_specialist"


def toolbox(blueprint: "Blueprint") -> list[Tool]:
    return list(blueprint.tools.values())


def notes_for(context: "RunContext", task: str) -> list[str]:
    return []


def delegate_parameters(blueprint: "Blueprint") -> Schema:
    task = {"type": "string", "description": "All that it needs to know: it does not see this conversation."}
    return closed({"specialist": {"enum": list(blueprint.specialists)}, "task": task}, "specialist", "task")


def loop_specs(blueprint: "Blueprint") -> list[dict[str, Any]]:
    """The tools that steer the loop, which it handles itself."""
    specs: list[dict[str, Any]] = []
    if blueprint.specialists:
        team = "; ".join(
            f"{name}: {s.definition.purpose or 'no stated purpose'}" for name, s in blueprint.specialists.items()
        )
        description = f"Hand a task to a specialist, and get its answer. {team}"
        specs.append({"name": DELEGATE, "description": description, "parameters": delegate_parameters(blueprint)})
    if (output := blueprint.definition.output) and output.get("type") == "object":
        strict = strict_form(output)
        shape = {"parameters": strict, "strict": True} if strict else {"parameters": {"properties": {}} | output}
        specs.append({"name": FINAL_ANSWER, "description": "Give your answer, and end the run.", **shape})
    reason = closed({"reason": {"type": "string"}}, "reason")
    return [*specs, {"name": DECLINE, "description": "End the run, if you cannot do this task.", "parameters": reason}]
