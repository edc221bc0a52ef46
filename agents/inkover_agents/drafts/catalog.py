"""All that a draft in an organization may name. Nothing here reads a record or opens a connection."""

import inspect
import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from inkover_agents import conf
from inkover_agents.definitions import Definition
from inkover_agents.models import Agent
from inkover_agents.tools import catalog as tools
from inkover_agents.tools.base import Tool
from inkover_agents.workflows import registry
from inkover_audit.log import Actor
from inkover_staging import access
from inkover_staging.columns import Column
from inkover_staging.datasets import BoundDataset, datasets_in
from inkover_staging.documents import library
from inkover_staging.errors import InvalidInput
from inkover_staging.models import Organization, Role

KINDS = ("dataset", "collection", "tool", "agent", "connection", "code")

Entry = dict[str, Any]


class Catalog:
    def __init__(self, organization: Organization) -> None:
        self.organization, self.settings = organization, conf.current_or_empty()

    @cached_property
    def datasets(self) -> dict[str, BoundDataset]:
        return datasets_in(self.organization)

    @cached_property
    def agents(self) -> dict[str, dict[str, Any]]:
        """Their live definitions."""
        found = Agent.objects.filter(organization=self.organization).select_related("live").order_by("name")
        return {agent.name: agent.version.definition for agent in found if agent.live and agent.editable}

    @cached_property
    def collections(self) -> list[str]:
        """Those that hold documents, or that a saved agent waits on."""
        awaited = [name for agent in self.agents.values() for name in Definition.of(agent).collections]
        names = dict.fromkeys([*library.Library(self.organization.pk).names(), *awaited])
        return [name for name in names if library.reachable([name], self.datasets)]

    def collections_for(self, datasets: Iterable[str]) -> list[str]:
        """What an agent with these datasets may name: their records' own too, even while those are empty."""
        own = {name: self.datasets[name] for name in datasets if name in self.datasets}
        attached = [
            f"{name}/{field}" for name, one in own.items() for field in [library.ATTACHMENTS, *library.file_fields(one)]
        ]
        return list(library.reachable(dict.fromkeys([*self.collections, *attached]), own))

    @cached_property
    def connections(self) -> dict[str, conf.Connection]:
        return {name: one for name, one in self.settings.models.items() if one.serves(self.organization.slug)}

    @cached_property
    def tools(self) -> dict[str, Tool]:
        """Only a worker can ask an MCP server, so its tools are those that the settings or a saved agent name."""
        names, found = tools.names_in(self.organization), {}
        used = [name for definition in self.agents.values() for name in definition.get("tools", ())]
        for server in [self.settings.mcp_servers[name[:-2]] for name in names if name.endswith(".*")]:
            names += [f"{server.name}.{name}" for name in (*server.read, *server.undo, *server.sends_out)]
            names += [name for name in used if name.startswith(f"{server.name}.")]
        for name in [name for name in names if not name.endswith(".*")]:
            try:
                found[name] = tools.find(name, self.organization)
            except InvalidInput:  # Its parameters have no JSON form.
                continue
        return found

    def entries(self) -> list[Entry]:
        return [
            *map(_dataset, self.datasets.values()),
            *(_entry("collection", name, "Documents") for name in self.collections),
            *(_entry("tool", name, tool.description, writes=tool.writes) for name, tool in self.tools.items()),
            *(
                _entry("agent", name, agent.get("purpose", ""), can_be_specialist="workflow" not in agent)
                for name, agent in self.agents.items()
            ),
            *(_entry("connection", name, connection.model) for name, connection in self.connections.items()),
            *(_entry("code", name, inspect.getdoc(code) or "") for name, code in registry.registered().items()),
        ]


def _entry(kind: str, name: str, description: str, **more: Any) -> Entry:
    return {"kind": kind, "name": name, "description": " ".join(description.partition("\n\n")[0].split()), **more}


def _dataset(dataset: BoundDataset) -> Entry:
    rights = dataset.registration
    fields = [_field(column, name in rights.writable) for name, column in dataset.columns.items()]
    return _entry("dataset", dataset.name, "", fields=fields, create=rights.allow_create, delete=rights.allow_delete)


def _field(column: Column, writable: bool) -> Entry:
    kind = "text" if column.is_text else column.field.get_internal_type().removesuffix("Field").lower()
    choices = [] if column.related or not column.field.choices else column.field.flatchoices[:200]
    field = {"name": column.name, "type": kind, "writable": writable}
    return field | ({"choices": [str(choice) for choice, _ in choices]} if choices else {})


def search(
    query: str = "", *, actor: Actor, organization: Organization | str | None = None, kind: str | None = None
) -> list[Entry]:
    """What matches any of the words, best first. Without words, everything."""
    if kind not in (None, *KINDS):
        raise InvalidInput(f"kind is one of: {', '.join(KINDS)}.")
    entries = Catalog(access.organization_for(actor, organization, Role.EDITOR)).entries()
    words = {word.removesuffix("s") or word for word in re.findall(r"[^\W_]+", query[:1000].casefold())}
    scored = [(_score(entry, words), entry) for entry in entries if kind in (None, entry["kind"])]
    return [entry for score, entry in sorted(scored, key=lambda pair: -pair[0]) if score or not words]


def _score(entry: Entry, words: set[str]) -> int:
    rest = " ".join([entry["kind"], entry["description"], *(field["name"] for field in entry.get("fields", ()))])
    return sum(3 * (word in entry["name"].casefold()) + (word in rest.casefold()) for word in words)
