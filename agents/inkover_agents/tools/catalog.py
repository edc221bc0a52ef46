"""The tools that an organization's agents may name."""

from collections.abc import Mapping

from inkover_agents.tools import records
from inkover_agents.tools.base import Tool
from inkover_staging.datasets import BoundDataset
from inkover_staging.errors import InvalidInput
from inkover_staging.models import Organization


def resolve(
    names: list[str] | None, datasets: Mapping[str, BoundDataset], organization: Organization
) -> dict[str, Tool]:
    """The tools with these names. Without names, the dataset tools that the agent has a use for."""
    if names is None:
        writes = any(map(records.can_write, datasets.values()))
        return {name: tool for name, tool in records.TOOLS.items() if datasets and (writes or not tool.writes)}
    return {name: find(name, organization) for name in names}


def find(name: str, organization: Organization) -> Tool:
    if name in records.TOOLS:
        return records.TOOLS[name]
    raise InvalidInput(f"tools: There is no tool {name!r}. There are: {', '.join(records.TOOLS)}.")
