"""The shape of an answer, which is a JSON Schema, as named fields."""

from typing import Any

from inkover_agents.drafts.form import controls
from inkover_agents.drafts.form.nodes import At, Box, Control, Node, Option, free_name
from inkover_agents.drafts.paths import MISSING

_TYPES = {
    "string": "Text",
    "choice": "One of a list",
    "number": "Number",
    "integer": "Whole number",
    "boolean": "Yes or no",
    "array": "List",
    "object": "Named fields",
}
# The keywords that each type has controls for. Any others are listed as further rules.
_OWN = {"choice": ["enum"], "array": ["items"], "object": ["properties", "required"]}


def answer(at: At, label: str = "It answers with") -> Node:
    if not at.holds(dict):
        return controls.anything(at, label)
    head = _type(at, label, [Option("", "Free text")])
    return Box("group", at, "", [head, *([] if at.value is MISSING else _body(at, ()))])


def _type_of(schema: Any) -> str:
    if schema is MISSING:
        return ""
    kind = schema.get("type")
    if isinstance(schema.get("enum"), list) and kind in ("string", None):
        return "choice"
    return kind if isinstance(kind, str) and kind in _TYPES and kind != "choice" else "other"


def _type(at: At, label: str, first: list[Option]) -> Control:
    now = _type_of(at.value)

    def write(kind: str) -> None:
        kept = {name: part for name, part in at.get(dict, {}).items() if name not in ("type", *_OWN.get(now, ()))}
        start: dict[str, Any] = {
            "choice": {"type": "string", "enum": ["first", "second"]},
            "array": {"items": {"type": "string"}},
        }
        at.set({"type": kind} | kept | start.get(kind, {}) if kind else MISSING)

    options = [*first, *(Option(*pair) for pair in _TYPES.items())]
    options += [Option("other", "As its rules say")] if now == "other" else []
    return controls.choice(at, label, now, options, write, role="type")


def _body(at: At, shown: tuple[str, ...]) -> list[Node]:
    kind, nodes = _type_of(at.value), []
    if kind == "choice":
        nodes = [controls.lines(at / "enum", "Choices, one on each line", keep=True)]
    elif kind == "array":
        nodes = [_items(at / "items")]
    elif kind == "object":
        nodes = _fields(at)
    known = [*shown, *_OWN.get(kind, ()), *(() if kind == "other" else ["type"])]
    rules = controls.contents(at, known, "Add a rule")
    if len(rules) > 1 or not shown:
        about = "Keywords of JSON Schema, such as minimum or pattern."
        nodes.append(Box("fold", at, "Further rules", rules, about))
    return nodes


def _items(at: At) -> Node:
    if not at.holds(dict):
        return controls.anything(at, "Each item")
    head = _type(at, "Each item is", [Option("", "Anything")])
    return Box("group", at, "", [head, *([] if at.value is MISSING else _body(at, ("",) * ("" not in at.value)))])


def _fields(at: At) -> list[Node]:
    fields, required = at / "properties", at / "required"
    names = required.get(list, [])
    if not fields.holds(dict) or not required.holds(list) or not all(isinstance(name, str) for name in names):
        return [controls.anything(part, part.key) for part in (fields, required) if part.value is not MISSING]

    def add() -> None:
        name = free_name("field", fields.get(dict, {}))
        (fields / name).set({"type": "string"})
        required.append(name)

    loose = [controls.lines(required, "Required")] if set(names) - fields.get(dict, {}).keys() else []
    cards = [_field(item, required) for item in fields.items()]
    return [*cards, *loose, controls.button(fields, "Add a field", "add", add)]


def _field(at: At, required: At) -> Node:
    if not isinstance(at.value, dict):
        return controls.anything(at, at.key, named=True)
    names = required.get(list, [])

    def require(on: bool) -> None:
        required.set([*(name for name in names if name != at.key), *[at.key] * on] or MISSING)

    def follow(new: str) -> None:
        required.set([new if name == at.key else name for name in names] or MISSING)

    def remove() -> None:
        at.set(MISSING)
        require(False)

    needed = Control(at, "check", "Required", at.key in names, require, role="required")
    head = [
        controls.renamer(at, "Field name", follow),
        _type(at, "Type", []),
        controls.text(at / "description", "Meaning"),
    ]
    row = Box(
        "row",
        at,
        "",
        [*head, needed],
        buttons=[controls.button(at, f"Remove {at.key}", "remove", remove, "icon remove")],
    )
    return Box("card", at, "", [row, *_body(at, ("description",))])
