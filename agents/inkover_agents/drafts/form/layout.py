"""The whole form. What a simple job needs is open, and the rest is folded away."""

from dataclasses import asdict

from inkover_agents import definitions
from inkover_agents.definitions import Definition, Limits
from inkover_agents.drafts import paths, words
from inkover_agents.drafts.catalog import Catalog
from inkover_agents.drafts.form import answers, controls, documents, records, schedule, stages
from inkover_agents.drafts.form.nodes import At, Box, Control, Node, Option, walk
from inkover_agents.drafts.form.parts import Hint, parts
from inkover_agents.drafts.paths import MISSING, Document
from inkover_agents.drafts.problems import Problem
from inkover_agents.workflows.schema import default_limits

_LIMITS = {"steps": "Model calls", "tokens": "Tokens", "seconds": "Seconds", "changes": "Changes", "cost": "US dollars"}
_OWN_SECTIONS = ["name", "purpose", "instructions", "datasets", "workflow", "schedule", "tools", "specialists"]
_OWN_SECTIONS += ["abilities", "output", "limits", "documents", "on_upload"]


def draw(document: Document, catalog: Catalog, *, name: str | None = None) -> list[Node]:
    """`name` is that of the agent that the draft edits. The controls write into `document`."""
    at = At(document, catalog)
    data = "It sees nothing else. What it changes waits for a person's approval."
    how = (
        "It goes through these stages in order."
        if "workflow" in document
        else "With no stages, the model works freely with its tools. To cover a whole table, go through its records."
    )
    return [
        Box("section", at, "The job", _job(at, name), role="job"),
        Box("section", at / "datasets", "Its data", records.datasets(at), data),
        Box("section", at / "workflow", "How it works", stages.stages(at), how),
        Box("section", at / "schedule", "When it runs", schedule.schedule(at / "schedule")),
        Box("section", at, "Advanced", _advanced(at), role="advanced"),
    ]


def _job(at: At, name: str | None) -> list[Node]:
    named = [] if name and (at / "name").value == name else [controls.text(at / "name", "Name")]
    purpose = controls.text(at / "purpose", "Purpose", placeholder="One line, for your colleagues")
    said = "Say what it should do and what it should leave alone, as you would to a new colleague."
    instructions = controls.text(at / "instructions", "Instructions", long=True, help=said, style="tall")
    return [Box("row", at, "", [*named, purpose]), instructions]


def _advanced(at: At) -> list[Node]:
    def fold(label: str, key: str, nodes: list[Node], otherwise: str) -> Box:
        held = (at / key).value
        count = f"{len(held)} chosen" if isinstance(held, list) else "Set"
        return Box("fold", at / key, label, nodes, otherwise if held is MISSING else count)

    usual, options = stages.usual_tools(at), stages.tool_options(at)
    said = "A write tool only proposes: a person approves each call."
    tools = controls.all_or_some(
        at / "tools", "", "The usual tools for its datasets", options, usual, style="described", help=said
    )
    abilities = [Option(name, words.ABILITIES.get(name, name)) for name in definitions.ABILITIES]
    return [
        fold("Tools", "tools", [tools], "The usual ones"),
        fold("Documents", "documents", documents.reading(at), "On upload" if (at / "on_upload").value is True else ""),
        fold("Specialists", "specialists", [_specialists(at)], "None"),
        fold(
            "Abilities",
            "abilities",
            [controls.checks(at / "abilities", "It can", abilities, style="described")],
            "None",
        ),
        fold("Answer", "output", [answers.answer(at / "output")], "Free text"),
        fold("Limits of a run", "limits", [_limits(at)], "The usual ones"),
        fold("Model", "model", [Box("grid", at, "", _model(at))], "default"),
        *controls.others(at, [*definitions.SCHEMA["properties"], "schedule"]),
    ]


def _specialists(at: At) -> Node:
    agents = [
        Option(name, name, agent.get("purpose", ""))
        for name, agent in at.catalog.agents.items()
        if "workflow" not in agent and name != (at / "name").value
    ]
    said = "It can hand them tasks. They get no right that it lacks." if agents else "There is no agent to choose yet."
    return controls.checks(at / "specialists", "Other agents", agents, style="described", help=said)


def _limits(root: At) -> Node:
    if not (at := root.below("limits", optional=True)).holds(dict):
        return controls.anything(at, "Limits")
    workflow = [stage.get(dict, {}) for stage in (root / "workflow").items()]
    usual = asdict(Limits()) | (default_limits(workflow) if workflow else {})
    hints = {key: Hint(label, default=usual[key] or "No limit") for key, label in _LIMITS.items()}
    return Box("grid", at, "", parts(at, definitions.SCHEMA["properties"]["limits"], hints))


def _model(at: At) -> list[Node]:
    connections = [Option(name, f"{name} ({one.model})") for name, one in at.catalog.connections.items()]
    hints = {
        "model": Hint("Connection", default="The default", options=lambda at: connections),
        "confidence": Hint("Confidence", "A delete or an outside action needs more than this.", Definition.confidence),
        "window": Hint("Window", "Tokens kept before the older half is summarized.", Definition.window),
    }
    return parts(
        at, definitions.SCHEMA, hints, [key for key in definitions.SCHEMA["properties"] if key not in _OWN_SECTIONS]
    )


def place_problems(nodes: list[Node], document: Document, problems: list[Problem]) -> None:
    """Each goes to the control at its place, or else to the nearest box."""
    found = [node for node in walk(nodes) if isinstance(node, Box) or not node.role] if problems else []
    by_path = {paths.named(document, node.at.path): node for node in reversed(found)}
    by_path |= {paths.named(document, node.at.path): node for node in found if isinstance(node, Control)}
    for problem in problems:
        path = paths.parse(problem.path) if problem.path else ()
        if node := next((by_path[path[:n]] for n in range(len(path), 0, -1) if path[:n] in by_path), None):
            node.errors.append(problem.message)
