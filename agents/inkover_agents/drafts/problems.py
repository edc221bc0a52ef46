"""All that stands in the way of saving a draft, each at its path. The checks are those of save_agent, part by part."""

import re
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

from django.conf import settings
from django.utils import timezone

from inkover_agents import blueprints, definitions, runs, schemas
from inkover_agents.drafts import paths
from inkover_agents.drafts.catalog import Catalog
from inkover_agents.drafts.paths import Document, Path
from inkover_agents.models import Agent, Draft
from inkover_agents.schedules import timing
from inkover_agents.tools import catalog as tools
from inkover_agents.workflows import schema as workflows
from inkover_staging.datasets import BoundDataset
from inkover_staging.errors import InkoverError

MAX_PROBLEMS = 50

_TEXT = {"type": "string"}
SCHEDULE = schemas.closed({"cron": _TEXT, "every": _TEXT, "timezone": _TEXT, "input": _TEXT})
SCHEMA = definitions.SCHEMA | {"properties": definitions.SCHEMA["properties"] | {"schedule": SCHEDULE}}
_ASKED_FOR = {"name": "Give it a name.", "instructions": "Say what it is to do."}

_PLAINER = {
    r"'' should be non-empty": "Fill this in.",
    r".* should be non-empty|.* does not have enough properties": "It needs at least one.",
    r".* is not of type 'integer'": "This needs a whole number, in digits only.",
    r".* is not of type 'number'": "This needs a number, such as 2.5.",
    r".* is not of type 'string'": "This needs text.",
    r".* is not of type 'array'": "This needs a list.",
    r".* is not of type 'object'(, 'null')?": "This needs names, each with its value.",
    r".* is less than the minimum of (\S+)": r"The least is \1.",
    r".* is greater than the maximum of (\S+)": r"The most is \1.",
    r".* is less than or equal to the minimum of (\S+)": r"It must be more than \1.",
    r".* is greater than or equal to the maximum of (\S+)": r"It must be less than \1.",
    r"'(\w+)' is a required property": r"It needs `\1`.",
}


class Problem(NamedTuple):
    path: str  # Empty if it is about the whole.
    message: str
    unfilled: bool = False  # Nothing is wrong there yet: it is only empty.

    def __str__(self) -> str:
        return f"{self.path}: {self.message}" if self.path else self.message

    def as_json(self) -> dict[str, str]:
        return {"path": self.path, "message": self.message}


def problems_of(draft: Draft, catalog: Catalog | None = None) -> list[Problem]:
    catalog, document = catalog or Catalog(draft.organization), draft.document
    found = list(_of_shape(document))
    part = sound_parts(document)
    found += _of_name(part.get("name"), draft)
    found += _of_names(part, catalog)
    datasets, faults = _datasets(part.get("datasets", {}), catalog)
    found += faults
    if "output" in part:
        found += _attempt(("output",), schemas.check_schema, part["output"], "output")
    if "schedule" in part:
        found += _attempt(("schedule",), timing_of, part["schedule"])
        found += _attempt(("schedule", "input"), runs.check_input, part["schedule"].get("input"))
    if "workflow" in part and not any(problem.path.startswith(("datasets", "tools")) for problem in found):
        found += _of_stages(part, datasets, catalog)
    if all(problem.path in _ASKED_FOR for problem in found):  # What only the whole can show: cycles and leaks.
        filled = draft.definition | {name: part.get(name, "It") for name in _ASKED_FOR}
        found += _attempt((), lambda: blueprints.draw(definitions.validate(filled), draft.organization))
    return list(dict.fromkeys(found))[:MAX_PROBLEMS]


def sound_parts(document: Document) -> Document:
    """Those that have the right shape."""
    known = SCHEMA["properties"]
    return {name: part for name, part in document.items() if name in known and not schemas.fault(part, known[name])}


def timing_of(schedule: dict[str, str]) -> timing.Timing:
    zone = schedule.get("timezone") or settings.TIME_ZONE
    return timing.parse(schedule.get("cron"), schedule.get("every"), zone, timezone.now())


def _attempt(path: Path, check: Callable[..., Any], *arguments: Any) -> list[Problem]:
    try:
        check(*arguments)
    except InkoverError as error:
        return [_placed(path, re.sub(r"^workflow: The stage .*? will not do\. ", "", str(error)))]
    return []


def _placed(path: Path, message: str) -> Problem:
    """A message may start with the key that it is about, which then moves into the path."""
    if match := re.match(r"(\w+)\S*: ", message):
        key, is_stage = match[1], len(path) == 2 and path[0] == "workflow"
        if len(path) < 2 and key in SCHEMA["properties"]:
            path, message = path or (key,), message[match.end() :]
        elif is_stage and key in workflows.STAGE["properties"]:
            path, message = (*path, key), message.removeprefix(f"{key}: ")
    return Problem(paths.spell(path), message)


def _of_shape(document: Document) -> Iterator[Problem]:
    unfilled = [name for name in _ASKED_FOR if document.get(name, "") == ""]
    yield from (Problem(name, _ASKED_FOR[name], unfilled=True) for name in unfilled)
    given = {name: part for name, part in document.items() if name not in unfilled}
    for place, message in schemas.faults(given, SCHEMA | {"required": []}, MAX_PROBLEMS):
        yield Problem(paths.spell(paths.named(document, place)), _plainer(message))


def _plainer(message: str) -> str:
    found = ((re.fullmatch(pattern, message, re.DOTALL), plain) for pattern, plain in _PLAINER.items())
    return next((match.expand(plain) for match, plain in found if match), message)


def _of_name(name: str | None, draft: Draft) -> Iterator[Problem]:
    if name and draft.agent and name != draft.agent.name:
        yield Problem("name", f"The name must stay {draft.agent.name!r}. For another name, add an agent.")
    elif name and not draft.agent and Agent.objects.filter(organization=draft.organization, name=name).exists():
        yield Problem("name", f"There is already an agent called {name!r}. Choose another name, or edit that one.")


def _unknown(path: Path, name: str, known: Collection[str], what: str) -> list[Problem]:
    if name in known:
        return []
    listed = ", ".join(list(known)[:50]) or "none"
    return [Problem(paths.spell(path), f"There is no {what} {name!r:.100}. There are: {listed}.")]


def _of_names(part: Document, catalog: Catalog) -> Iterator[Problem]:
    if part.get("model", "default") != "default":  # The default may be connected later.
        yield from _unknown(("model",), part["model"], catalog.connections, "model connection")
    for name in part.get("tools", ()):
        yield from _unknown(("tools",), name, catalog.tools, "tool")
    for name in part.get("specialists", ()):
        yield from _unknown(("specialists",), name, catalog.agents, "agent")
    for path, name in _collections(part):
        yield from _unknown(path, name, catalog.collections_for(part.get("datasets", ())), "collection of documents")


def _collections(part: Document) -> list[tuple[Path, str]]:
    stages = [(paths.named(part, ("workflow", n, "from")), one) for n, one in enumerate(part.get("workflow", ()))]
    listed: list[tuple[Path, str]] = [(("documents",), name) for name in part.get("documents", ())]
    return listed + [(path, stage["from"]) for path, stage in stages if "from" in stage]


def _datasets(given: dict[str, Any], catalog: Catalog) -> tuple[dict[str, BoundDataset], list[Problem]]:
    datasets, found = {}, []
    for name, rights in given.items():
        faults = _unknown(("datasets", name), name, catalog.datasets, "dataset")
        for right, value in () if faults else (rights or {}).items():
            faults += _attempt(("datasets", name, right), _narrow, catalog.datasets[name], {right: value})
        if not faults:
            datasets[name] = _narrow(catalog.datasets[name], rights or {})
        found += faults
    return datasets, found


def _narrow(dataset: BoundDataset, rights: dict[str, Any]) -> BoundDataset:
    return dataset.narrowed(**rights)


def _of_stages(part: Document, datasets: dict[str, BoundDataset], catalog: Catalog) -> Iterator[Problem]:
    collections = tuple(name for _, name in _collections(part))
    names = part["tools"] if "tools" in part else tools.resolve(None, datasets, catalog.organization, collections)
    for number in range(len(part["workflow"])):
        path = paths.named(part, ("workflow", number))
        yield from _attempt(path, workflows.check, part["workflow"], datasets, names, number)
