"""Definitions as YAML files, and earlier versions. Both come back as drafts, which show what would change."""

import json
import re

from inkover_agents import yaml_io
from inkover_agents.agents import find_version
from inkover_agents.drafts import verbs
from inkover_agents.models import Agent, AgentVersion, Draft
from inkover_audit.log import Actor
from inkover_staging import access
from inkover_staging.errors import InvalidInput
from inkover_staging.models import Organization, Role

_FIRST_LINE = "# Version {} in Inkover, saved {}.\n"


def _first_line(version: AgentVersion) -> str:
    return _FIRST_LINE.format(version.number, version.at.isoformat(timespec="seconds"))


def export(version: AgentVersion) -> str:
    """Its first line lets an import tell whether others have saved since."""
    return _first_line(version) + yaml_io.dump(version.definition)


def import_draft(source: str | bytes, *, actor: Actor, organization: Organization | str | None = None) -> Draft:
    """A draft of the agent with the file's name, or of a new one."""
    organization = access.organization_for(actor, organization, Role.EDITOR)
    if not isinstance(written := yaml_io.plain(yaml_io.load(source, "The file")), dict):
        raise InvalidInput("A definition is a mapping with at least a name and instructions.")
    agent = Agent.objects.filter(Agent.EDITABLE, organization=organization, name=str(written.get("name"))).first()
    text = source if isinstance(source, str) else source.decode(json.detect_encoding(source))
    match = re.search(r"# Version (\d{1,9}) in Inkover", text)
    base = agent.versions.filter(number=match[1]).first() if agent and match else None
    based_on = base.number if base and _first_line(base).strip() in text else None
    return verbs.open_draft(agent, actor=actor, organization=organization, definition=written, based_on=based_on)


def restore(agent: Agent, number: int | None, *, actor: Actor) -> Draft:
    """Saving it makes a new version that says what the old one said."""
    access.require(actor, agent.organization_id, Role.EDITOR)
    return verbs.open_draft(agent, actor=actor, definition=find_version(agent, number or 0).definition)
