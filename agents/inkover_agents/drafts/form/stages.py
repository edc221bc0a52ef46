"""A workflow's stages."""

from collections.abc import Callable
from typing import Any

from inkover_agents.drafts.form import answers, controls, documents, feeds, records
from inkover_agents.drafts.form.nodes import At, Box, Control, Node, Option, free_name
from inkover_agents.drafts.form.parts import Hint, parts
from inkover_agents.schemas import closed
from inkover_agents.tools.documents import TOOLS as DOCUMENT_TOOLS
from inkover_agents.tools.records import TOOLS as RECORD_TOOLS
from inkover_agents.workflows import registry
from inkover_agents.workflows import schema as workflows
from inkover_staging.columns import Column

KINDS = {
    "each": "Go through a dataset's records",
    "ask": "Ask the model once",
    "loop": "Let the model work with tools",
    "extract": "Take fields from documents",
    "feed": "Read a file into a dataset",
    "code": "Run registered code",
}
_ON_A_DATASET = ("each", "feed", "extract")
# Controls that are alike stand together.
_ORDER = {"text": 0, "select": 0, "check": 1, "area": 2}
# What each kind shows before it is unfolded.
_FIRST = {
    "each": ["each", "where", "choices", "examples"],
    "ask": ["ask", "output"],
    "loop": ["loop", "tools", "output"],
    "feed": feeds.FIRST,
    "extract": documents.FIRST,
}


def _beside(at: At, key: str) -> Any:
    return (at.parent / key).value if at.parent else None


def _fields(at: At, *, narrowed: bool = True) -> tuple[dict[str, Column], list[str]]:
    stage = at.stage
    return records.fields_of(at, (stage / "each").value, stage=stage if narrowed else None)


def usual_tools(at: At) -> list[str]:
    rights = [item.get(dict, {}) for item in (at.root / "datasets").items()]
    writes = any(one.get(right) for one in rights for right in ("write", "create", "delete"))
    usual = RECORD_TOOLS if rights else {}
    reads = (at.root / "documents").get(list, []) or any(
        "from" in one.get(dict, {}) for one in (at.root / "workflow").items()
    )
    return [name for name, tool in usual.items() if writes or not tool.writes] + list(DOCUMENT_TOOLS if reads else ())


def tool_options(at: At, names: Any = None) -> list[Option]:
    return [
        Option(name, name, tool.description.partition("\n")[0], "write" if tool.writes else "read")
        for name, tool in at.catalog.tools.items()
        if names is None or name in names
    ]


def _stage_tools(at: At) -> Node:
    options = tool_options(at, (at.root / "tools").get(list, usual_tools(at)))
    return controls.checks(at, "Which of the agent's tools it has", options, style="described")


def _names(at: At) -> list[str]:
    return [name for stage in (at.root / "workflow").items() if (name := (stage / "name").get(str, ""))]


def _some(label: str, side: int) -> Callable[[At], Node]:
    def draw(at: At) -> Node:
        names = list(_fields(at, narrowed=False)[side])
        return controls.all_or_some(at, label, "All that the agent may", names, names)

    return draw


def _code(at: At) -> list[str]:
    return sorted(registry.registered())


def _feeds(at: At) -> list[str]:
    return [(one / "name").get(str, "") for one in (at.root / "workflow").items() if (one / "feed").get(str, "")]


HINTS = {
    **feeds.HINTS,
    **documents.HINTS,
    "changed_by": Hint("Changed by the feed", default="Any record", options=_feeds),
    "each": Hint("Dataset", options=records.own_datasets),
    "ask": Hint("What to ask", long=True),
    "loop": Hint("Its goal", long=True),
    "code": Hint("Code", options=_code),
    "output": Hint("", draw=answers.answer),
    "tools": Hint("", draw=_stage_tools),
    "steps": Hint("Most steps", default=workflows.LOOP_STEPS),
    "instructions": Hint("Instructions for this stage", "They are added to the agent's.", long=True),
    "where": Hint("", draw=lambda at: records.filters(at, *_fields(at, narrowed=False))),
    "choices": Hint("", draw=lambda at: records.choices(at, _fields(at)[1])),
    "examples": Hint("", draw=lambda at: records.examples(at, *_fields(at), list((at.stage / "lookup").get(dict, {})))),
    "read": Hint("", draw=_some("Fields that it reads", 0)),
    "write": Hint("", draw=_some("Fields that it changes", 1)),
    "lookup": Hint(
        "Lookups", "More data for each record, from another of the agent's datasets or from code.", item="a lookup"
    ),
    "lookup.code": Hint("From code", options=_code),
    "lookup.dataset": Hint("Or from the dataset", options=records.own_datasets),
    "lookup.by": Hint("Where this record's", options=lambda at: _fields(at)[0]),
    "lookup.match": Hint(
        "Matches that one's", default="Key", options=lambda at: records.fields_of(at, _beside(at, "dataset"))[0]
    ),
    "check": Hint("Check each answer with", options=_code),
    "limit": Hint("Most that a run takes", default="All"),
    "batch": Hint("Records in one call", default="Found by trying"),
    "concurrency": Hint("Calls at once", default=8),
    "explain": Hint("Give a reason and a confidence", default=True),
    "quote": Hint("Quote the words that a change rests on"),
    "learn": Hint("Learn from corrections and rejections", default=True),
    "incremental": Hint("Skip records that have not changed", default=True),
    "visits": Hint("Most visits in a run", default=workflows.VISITS),
    "next": Hint("Routes", "The first that fits is taken. With none, the next stage follows.", item="a route"),
    "next.when": Hint("If the result has"),
    "next.to": Hint("Go to", options=lambda at: [*_names(at), Option(workflows.END, "The end")]),
}


def stages(root: At) -> list[Node]:
    if not (at := root.below("workflow", optional=True)).holds(list):
        return [controls.anything(at, "Stages")]
    kinds = [Option(kind, KINDS.get(kind, kind)) for kind in dict.fromkeys([*KINDS, *workflows.KINDS])]
    return [*map(_stage, at.items()), controls.adder(at, "Add a stage", kinds, lambda kind: at.append(_new(at, kind)))]


def _new(at: At, kind: str) -> dict[str, Any]:
    written = [name for name in records.own_datasets(at) if records.fields_of(at, name)[1]]
    value = next(iter(written or records.own_datasets(at)), "") if kind in _ON_A_DATASET else ""
    return {"name": free_name("records" if kind == "each" else kind, _names(at)), kind: value}


def _stage(at: At) -> Node:
    kind = next((kind for kind in workflows.KINDS if kind in at.get(dict, {})), None)
    if kind is None:
        return controls.anything(at, f"Stage {at.key + 1}")
    common = workflows.STAGE["properties"]
    schema = closed(workflows.KINDS[kind] | {key: common[key] for key in ("next", "visits")}, kind)
    first = _FIRST.get(kind, list(workflows.KINDS[kind]))
    rest = [key for key in schema["properties"] if key not in first]
    more = [_name(at / "name"), *parts(at, schema, HINTS, rest), *controls.others(at, ["name", *schema["properties"]])]
    more.sort(key=lambda node: _ORDER.get(getattr(node, "widget", ""), len(_ORDER)))
    nodes = [*parts(at, schema, HINTS, first), Box("fold", at, "More settings", [Box("grid", at, "", more)])]
    name = (at / "name").get(str, "")
    buttons = [*_movers(at, name), controls.remover(at, f"the stage {name}")]
    return Box("card", at, f"{at.key + 1}. {KINDS.get(kind, kind)}", nodes, name, buttons)


def _name(at: At) -> Node:
    node, old = controls.text(at, "Stage name", keep=True, style="settled"), at.value

    def write(name: str) -> None:
        """Routes to it follow, unless the name is another stage's too."""
        alone = _names(at).count(old) == 1 and name and name not in [*_names(at), workflows.END]
        at.set(name)
        for stage in (at.root / "workflow").items() if alone else ():
            for route in (stage / "next").items():
                if (route / "to").value == old:
                    (route / "to").set(name)

    if isinstance(node, Control):
        node.write = write
    return node


def _movers(at: At, name: str) -> list[Control]:
    all_stages = (at.root / "workflow").value

    def mover(by: int, way: str) -> Control:
        def move() -> None:
            all_stages.insert(at.key + by, all_stages.pop(at.key))

        return controls.button(at, f"Move {name} {way}", way, move, f"icon {way}")

    return [mover(by, way) for by, way in ((-1, "up"), (1, "down")) if 0 <= at.key + by < len(all_stages)]
