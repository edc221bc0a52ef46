"""Controls that follow from the definition's own schema, so that a new key is in the form as soon as it exists."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from inkover_agents.drafts.form import controls
from inkover_agents.drafts.form.nodes import At, Box, Node, Options, free_name
from inkover_agents.drafts.paths import MISSING
from inkover_agents.schemas import Schema


@dataclass(frozen=True)
class Hint:
    """What a schema does not say of a key."""

    label: str
    help: str = ""
    default: Any = None
    options: Callable[[At], Options] | None = None
    long: bool = False
    item: str = "an item"
    draw: Callable[[At], Node] | None = None


Hints = Mapping[str, Hint]


def parts(at: At, schema: Schema, hints: Hints, keys: Iterable[str] | None = None) -> list[Node]:
    """A node for each of these keys of an object, or else for all, and for any that it should not have."""
    known, required = schema["properties"], schema.get("required", ())
    nodes = [
        part(at.below(key, optional=key not in required), known[key], hints, _hint(hints, at, key))
        for key in (known if keys is None else keys)
    ]
    return nodes + (controls.others(at, known) if keys is None else [])


def _hint(hints: Hints, at: At, key: str) -> Hint:
    """`lookup.code` is for a `code` anywhere below a `lookup`."""
    names = [*(f"{above}.{key}" for above in reversed(at.path)), key]
    return next((hints[name] for name in names if name in hints), Hint(key.replace("_", " ").capitalize()))


def part(at: At, schema: Schema, hints: Hints, hint: Hint) -> Node:
    if hint.draw:
        return hint.draw(at)
    kind, said = schema.get("type"), {"help": hint.help}
    blank = "" if hint.default is None else str(hint.default)
    if kind == "array":
        return _list(at, schema.get("items", {}), hints, hint)
    if kind == "object" and at.holds(dict):
        return _object(at, schema, hints, hint)
    if hint.options or "enum" in schema:
        options = hint.options(at) if hint.options else schema["enum"]
        return controls.select(at, hint.label, options, placeholder=blank or "None" * at.optional, **said)
    if kind == "boolean":
        return controls.check(at, hint.label, default=bool(hint.default), **said)
    if kind in ("integer", "number"):
        return controls.number(at, hint.label, placeholder=blank, **said)
    return controls.text(at, hint.label, keep=not at.optional, long=hint.long, placeholder=blank, **said)


def _list(at: At, item: Schema, hints: Hints, hint: Hint) -> Node:
    if hint.options or "enum" in item:
        return controls.checks(at, hint.label, hint.options(at) if hint.options else item["enum"], help=hint.help)
    if "properties" not in item or not at.holds(list):
        return controls.lines(at, hint.label, help=hint.help)
    cards = [_card(one, item, hints, [], hint) for one in at.items()]
    add = controls.button(at, f"Add {hint.item}", "add", lambda: at.append({}))
    return Box("group", at, hint.label, [*cards, add], hint.help)


def _object(at: At, schema: Schema, hints: Hints, hint: Hint) -> Node:
    item = schema.get("additionalProperties")
    if "properties" in schema:
        return Box("group", at, hint.label, parts(at, schema, hints), hint.help)
    if not isinstance(item, dict) or "properties" not in item:
        return Box("group", at, hint.label, controls.contents(at), hint.help)
    cards = [_card(one, item, hints, [controls.renamer(one)], hint) for one in at.items()]
    name = free_name(hint.item.partition(" ")[2], at.get(dict, {}))
    add = controls.button(at, f"Add {hint.item}", "add", lambda: (at / name).set({}))
    return Box("group", at, hint.label, [*cards, add], hint.help)


def _card(at: At, schema: Schema, hints: Hints, first: list[Node], hint: Hint) -> Node:
    what = hint.item.partition(" ")[2]
    if at.value is MISSING or not at.holds(dict):
        return controls.anything(at, what.capitalize(), named=bool(first))
    nodes = [*first, *parts(at, schema, hints)]
    return Box(
        "card", at, what.capitalize(), [Box("grid", at, "", nodes)], buttons=[controls.remover(at, f"this {what}")]
    )
