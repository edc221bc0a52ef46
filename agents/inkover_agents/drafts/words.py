"""A draft and its changes in plain words."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from inkover_agents import yaml_io
from inkover_agents.drafts import paths, problems
from inkover_agents.drafts.merging import Change
from inkover_agents.drafts.paths import MISSING, Document, Path
from inkover_agents.text import as_text
from inkover_staging.errors import InkoverError
from inkover_staging.words import counted

# Longer texts are shown whole, since comparing them word by word takes too long.
MAX_COMPARED_WORDS = 3000

ABILITIES = {
    "todos": "Keep a to-do list",
    "workspace": "Read and write files",
    "working_note": "Keep a working note",
    "notes": "Remember notes between runs",
}
OPERATORS = {
    "eq": "is",
    "ne": "is not",
    "in": "is one of",
    "contains": "contains",
    "starts_with": "starts with",
    "ends_with": "ends with",
    "gt": "is more than",
    "gte": "is at least",
    "lt": "is less than",
    "lte": "is at most",
    "empty": "is empty",
    "not_empty": "is not empty",
}
_LABELS = {
    "workflow": "Stages",
    "output": "Answer",
    "write": "may change",
    "read": "may read",
    "each": "dataset",
    "create": "may create records",
    "delete": "may delete records",
    "where": "filters",
    "next": "goes on to",
}
# The keys of a stage that its sentence gives in full.
_SAID = {"name", "each", "where", "choices", "instructions", "code", "ask", "loop", "feed", "source", "match"}
_LIMITS = {"steps": "{:,} steps", "tokens": "{:,} tokens", "seconds": "{:,g} seconds", "changes": "{:,} changes"}


def listed(names: Iterable[Any]) -> str:
    *most, last = [*map(str, names)] or ["nothing"]
    return f"{', '.join(most)} and {last}" if most else last


def summary(document: Document) -> list[tuple[str, list[str]]]:
    """A heading and sentences for each part that is there, and sound."""
    part = problems.sound_parts(document)
    stages = document["workflow"] if isinstance(document.get("workflow"), list) else []
    fields = part.get("output", {}).get("properties")
    limits = [_LIMITS.get(name, "${:,g}").format(amount) for name, amount in part.get("limits", {}).items()]
    lines = {
        "Purpose": [part.get("purpose", "")],
        "Job": [part.get("instructions", "").strip()],
        "Data": [_rights(name, rights or {}) for name, rights in part.get("datasets", {}).items()],
        "Documents": [", ".join(part.get("documents", ()))],
        "Stages": [_stage(stage) for stage in stages if problems.sound_parts({"workflow": [stage]})],
        "Tools": [listed(part["tools"])] if "tools" in part else [],
        "Specialists": [", ".join(part.get("specialists", ()))],
        "Abilities": [ABILITIES[name] for name in part.get("abilities", ())],
        "Answer": [listed(fields) if fields and isinstance(fields, dict) else "JSON"] if "output" in part else [],
        "Limits": [f"At most {listed(limits)} in a run"] if limits else [],
        "Model": [part.get("model", "")],
        "Runs": [
            when(document.get("schedule")),
            *["And whenever documents are uploaded"] * part.get("on_upload", False),
        ],
    }
    return [(heading, said) for heading, said in lines.items() if any(said)]


def when(schedule: Any) -> str:
    if schedule is None or schedule is MISSING:
        return "When someone starts it"
    if problems.sound_parts({"schedule": schedule}):
        with suppress(InkoverError):
            timing, given = problems.timing_of(schedule), schedule.get("input")
            return f"{timing} ({timing.zone})" + (f", with the input “{given}”" if given else "")
    return as_text(schedule)


def _rights(name: str, rights: dict[str, Any]) -> str:
    reads = listed(dict.fromkeys([*rights["read"], *rights.get("write", ())])) if "read" in rights else "every field"
    may = [f"change {listed(rights['write'])}"] if rights.get("write") else []
    may += [f"{verb} records" for verb in ("create", "delete") if rights.get(verb)]
    return f"In {name} it reads {reads}, and " + (
        f"may propose to {', and to '.join(may)}." if may else "changes nothing."
    )


def _condition(given: dict[str, Any]) -> str:
    op = given.get("op", "eq")
    value = "" if op.endswith("empty") else f" {as_text([given.get('value')])[1:-1]}"
    return f"{given['field']} {OPERATORS[op]}{value}"


def _stage(stage: dict[str, Any]) -> str:
    if "each" in stage:
        where = f" where {listed(map(_condition, stage['where']))}" if stage.get("where") else ""
        examples = len(stage.get("examples", ()))
        shown = f", with {counted(examples, 'example')}" if examples else ""
        lists = "".join(f"{name} is one of: {', '.join(some)}. " for name, some in stage.get("choices", {}).items())
        does = f"goes through the records of {stage['each']}{where}{shown}. {lists}{stage.get('instructions', '')}"
    elif "feed" in stage:
        matched = f", matching rows to records by {listed(stage['match'])}" if "match" in stage else ""
        does = f"reads {stage.get('source', 'a file')} into {stage['feed']}{matched}."
    elif "extract" in stage:
        fields = listed(stage.get("fields", ()))
        does = f"takes {fields} from each document in {stage.get('from', '…')}, into {stage['extract']}."
    elif "code" in stage:
        does = f"runs the code {stage['code']}."
    elif "ask" in stage or "loop" in stage:
        does = f"asks the model once. {stage['ask']}" if "ask" in stage else f"works with tools. {stage['loop']}"
    else:
        does = as_text({name: part for name, part in stage.items() if name != "name"})
    return f"{stage['name']}: {does}".strip()


def label(path: Path | str) -> str:
    place = paths.parse(path) if isinstance(path, str) and path else tuple(path)
    if len(place) > 1 and place[0] in ("datasets", "workflow"):
        first = f"{'Dataset' if place[0] == 'datasets' else 'Stage'} {place[1]}"
        return ", ".join([first, *(_LABELS.get(key, key) for key in place[2:3] if key != place[1]), *place[3:]])
    return ", ".join([*(_LABELS.get(key, key.capitalize()) for key in place[:1]), *place[1:]])


class Shown(NamedTuple):
    """A change for a page. Each of its pieces is `same`, `del` or `ins`, and a text."""

    path: str
    label: str
    pieces: list[tuple[str, str]]


def show(change: Change) -> Shown:
    old, new = _value(change.place, change.old), _value(change.place, change.new)
    return Shown(change.path, label(change.place), [piece for piece in _pieces(old, new) if piece[1]])


def _value(path: Path, value: Any) -> str:
    if path == ("schedule",):
        return when(value)
    if value is MISSING:
        return {"read": "every field", "tools": "the usual tools"}.get(path[-1], "") if path[0] != "workflow" else ""
    if path[:-1] == ("datasets",) and problems.sound_parts({"datasets": {path[1]: value}}):
        return _rights(path[1], value or {})
    if path[:-1] == ("workflow",) and problems.sound_parts({"workflow": [value]}):
        rest = {key: part for key, part in value.items() if key not in _SAID}
        return f"{_stage(value)}\n{yaml_io.dump(rest) if rest else ''}".strip()
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ", ".join(value) or "none"
    return yaml_io.dump(value).strip() if isinstance(value, dict | list) else as_text(value)


def _pieces(old: str, new: str) -> Iterator[tuple[str, str]]:
    before, after = (re.findall(r"\w+|\s+|\W", text) for text in (old, new))
    matcher = SequenceMatcher(None, before, after, autojunk=len(after) > 500)
    extended = after[: len(before)] == before or before[: len(after)] == after
    if max(len(before), len(after)) > MAX_COMPARED_WORDS or (matcher.ratio() < 0.5 and not extended):
        yield from (("del", old), ("ins", new))
        return
    for kind, start, end, first, last in matcher.get_opcodes():
        yield "same" if kind == "equal" else "del", "".join(before[start:end])
        yield "ins", "" if kind == "equal" else "".join(after[first:last])
