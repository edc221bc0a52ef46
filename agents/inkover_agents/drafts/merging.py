"""What differs between two documents, and putting two people's changes together. Nothing here needs a database."""

import json
import re
from collections.abc import Iterator
from copy import deepcopy
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from inkover_agents.drafts import paths
from inkover_agents.drafts.paths import MISSING, Document, Path

# What each of these holds is a change of its own, even where the other document lacks it altogether.
_GROUPS: dict[Path, Any] = {("datasets",): {}, ("limits",): {}, ("workflow",): []}
# Half of one person's schedule and half of another's would be neither's.
_WHOLE = {("schedule",)}
# Lists whose order says nothing.
_SETS = {"read", "write", "tools", "abilities", "specialists", "required"}
_PROSE = {"instructions", "purpose", "ask", "loop", "description"}
# Longer texts are merged line by line.
_BY_WORD = 30_000


class Change(NamedTuple):
    place: Path
    old: Any
    new: Any

    @property
    def path(self) -> str:
        return paths.spell(self.place)

    def as_json(self) -> dict[str, Any]:
        """`old` is left out of an addition, and `new` out of a removal."""
        sides = {"old": self.old, "new": self.new}
        return {"path": self.path} | {name: value for name, value in sides.items() if value is not MISSING}


def same(one: Any, other: Any) -> bool:
    """Python takes true for 1."""
    return one == other and (one is MISSING or _text(one) == _text(other))


def _text(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def diff(old: Any, new: Any, path: Path = ()) -> list[Change]:
    if same(old, new):
        return []
    keys = _keys(*(_GROUPS.get(path, side) if side is MISSING else side for side in (old, new)), path=path)
    below = [change for key in keys for change in diff(_at(old, key), _at(new, key), (*path, key))]
    return below or [Change(path, old, new)]


def _at(part: Any, key: str) -> Any:
    if isinstance(part, list):
        return next((stage for stage in part if stage["name"] == key), MISSING)
    return paths.get(part, (key,))


def _keys(old: Any, new: Any, *, path: Path) -> list[str]:
    """The parts by which they can be compared. Stages that have changed places cannot."""
    if isinstance(old, dict) and isinstance(new, dict) and path not in _WHOLE and path != ("workflow",):
        return [] if "" in old or "" in new else list(new | old)
    before, after = paths.stage_names(old), paths.stage_names(new)
    if path != ("workflow",) or before is None or after is None:
        return []
    if any(name.isdecimal() for name in before + after):  # In a path, that could also mean a position.
        return []
    in_order = [name for name in before if name in after] == [name for name in after if name in before]
    return list(dict.fromkeys(after + before)) if in_order else []


def take(target: Document, source: Document, path: Path) -> None:
    """Make the target say at this place what the source says."""
    while len(path) > 1 and path[:-1] not in _GROUPS and not _alike(target, source, path[:-1]):
        path = path[:-1]
    if path[:-1] in _GROUPS and not isinstance(paths.get(target, path[:-1]), type(_GROUPS[path[:-1]])):
        target[path[0]] = deepcopy(_GROUPS[path[:-1]])
    value, names = deepcopy(paths.get(source, path)), paths.stage_names(target.get("workflow"))
    if path[:-1] == ("workflow",) and names is not None and path[1] not in names:
        order = paths.stage_names(source.get("workflow")) or []
        if path[1] in order:
            earlier = [names.index(name) + 1 for name in order[: order.index(path[1])] if name in names]
            target["workflow"].insert(max(earlier, default=0), value)
    else:
        paths.put(target, path, value)
    if path[:-1] in _GROUPS and not target[path[0]] and path[0] not in source:
        del target[path[0]]


def _alike(one: Document, other: Document, path: Path) -> bool:
    return isinstance(paths.get(one, path), dict) and isinstance(paths.get(other, path), dict)


def merge(base: Document, mine: Document, theirs: Document) -> tuple[Document, list[Change]]:
    """Theirs with my changes, and those of mine that had to replace one of theirs."""
    merged, clashes, others = deepcopy(theirs), [], diff(base, theirs)
    for change in diff(base, mine):
        path, their = change.place, paths.get(theirs, change.place)
        touched = any(path[: len(other.place)] == other.place[: len(path)] for other in others)
        if touched and (both := combine(path, change.old, change.new, their)) is not MISSING:
            paths.put(merged, path, both)
            continue
        take(merged, mine, path)
        clashes += [change] if touched and not same(change.new, their) else []
    return merged, clashes


def combine(path: Path, old: Any, mine: Any, theirs: Any) -> Any:
    """Lists and prose that two people changed in different places. MISSING if it was the same place."""
    if isinstance(mine, list) and isinstance(theirs, list) and (old is MISSING or isinstance(old, list)):
        if path[-1] in _SETS and not (old is MISSING and path[-1] in ("read", "tools")):
            old = [] if old is MISSING else old
            kept = [item for item in theirs if item in mine or item not in old]
            return kept + [item for item in mine if item not in old and item not in theirs]
        return MISSING if old is MISSING else _interleave(old, mine, theirs)
    if isinstance(old, str) and isinstance(mine, str) and isinstance(theirs, str) and path[-1] in _PROSE:
        pattern = r"\s+|\S+" if len(old) + len(mine) + len(theirs) < _BY_WORD else r".*\n|.+"
        pieces = _interleave(*(re.findall(pattern, text) for text in (old, mine, theirs)))
        return pieces if pieces is MISSING else "".join(pieces)
    return MISSING


def _interleave(old: list[Any], mine: list[Any], theirs: list[Any]) -> Any:
    merged: list[Any] = []
    edits, done = list(_edits(old, theirs)), 0
    edits += [edit for edit in _edits(old, mine) if edit not in edits]
    for start, end, items in sorted(edits, key=lambda edit: edit[:2]):
        if start < done:
            return MISSING
        merged, done = [*merged, *old[done:start], *items], end
    return merged + old[done:]


def _edits(old: list[Any], new: list[Any]) -> Iterator[tuple[int, int, list[Any]]]:
    for kind, start, end, first, last in SequenceMatcher(None, [*map(_text, old)], [*map(_text, new)]).get_opcodes():
        if kind != "equal":
            yield start, end, new[first:last]
