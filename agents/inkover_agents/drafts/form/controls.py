"""The plain controls. Where a place holds something of another type, each gives way to the editor for any value."""

import json
import re
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any

from inkover_agents.drafts.form.nodes import At, Box, Control, Node, Option, Options, free_name
from inkover_agents.drafts.paths import MISSING

_NUMBER = re.compile(r"-?(0|[1-9]\d{0,30})(\.\d{1,30})?([eE][-+]?\d{1,2})?")
_KINDS: dict[str, tuple[str, Any]] = {
    "str": ("Text", ""),
    "int": ("Number", 0),
    "bool": ("Yes or no", True),
    "NoneType": ("Nothing", None),
    "list": ("List", []),
    "dict": ("Group", {}),
}


def as_number(text: str) -> Any:
    """What is no number stays text, so that it is not lost, and shows as a problem."""
    bare = re.sub(r"^(-?)\.", r"\g<1>0.", text.strip())
    return json.loads(bare) if _NUMBER.fullmatch(bare) else text


def typed(at: At, label: str, shown: str, read: Callable[[str], Any], *, long: bool = False, **more: Any) -> Control:
    widget = "area" if long or "\n" in shown or "\r" in shown else "text"
    return Control(at, widget, label, shown, lambda given: at.set(read(given)), **more)


def text(at: At, label: str, *, keep: bool = False, **more: Any) -> Node:
    """With `keep`, empty text is a value."""
    if not at.holds(str):
        return anything(at, label)
    return typed(at, label, at.get(str, ""), lambda given: given if given or keep else MISSING, **more)


def number(at: At, label: str, **more: Any) -> Node:
    if not at.holds(int, float, str):
        return anything(at, label)
    shown = "" if at.value is MISSING else str(at.value)
    return typed(at, label, shown, lambda given: as_number(given) if given.strip() else MISSING, style="short", **more)


def lines(at: At, label: str, *, keep: bool = False, **more: Any) -> Node:
    """A list of texts, one on each line."""
    items = at.get(list, [])
    if not at.holds(list) or not all(isinstance(item, str) and [item] == _split(item) for item in items):
        return anything(at, label)
    return typed(
        at, label, "\n".join(items), lambda given: _split(given) or ([] if keep else MISSING), long=True, **more
    )


def _split(given: str) -> list[str]:
    return [line.strip() for line in given.splitlines() if line.strip()]


def listed(options: Options, *present: str) -> list[Option]:
    """What is chosen stays on offer even if it does not exist, so that it shows and can be taken away."""
    known = {one.value: one for one in (Option(one, one) if isinstance(one, str) else one for one in options)}
    return [
        *known.values(),
        *(Option(name, name, tag="unknown") for name in dict.fromkeys(present) if name not in known),
    ]


def choice(at: At, label: str, value: str, options: Options, write: Callable[[str], Any], **more: Any) -> Control:
    return Control(at, "select", label, value, write, options=listed(options, value), **more)


def select(at: At, label: str, options: Options, *, placeholder: str = "", **more: Any) -> Node:
    """With `placeholder`, it may be left empty."""
    if not at.holds(str):
        return anything(at, label)
    value = at.get(str, "")
    blank = [Option("", placeholder or "Choose…")] if placeholder or not value else []
    return choice(at, label, value, [*blank, *options], lambda given: at.set(given or MISSING), **more)


def adder(at: At, label: str, options: Options, add: Callable[[str], Any]) -> Control:
    return choice(at, label, "", [Option("", f"{label}…"), *options], add, role="add", style="adder")


def check(at: At, label: str, *, default: bool = False, **more: Any) -> Node:
    if not at.holds(bool):
        return anything(at, label)
    return Control(
        at, "check", label, at.get(bool, default), lambda on: at.set(MISSING if on == default else on), **more
    )


def checks(at: At, label: str, options: Options, *, keep: bool = False, **more: Any) -> Node:
    names = at.get(list, [])
    if not at.holds(list) or not all(isinstance(name, str) for name in names):
        return anything(at, label)
    offered = listed(options, *names)

    def write(given: list[str]) -> None:
        chosen = [name for name in dict.fromkeys([*names, *given]) if name in given]
        at.set(chosen if chosen or keep else MISSING)

    return Control(
        at, "checks", label, [one.value for one in offered if one.value in names], write, options=offered, **more
    )


def all_or_some(at: At, label: str, every: str, options: Options, start: list[str], **more: Any) -> Node:
    """A list that means more when it is left out than when it is empty."""
    switch = Control(at, "check", every, at.value is MISSING, lambda on: at.set(MISSING if on else start), role="all")
    some = [] if switch.value else [checks(at, label, options, keep=True, **more)]
    if some and isinstance(some[0], Control):
        some[0].style += " unlabelled"
    return Box("group", at, label, [switch, *some])


def button(at: At, label: str, role: str, do: Callable[[], Any], style: str = "") -> Control:
    return Control(at, "button", label, "", lambda given: do(), role=role, style=style)


def remover(at: At, what: Any) -> Control:
    return button(at, f"Remove {what}", "remove", lambda: at.set(MISSING), "icon remove")


def renamer(at: At, label: str = "Name", then: Callable[[str], Any] = str) -> Control:
    def write(name: str) -> None:
        at.rename(name)
        then(name)

    return Control(at, "text", label, at.key, write, role="name", style="settled")


def by_name(
    at: At, label: str, help: str, add: str, names: list[str], row: Callable[[At], list[Node]], start: Any
) -> Node:
    """A row for each of some names, and a way to add the others."""
    if not at.holds(dict):
        return anything(at, label or at.key)
    given = at.get(dict, {})
    rows: list[Node] = []
    for name in given:
        nodes = row(at / name)
        plain = isinstance(nodes[0], Control) or len(nodes) > 1
        drop = button(at / name, f"Remove {name}", "drop", partial((at / name).set, MISSING), "icon remove")
        rows += [Box("row", at / name, "", nodes, buttons=[drop], role="named")] if plain else nodes
    if rest := [name for name in names if name not in given]:
        rows.append(adder(at, add, rest, lambda name: (at / name).set(deepcopy(start))))
    return Box("group", at, label, rows, help)


def anything(at: At, label: str, *, named: bool = False) -> Node:
    """Any JSON value, without typing JSON."""
    value = at.value
    kind = "int" if type(value) is float else type(value).__name__
    kinds = [Option(name, shown) for name, (shown, _) in _KINDS.items()]
    head: list[Node] = [renamer(at)] if named else []
    head.append(choice(at, "Kind", kind, kinds, lambda given: at.set(deepcopy(_KINDS[given][1])), role="kind"))
    if isinstance(value, dict | list):
        return Box("card", at, label, [Box("row", at, "", head), *contents(at)], buttons=[remover(at, label)])
    if isinstance(value, bool):
        head.append(Control(at, "check", "Yes", value, at.set))
    elif value is not None:
        head.append(typed(at, "Value", str(value), str if kind == "str" else as_number))
    return Box("row", at, "" if named else label, head, buttons=[remover(at, label)])


def contents(at: At, skip: Any = (), label: str = "Add a value") -> list[Node]:
    """The items of a list or the entries of a group, and a way to add one."""
    if isinstance(at.value, list):
        items = [anything(item, f"Item {item.key + 1}") for item in at.items()]
        return [*items, button(at, "Add an item", "add", lambda: at.append(""))]
    add = button(at, label, "more", lambda: (at / free_name("name", at.get(dict, {}))).set(""))
    return [*others(at, skip), add]


def others(at: At, known: Any) -> list[Node]:
    """The entries that no other control shows."""
    return [anything(item, item.key, named=True) for item in at.items() if item.key not in known]
