"""The tools that come with the loop itself, and those that a definition's `abilities` switch on."""

from typing import TYPE_CHECKING, Any

from inkover_agents import notes
from inkover_agents.schemas import Schema, closed, strict_form, text_up_to
from inkover_agents.tools.base import Call, Result, Tool

if TYPE_CHECKING:
    from inkover_agents.blueprints import Blueprint
    from inkover_agents.runtime.context import RunContext

FINAL_ANSWER, DECLINE, DELEGATE = "final_answer", "decline", "ask_specialist"
FILE_TOOLS = ("ls", "read_file", "write_file", "edit_file", "delete", "grep")
# No definition asks for this ability. A turn has it if its conversation has files, and can then read them.
ATTACHMENTS, READING_TOOLS = "attachments", ("ls", "read_file", "grep")


def _remember(call: Call) -> str:
    notes.keep(call.context.run, call.arguments["text"])
    return "Noted."


_TODO = closed(
    {"content": text_up_to(200), "status": {"enum": ["pending", "in_progress", "completed"]}}, "content", "status"
)
_TOOLS = {
    "todos": [
        Tool(
            "write_todos",
            "Replace your to-do list, which people can see. Use it to plan work of several steps.",
            closed({"todos": {"type": "array", "maxItems": 50, "items": _TODO}}, "todos"),
            lambda call: Result("Saved.", state={"todos": call.arguments["todos"]}),
            "ability",
        )
    ],
    "working_note": [
        Tool(
            "write_working_note",
            "Replace your working note. It stays with you when older messages are summarized.",
            closed({"text": text_up_to(2000)}, "text"),
            lambda call: Result("Saved.", state={"note": call.arguments["text"]}),
            "ability",
        )
    ],
    "notes": [
        Tool(
            "remember",
            "Keep one lasting fact for your later runs. People can read and delete it.",
            closed({"text": text_up_to(notes.MAX_NOTE_LENGTH) | {"pattern": r"\S"}}, "text"),
            _remember,
            "ability",
            atomic=True,
        ),
        Tool(
            "search_notes",
            "Find notes from your earlier runs, by their words.",
            closed({"query": text_up_to(500)}, "query"),
            lambda call: notes.search(call.context.run.agent_id, call.arguments["query"]),
            "ability",
        ),
    ],
}
NAMES = frozenset([FINAL_ANSWER, DECLINE, DELEGATE, *FILE_TOOLS, *(t.name for ts in _TOOLS.values() for t in ts)])


def toolbox(blueprint: "Blueprint") -> list[Tool]:
    tools = [*blueprint.tools.values(), *(t for name, ts in _TOOLS.items() if name in blueprint.abilities for t in ts)]
    if blueprint.abilities & {"workspace", ATTACHMENTS}:
        from inkover_agents.tools import workspace  # It loads deepagents.

        tools += [t for t in workspace.tools() if "workspace" in blueprint.abilities or t.name in READING_TOOLS]
    return tools


def notes_for(context: "RunContext", task: str) -> list[str]:
    return notes.search(context.run.agent_id, task) if "notes" in context.blueprint.abilities else []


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
