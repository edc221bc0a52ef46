"""A definition resolved against an organization: what the agent may really read, write and call.

One is drawn when a definition is saved, when a run starts, and again in the worker. None needs LangChain.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from inkover_agents.definitions import Definition
from inkover_agents.models import Agent, AgentVersion
from inkover_agents.tools import catalog
from inkover_agents.tools.abilities import ATTACHMENTS
from inkover_agents.tools.base import Tool
from inkover_agents.workflows import schema as workflows
from inkover_staging.datasets import BoundDataset, datasets_in
from inkover_staging.documents import library
from inkover_staging.errors import InvalidInput
from inkover_staging.models import Organization

MAX_AGENTS = 50


@dataclass
class Blueprint:
    definition: Definition
    datasets: dict[str, BoundDataset]
    tools: dict[str, Tool]
    abilities: frozenset[str]
    confidence: float
    specialists: dict[str, "Blueprint"] = field(default_factory=dict)
    version_id: int | None = None
    collections: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def uses_model(self) -> bool:
        return self.definition.workflow is None or workflows.uses_model(self.definition.workflow)

    def team(self) -> Iterator["Blueprint"]:
        """Itself and every specialist below it."""
        yield self
        for specialist in self.specialists.values():
            yield from specialist.team()

    def forgetful(self) -> "Blueprint":
        """A test or a try leaves no notes for real runs."""
        specialists = {name: specialist.forgetful() for name, specialist in self.specialists.items()}
        return replace(self, abilities=self.abilities - {"notes"}, specialists=specialists)


def draw(written: dict[str, Any], organization: Organization, pinned: Mapping[str, int] | None = None) -> Blueprint:
    """Raises InvalidInput, naming what is missing. Without `pinned`, specialists come in their live versions."""
    blueprint = _Drawer(organization, pinned).draw(written, None, ())
    refuse_leaks(blueprint)
    return blueprint


class _Drawer:
    def __init__(self, organization: Organization, pinned: Mapping[str, int] | None) -> None:
        self.organization, self.pinned, self.drawn = organization, pinned, 0
        self.known: dict[str, BoundDataset] | None = None

    def draw(self, written: dict[str, Any], parent: Blueprint | None, above: tuple[str, ...]) -> Blueprint:
        definition = Definition.of(written)
        if definition.name.endswith(Agent.OUTSIDE):
            raise InvalidInput(f"{definition.name} runs outside Inkover, with an agent token. It cannot be run here.")
        if (drawn := self.drawn + 1) > MAX_AGENTS:
            raise InvalidInput(f"specialists: An agent may have at most {MAX_AGENTS} below it.")
        self.drawn = drawn
        datasets = {name: self._dataset(name, rights or {}) for name, rights in definition.datasets.items()}
        if definition.name != Agent.BUILDER:
            tools = catalog.resolve(definition.tools, datasets, self.organization, definition.collections)
        elif parent:
            raise InvalidInput(f"specialists: {definition.name} works only for a person.")
        else:
            tools = {name: catalog.BUILT_IN[name] for name in definition.tools or ()}
        blueprint = Blueprint(definition, datasets, tools, frozenset(definition.abilities), definition.confidence)
        if definition.workflow is not None:
            if parent:
                raise InvalidInput(f"specialists: {definition.name} is a workflow, which cannot be a specialist.")
            workflows.check(definition.workflow, datasets, tools)
        blueprint.collections = _collections(definition, datasets)
        if parent:
            _confine(blueprint, parent)
        path = (*above, definition.name)
        for name in definition.specialists:
            if name in path:
                raise InvalidInput(f"specialists: They form a cycle: {' → '.join([*path, name])}.")
            version = self._version(name)
            blueprint.specialists[name] = self.draw(version.definition, blueprint, path)
            blueprint.specialists[name].version_id = version.pk
        return blueprint

    def _dataset(self, name: str, rights: dict[str, Any]) -> BoundDataset:
        self.known = self.known or datasets_in(self.organization)
        if name not in self.known:
            raise InvalidInput(f"datasets: There is no dataset {name!r}. There are: {', '.join(self.known) or 'none'}.")
        return self.known[name].narrowed(**rights)

    def _version(self, name: str) -> AgentVersion:
        if self.pinned is not None:
            return AgentVersion.objects.get(pk=self.pinned[name])
        if agent := Agent.objects.filter(organization=self.organization, name=name).select_related("live").first():
            return agent.version
        raise InvalidInput(f"specialists: There is no agent {name!r}. Save it first.")


def _collections(definition: Definition, datasets: Mapping[str, BoundDataset]) -> tuple[str, ...]:
    try:
        for collection in definition.collections:
            library.dataset_of(collection, datasets)
    except InvalidInput as error:
        raise InvalidInput(f"documents: {error}") from None
    if definition.on_upload and not definition.collections:
        raise InvalidInput("on_upload: It needs a collection, under `documents` or as a stage's `from`.")
    return definition.collections


def _confine(specialist: Blueprint, parent: Blueprint) -> None:
    """A specialist keeps only those of its rights that its parent has too."""
    specialist.datasets = {
        name: own.narrowed(
            read=own.columns.keys() & above.columns.keys(),
            write=[field for field in own.registration.writable if field in above.registration.writable],
            create=own.registration.allow_create and above.registration.allow_create,
            delete=own.registration.allow_delete and above.registration.allow_delete,
        )
        for name, own in specialist.datasets.items()
        if (above := parent.datasets.get(name))
    }
    shared = [collection for collection in specialist.collections if collection in parent.collections]
    specialist.collections = library.reachable(shared, specialist.datasets)
    specialist.tools = {
        name: tool
        for name, tool in specialist.tools.items()
        if name in parent.tools or (tool.source == "dataset" and not tool.writes and specialist.datasets)
    }
    specialist.abilities -= {"workspace", "notes"} - parent.abilities
    specialist.confidence = max(specialist.confidence, parent.confidence)


def refuse_leaks(blueprint: Blueprint) -> None:
    """Planted text must not be able to send private data out. Anyone may have written a record, so it is both."""
    tools = [tool for tool in blueprint.tools.values() if not tool.writes]
    stored = [f"the dataset {name}" for name in blueprint.datasets]
    stored += [f"the collection {name}" for name in blueprint.collections]
    stored += [f"its {name}" for name in sorted(blueprint.abilities & {"workspace", "notes", ATTACHMENTS})]
    private = [*stored, *(f"the tool {tool.name}" for tool in tools if tool.private)]
    untrusted = [f"the feed {stage['name']}" for stage in workflows.feeds_in(blueprint.definition.workflow)]
    untrusted += [*(f"the tool {tool.name}" for tool in tools if tool.untrusted), *stored]
    if private and untrusted and (way := next((tool for tool in tools if tool.can_send_out), None)):
        raise InvalidInput(
            f"{blueprint.name} has private data ({private[0]}), untrusted content ({untrusted[0]}) and a way to send "
            f"data out that nobody approves (the tool {way.name}). Remove one, make {way.name} a write tool, or fix "
            "its address."
        )
