"""Starting test runs, and the gate that a new version has to pass before it goes live."""

from dataclasses import dataclass

from django.db import transaction

from inkover_agents import blueprints, runs
from inkover_agents.agents import find_agent, find_version, newest_of
from inkover_agents.cases import reports
from inkover_agents.models import Agent, AgentVersion, Run
from inkover_audit.log import Actor, EventType
from inkover_staging import changesets
from inkover_staging.errors import Conflict, InkoverError
from inkover_staging.fence import refuse_inside_run
from inkover_staging.models import Organization, Role

WENT_LIVE = EventType("agent.went_live", "A version passed its test cases and went live")
OVERRIDDEN = EventType("agent.overridden", "Made a version live, whatever its test cases say")


def run_cases(
    agent: Agent | str,
    *,
    actor: Actor,
    version: int | None = None,
    against: int | None = None,
    wait: bool = True,
    organization: Organization | str | None = None,
) -> reports.Report:
    """Run the agent's cases on a version, by default the live one, and on `against` too. Nothing is staged."""
    agent = find_agent(agent, actor=actor, organization=organization, role=Role.EDITOR)
    if not agent.cases.exists():
        raise Conflict(f"{agent} has no test cases.")
    tested = find_version(agent, version)
    other = None if against in (None, tested.number) else find_version(agent, against).pk
    return reports.report(runs.launch(agent, tested, "", {"test": {"against": other}}, actor=actor, wait=wait))


def put_to_the_test(agent: Agent, version: AgentVersion, *, actor: Actor, wait: bool) -> None:
    try:
        runs.launch(agent, version, "", {"test": {"against": agent.live_id, "gate": True}}, actor=actor, wait=wait)
    except InkoverError:  # A stop switch is on, or there is no model. The version is saved, and waits.
        return
    agent.refresh_from_db()


def pass_gate(run: Run) -> None:
    """Unless someone has saved or chosen another version meanwhile."""
    with transaction.atomic():
        changesets.tick(run.organization_id)
        agent = Agent.objects.get(pk=run.agent_id)
        if agent.live_id == run.options["test"]["against"] and agent.versions.latest("number") == run.version:
            _go_live(agent, run.version, WENT_LIVE, run.actor)


def make_live(
    agent: Agent | str, version: int, *, actor: Actor, organization: Organization | str | None = None
) -> Agent:
    """A person's override. It also goes back to an earlier version."""
    refuse_inside_run("make a version live")
    agent = find_agent(agent, actor=actor, organization=organization, role=Role.EDITOR)
    with transaction.atomic():
        changesets.tick(agent.organization_id)
        agent.refresh_from_db()
        if (chosen := find_version(agent, version)).pk != agent.live_id:
            _go_live(agent, chosen, OVERRIDDEN, actor)
    return agent


def _go_live(agent: Agent, version: AgentVersion, event: EventType, actor: Actor) -> None:
    blueprints.draw(version.definition, agent.organization)  # Other agents may have changed, and now make a cycle.
    agent.live = version
    vars(agent)["_history_user"] = actor
    agent.save()
    event.record(agent, actor=actor, organization_id=agent.organization_id, version=version.number)


@dataclass(frozen=True)
class Held:
    """The newest version, if it has never been live."""

    version: AgentVersion
    report: reports.Report | None

    def __str__(self) -> str:
        if self.report is None:
            why = "its test cases could not be started. Check the model connection and the stop switches."
        elif self.report.run.active:
            why = "its test cases are running."
        elif names := [line.case.name for line in self.report.regressions]:
            why = f"it fails what the live version does not: {', '.join(names[:5])}{', …' * (len(names) > 5)}."
        else:
            why = f"its test cases did not clear it. {self.report.run.reason}".strip()
        return f"Version {self.version.number} is saved but not live: {why}"


def held(agent: Agent) -> Held | None:
    if (newest := newest_of(agent)).pk == agent.live_id:
        return None
    run = newest.runs.filter(options__test__gate=True).order_by("pk").last()
    return Held(newest, reports.report(run) if run else None)
