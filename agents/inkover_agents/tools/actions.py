"""A write tool, as a model has it: calling it only stages an outside action."""

from typing import Any

from inkover_agents.schemas import Schema
from inkover_agents.tools.base import Call, Result, Tool

_ABOUT = {
    "reason": {"type": "string", "description": "Why, for the person who decides."},
    "confidence": {"type": "number", "description": "From 0 to 1: how sure you are that this is right."},
}


def staging_tool(name: str, description: str, parameters: Schema, *, source: str, undo: str | None) -> Tool:
    own = parameters.get("properties", {})
    about = {part: f"proposal_{part}" if part in own else part for part in _ABOUT}

    def stage(call: Call) -> Result:
        arguments = dict(call.arguments)
        stated: dict[str, Any] = {part: arguments.pop(spelled, None) for part, spelled in about.items()}
        outcome = call.context.stage_action(name, arguments, undo=undo, step=call.step, **stated)
        reason = outcome.reason or "It is sent only if a person approves it."
        return Result({"status": outcome.status, "reason": reason}, failed=outcome.status in ("invalid", "rejected"))

    schema = parameters | {"type": "object", "properties": own | {about[part]: _ABOUT[part] for part in _ABOUT}}
    return Tool(
        name,
        f"{description} A person approves the call before it is made.".strip(),
        schema | {"required": [*schema.get("required", ()), about["confidence"]]},
        stage,
        source,
        writes=True,
        atomic=True,
        undo=undo,
        accepts=schema,  # A missing confidence gets the guard's own message.
    )
