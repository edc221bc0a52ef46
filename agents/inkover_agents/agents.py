"""Saving and finding agents."""

import json
from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.db.models import Max

from inkover_agents import blueprints, definitions
from inkover_agents.models import Agent, AgentVersion
from inkover_agents.text import storable
from inkover_audit.log import Actor, EventType, attribution
from inkover_staging import access, changesets
from inkover_staging.errors import Conflict, NotFound
from inkover_staging.fence import refuse_inside_run
from inkover_staging.models import Organization, Role

SAVED = EventType("agent.saved", "Saved a version of an agent")


def save_agent(
    definition: Mapping[str, Any],
    *,
    actor: Actor,
    organization: Organization | str | None = None,
    based_on: int | None = None,
    wait: bool = True,
) -> Agent:
    """Make this the live version of the agent with its name. An unchanged definition makes no new version.

    `based_on` is the number of the version that was edited, or 0 for a new agent. If it is out of date, this refuses.
    If the agent has test cases, they run first: here, or without `wait` in a worker. The version goes live after them,
    unless it fails one that the live version does not.
    """
    refuse_inside_run("save an agent")
    organization = access.organization_for(actor, organization, Role.EDITOR)
    written = definitions.validate(definition)
    with transaction.atomic():
        changesets.tick(organization.pk)  # Saves take turns, so two of them cannot make a cycle together.
        blueprints.draw(written, organization)
        agent = Agent.objects.filter(organization=organization, name=written["name"]).first()
        if agent and based_on is not None and json.dumps(newest_of(agent).definition) != json.dumps(written):
            _refuse_overwriting(agent, based_on, actor)
        if agent and json.dumps(agent.version.definition) == json.dumps(written):
            return agent
        agent = agent or Agent(organization=organization, name=written["name"])
        vars(agent)["_history_user"] = actor
        if agent.pk is None:
            agent.save()
        number = (agent.versions.aggregate(last=Max("number"))["last"] or 0) + 1
        version = agent.versions.create(number=number, written=written, **attribution(actor))
        if not agent.cases.exists():
            agent.live = version
            agent.save()
        SAVED.record(agent, actor=actor, organization_id=organization.pk, version=number)
    if agent.live_id != version.pk:
        from inkover_agents.cases import gate  # It starts a run, and so imports this module.

        gate.put_to_the_test(agent, version, actor=actor, wait=wait)
    return agent


def keep_agent(organization: Organization, definition: dict[str, Any], *, by: Actor | str) -> Agent:
    """An agent whose definition is Inkover's own work, with that as its live version. The caller has checked rights."""
    found = Agent.objects.filter(organization=organization, name=definition["name"]).select_related("live").first()
    if found and found.version.definition == definition:
        return found
    with transaction.atomic():
        changesets.tick(organization.pk)  # Versions are numbered in turn.
        agent = Agent.objects.get_or_create(organization=organization, name=definition["name"])[0]
        if agent.live is None or agent.live.definition != definition:
            number = agent.versions.count() + 1
            agent.live = agent.versions.create(number=number, written=definition, **attribution(by))
            agent.save()
    return agent


def newest_of(agent: Agent) -> AgentVersion:
    """What an edit starts from: the live version, unless a later one still waits for its test cases."""
    last = agent.versions.latest("number")
    return last if last.pk == agent.live_id or not agent.history.filter(live=last.pk).exists() else agent.version


def find_version(agent: Agent, number: int | None) -> AgentVersion:
    """Without a number, the live one."""
    if number is None:
        return agent.version
    if type(number) is not int or (found := agent.versions.filter(number=number).first()) is None:
        raise NotFound(f"{agent} has no version {number!r:.20}.")
    return found


def _refuse_overwriting(agent: Agent, based_on: int, actor: Actor) -> None:
    """A version that waits is someone's work too. Only they may pass over it."""
    newest = newest_of(agent)
    if based_on != newest.number and (based_on, actor.pk) != (agent.version.number, newest.actor_id):
        said = f"{newest.actor_name} has saved version {newest.number} of {agent}, which this would overwrite."
        raise Conflict(said + " To change it, give its number as based_on." * (based_on == 0))


def find_agent(
    agent: Agent | str, *, actor: Actor, organization: Organization | str | None = None, role: Role = Role.VIEWER
) -> Agent:
    """The agent as it is now."""
    agents = Agent.objects.select_related("live", "organization")
    if isinstance(agent, Agent):
        access.require(actor, agent.organization_id, role)
        return agents.get(pk=agent.pk)
    agents = agents.filter(organization=access.organization_for(actor, organization, role))
    if found := isinstance(agent, str) and agents.filter(name=storable(agent)).first():
        return found
    names = agents.order_by("name").values_list("name", flat=True)[:30]
    raise NotFound(f"There is no agent {agent!r:.120}. There are: {', '.join(names) or 'none'}.")
