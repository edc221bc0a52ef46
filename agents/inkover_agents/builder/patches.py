"""What a Builder's patch may do to a draft: change the places that it names, and no others. No database is needed."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

from inkover_agents.drafts import merging, paths
from inkover_agents.drafts.merging import Change
from inkover_agents.drafts.paths import MISSING, Document, Path
from inkover_agents.drafts.verbs import patched
from inkover_agents.schemas import closed
from inkover_staging.errors import Conflict, InvalidInput

# A saved text that is longer is edited by its passages, so that the rest of it cannot be reworded on the way.
SHORT_TEXT = 200

_VALUE = {"type": ["string", "number", "boolean", "array", "object", "null"], "items": {}}
_OPS = (
    "set (the default): give the path this value. add: append the value to a list or a text. remove: take the value "
    "out of a list or, with no value, remove the path. replace: in a text, put the value in place of `old`."
)
OPERATION = closed(
    {
        "op": {"enum": ["set", "add", "remove", "replace"], "description": _OPS},
        "path": {"type": "string", "description": "Such as instructions, limits.steps or datasets.beers.write."},
        "value": _VALUE,
        "old": {"type": ["string", "null"], "description": "For replace: a passage that the text has exactly once."},
    },
    "path",
)


def apply(
    document: Document, operations: list[dict[str, Any]], *, saved: Document, tools: Callable[[Document], list[str]]
) -> Document:
    """`saved` is the agent as it is saved, if it is. `tools` gives those that a draft has if it names none."""
    for operation in operations:
        path, op, value = paths.parse(operation["path"]), operation.get("op") or "set", operation.get("value")
        now = paths.get(document, path)
        if op == "set":
            _refuse_wholesale(path, now, value, paths.get(saved, path), editing=bool(saved))
        elif op == "replace":
            value = _replaced(path, now, operation.get("old") or "", value)
        elif op == "add" or value is not None:
            now = tools(document) if now is MISSING and path == ("tools",) else now
            _refuse_implied(path, now)
            value = _with(path, now, value, add=op == "add")
        document = patched(document, {paths.spell(path): value})
    return document


def _refuse_wholesale(path: Path, now: Any, value: Any, saved: Any, *, editing: bool) -> None:
    """What has parts is changed part by part. Removing it first is no way round that."""
    name, old = paths.spell(path), saved if now is MISSING else now
    if value is None:
        raise InvalidInput(f"{name} needs a value. To remove it, use the op remove.")
    if not old or old is MISSING or merging.same(old, value):
        return
    if parts := list(old) if isinstance(old, Mapping) else path == ("workflow",) and paths.stage_names(old):
        raise InvalidInput(
            f"{name} cannot be set whole. Name the part to change, like {paths.spell((*path, parts[0]))}."
        )
    if editing and isinstance(old, list):
        raise InvalidInput(f"{name} cannot be set whole. Use the op add or remove, with the items that change.")
    if editing and isinstance(old, str) and (len(old) > SHORT_TEXT or "\n" in old.strip()):
        raise InvalidInput(f"{name} cannot be set whole. Use the op add, or replace with the passage that changes.")


def _replaced(path: Path, now: Any, old: str, new: Any) -> str:
    if now is MISSING:
        raise InvalidInput(f"The draft has no {paths.spell(path)}, so nothing there can be replaced. Use the op set.")
    if not (isinstance(now, str) and old and isinstance(new, str)):
        raise InvalidInput(f"{paths.spell(path)}: replace needs a path that holds text, and both `old` and `value`.")
    if (times := now.count(old)) != 1:
        raise InvalidInput(f"{paths.spell(path)} has that passage {times} times. Quote one that it has exactly once.")
    return now.replace(old, new)


def _refuse_implied(path: Path, now: Any) -> None:
    """Some lists mean more when they are left out than when they are empty, so one added item would take the rest."""
    if now is MISSING and (path[-1] == "read" or (path[0], path[-1]) == ("workflow", "write")):
        raise InvalidInput(f"{paths.spell(path)} is left out, which means every field. To narrow it, set it.")


def _with(path: Path, now: Any, value: Any, *, add: bool) -> Any:
    is_text = isinstance(now, str) or (now is MISSING and path[-1] in ("instructions", "purpose", "input"))
    if add and is_text and isinstance(value, str):
        return value if now is MISSING else now + "\n" * (not now.endswith("\n")) + value
    if value is None or is_text or not (now is MISSING or isinstance(now, list)):
        raise InvalidInput(f"{paths.spell(path)}: This op does not fit what is there. Use set, or replace for text.")
    items, given = [] if now is MISSING else now, value if isinstance(value, list) else [value]
    if add:
        return items + [item for item in given if item not in items]
    if absent := [item for item in given if item not in items]:
        raise InvalidInput(f"{paths.spell(path)} does not hold {absent[0]!r:.80}.")
    return [item for item in items if item not in given]


def refuse_overwriting(mine: list[Change], theirs: list[Change]) -> None:
    """`theirs` are the person's own changes since the Builder was shown the draft."""
    for change in mine:
        if any(change.place[: len(other.place)] == other.place[: len(change.place)] for other in theirs):
            raise Conflict(
                f"Nothing was changed. The person has just changed {change.path} themselves, and that stands. "
                "Patch the rest, and tell them."
            )


def told_of(seen: Document, document: Document, changes: list[Change]) -> Document:
    """What the Builder knows after these changes of its own. Those of the person stay unknown, and so untouchable."""
    seen = deepcopy(seen)
    for change in changes:
        merging.take(seen, document, change.place)
    return seen
