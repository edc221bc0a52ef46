"""The tools that an organization's agents may name. Nothing here opens a connection."""

from collections.abc import Mapping

from inkover_agents import conf
from inkover_agents.tools import abilities, documents, host, mcp, records
from inkover_agents.tools.base import Tool
from inkover_staging.datasets import BoundDataset
from inkover_staging.errors import InvalidInput
from inkover_staging.models import Organization

# The Builder's own, which builder.tools enters.
BUILT_IN: dict[str, Tool] = {}


def resolve(
    names: list[str] | None,
    datasets: Mapping[str, BoundDataset],
    organization: Organization,
    collections: tuple[str, ...] = (),
) -> dict[str, Tool]:
    """The tools with these names. Without names, the built-in ones that the agent has a use for."""
    if names is None:
        writes = any(map(records.can_write, datasets.values()))
        useful = {name: tool for name, tool in records.TOOLS.items() if datasets and (writes or not tool.writes)}
        return useful | (documents.TOOLS if collections else {})
    if not collections and (idle := documents.TOOLS.keys() & names):
        raise InvalidInput(f"tools: {min(idle)} needs a collection under `documents`.")
    tools, taken = {name: find(name, organization) for name in names}, set(abilities.NAMES)
    for tool in tools.values():
        if tool.wire_name in taken:
            raise InvalidInput(f"tools: A model would know {tool.name!r} as {tool.wire_name!r}, which is taken.")
        taken.add(tool.wire_name)
    return tools


def find(name: str, organization: Organization) -> Tool:
    if name in host.SHIPPED:
        return host.SHIPPED[name]
    if registered := host.registered().get(name):
        if registered.serves(organization.slug):
            return registered.tool
    elif "." in name and (server := conf.current().mcp_servers.get(name.partition(".")[0])):
        if organization.slug in server.organizations:
            return mcp.declared(server, name.partition(".")[2])
    else:
        raise InvalidInput(f"tools: There is no tool {name!r}. There are: {', '.join(names_in(organization))}.")
    raise InvalidInput(f"tools: The tool {name!r} belongs to another organization.")


def names_in(organization: Organization) -> list[str]:
    """`SERVER.*` stands for whatever tools that MCP server has."""
    own = [name for name, registered in host.registered().items() if registered.serves(organization.slug)]
    servers = [s.name for s in conf.current().mcp_servers.values() if organization.slug in s.organizations]
    return [*host.SHIPPED, *own, *(f"{name}.*" for name in servers)]
