"""Stop switches: for an agent, an organization, or everything. They take effect without a deploy."""

from typing import Any, Literal

from django.db import transaction

from inkover_agents import runs
from inkover_agents.models import ACTIVE, Agent, Run, RunStatus, Switch
from inkover_audit.log import Actor, EventType, attribution
from inkover_staging import access
from inkover_staging.errors import InvalidInput, NotAllowed
from inkover_staging.fence import refuse_inside_run
from inkover_staging.models import Organization, Role

Scope = Agent | Organization | Literal["everything"]

STOPPED = EventType("agents.stopped", "Stopped agents")
ALLOWED = EventType("agents.allowed", "Let agents run again")


def stop_agents(scope: Scope, *, actor: Actor) -> int:
    """End every run in the scope, and refuse new ones until `allow_agents`. Returns how many it ended."""
    where = _check(scope, actor, Role.REVIEWER)
    with transaction.atomic():
        switch, created = Switch.objects.get_or_create(**where, defaults=attribution(actor))
        if created:
            STOPPED.record(switch, actor=actor, organization_id=switch.organization_id)
    # After the commit: a run that starts meanwhile is either found here, or finds the switch when it is set up.
    active = Run.objects.filter(status__in=ACTIVE).select_related("agent")
    active = active.filter(organization=switch.organization_id) if switch.organization_id else active
    reason = f"{actor.get_username()} has stopped {switch}."
    return sum(
        runs.finish(run, RunStatus.STOPPED, reason, by=actor)
        for run in active
        if switch.agent is None or run.agent_id == switch.agent_id or switch.agent.name in run.specialists
    )


def allow_agents(scope: Scope, *, actor: Actor) -> None:
    """Lift the switch of exactly this scope. The runs that it ended stay ended."""
    refuse_inside_run("lift a stop switch")
    where = _check(scope, actor, Role.EDITOR if isinstance(scope, Agent) else Role.OWNER)
    with transaction.atomic():
        for switch in Switch.objects.filter(**where).select_for_update():
            ALLOWED.record(switch, actor=actor, organization_id=switch.organization_id)
            switch.delete()


def _check(scope: Scope, actor: Actor, role: Role) -> dict[str, Any]:
    if isinstance(scope, Agent | Organization):
        agent, organization = (scope, scope.organization) if isinstance(scope, Agent) else (None, scope)
        access.require(actor, organization.pk, role)
        return {"organization": organization, "agent": agent}
    if scope != "everything":
        raise InvalidInput('A scope is an agent, an organization, or "everything".')
    if not (getattr(actor, "is_superuser", False) and actor.is_active):
        raise NotAllowed("Only a superuser may stop or allow every agent.")
    return {"organization": None, "agent": None}
