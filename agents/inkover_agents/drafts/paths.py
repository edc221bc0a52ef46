"""Named places in a document. Nothing here needs a database."""

import re
from collections.abc import Iterable
from itertools import takewhile
from typing import Any

from inkover_staging.errors import InvalidInput

Path = tuple[str, ...]
Document = dict[str, Any]


class _Missing:
    def __repr__(self) -> str:
        return "MISSING"

    def __deepcopy__(self, memo: Any) -> "_Missing":
        return self


MISSING: Any = _Missing()


def parse(text: Any) -> Path:
    if not isinstance(text, str) or not re.fullmatch(r"(?s)(\\.|[^.\\])+(\.(\\.|[^.\\])+)*", text):
        raise InvalidInput(f"{text!r:.80} is no path. Write one like limits.steps or datasets.beers.write.")
    return tuple(re.sub(r"(?s)\\(.)", r"\1", part) for part in re.findall(r"(?s)(?:\\.|[^.\\])+", text))


def spell(path: Iterable[Any]) -> str:
    """An empty key cannot be named, so a path ends above it."""
    return ".".join(re.sub(r"[.\\]", r"\\\g<0>", part) for part in takewhile(bool, map(str, path)))


def stage_names(stages: Any) -> list[str] | None:
    """None unless each stage has a name of its own."""
    if not isinstance(stages, list):
        return None
    names: list[Any] = [stage.get("name") if isinstance(stage, dict) else None for stage in stages]
    return names if all(name and isinstance(name, str) for name in names) and len(set(names)) == len(names) else None


def named(document: Document, path: Iterable[Any]) -> Path:
    """The same place, with a stage's name for its number."""
    parts = list(path)
    if parts[:1] == ["workflow"] and len(parts) > 1 and (names := stage_names(document.get("workflow"))):
        parts[1] = names[parts[1]]
    return tuple(map(str, parts))


def _place(items: list[Any], path: Path) -> int | None:
    names, key = stage_names(items) if path[:-1] == ("workflow",) else None, path[-1]
    if names and key in names:
        return names.index(key)
    return int(key) if key.isdecimal() and len(key) < 9 and int(key) < len(items) else None


def get(document: Any, path: Path) -> Any:
    for depth, key in enumerate(path, 1):
        if isinstance(document, list):
            place = _place(document, path[:depth])
            document = MISSING if place is None else document[place]
        else:
            document = document.get(key, MISSING) if isinstance(document, dict) else MISSING
    return document


def put(document: Document, path: Path, value: Any) -> None:
    """Set one place, and make what leads to it. MISSING removes it. A new stage or item comes last."""
    above, key = path[:-1], path[-1]
    if (parent := get(document, above)) is MISSING or parent is None:
        if value is MISSING:
            return
        put(document, above, [] if above == ("workflow",) or key == "0" else {})
        parent = get(document, above)
    if isinstance(parent, list):
        _put_item(parent, path, value)
    elif not isinstance(parent, dict):
        raise InvalidInput(f"{spell(above)} is a plain value, so it has no {key!r:.60}.")
    elif value is MISSING:
        parent.pop(key, None)
    else:
        parent[key] = value


def _put_item(items: list[Any], path: Path, value: Any) -> None:
    place, key, is_stage = _place(items, path), path[-1], path[:-1] == ("workflow",)
    by_name = is_stage and (not key.isdecimal() or key in (stage_names(items) or ()))
    if by_name and isinstance(value, dict) and "name" not in value:
        value = {"name": key} | value
    if place is not None:
        items[place : place + 1] = [] if value is MISSING else [value]
    elif value is not MISSING:
        if not is_stage and key != str(len(items)):
            raise InvalidInput(f"{spell(path[:-1])} is a list of {len(items)}. Set it whole, or an item by its number.")
        items.append(value)
