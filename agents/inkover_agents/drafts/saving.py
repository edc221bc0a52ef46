"""The one way from a draft to an agent: its person confirms exactly what they saw."""

from typing import Any

from django.db import transaction

from inkover_agents.agents import save_agent
from inkover_agents.drafts import changes, verbs
from inkover_agents.drafts.problems import Problem, problems_of
from inkover_agents.models import Agent, Draft, Schedule
from inkover_agents.schedules import verbs as schedules
from inkover_audit.log import Actor
from inkover_staging import changesets
from inkover_staging.errors import Conflict, InvalidInput
from inkover_staging.fence import refuse_inside_run


class Outdated(Conflict):
    """Someone else has changed the agent."""

    def __init__(self, clash: changes.Clash) -> None:
        super().__init__(f"Nothing was saved. {clash} Carry your changes over onto it, then save.")
        self.clash = clash

    @property
    def details(self) -> dict[str, Any]:
        return self.clash.as_json()


class HasProblems(InvalidInput):
    def __init__(self, problems: list[Problem]) -> None:
        super().__init__(f"The draft has problems. {' '.join(map(str, problems[:5]))}")
        self.problems = problems

    @property
    def details(self) -> dict[str, Any]:
        return {"problems": [problem.as_json() for problem in self.problems]}


def save_draft(draft: Draft | int, digest: str, *, actor: Actor) -> Agent:
    """Save the definition and the schedule, or neither. The draft goes on from what was saved.

    `digest` is the draft's as it was shown to the person. If the agent has test cases, a worker runs them first.
    """
    refuse_inside_run("save an agent")
    organization = verbs.find_draft(draft, actor=actor).organization
    with transaction.atomic():
        changesets.tick(organization.pk)
        with verbs.held(draft, actor) as draft:
            if digest != draft.digest:
                raise Conflict("Nothing was saved: the draft has changed since you saw it. Look at it again.")
            if clash := changes.clash_of(draft):
                raise Outdated(clash)
            if problems := problems_of(draft):
                raise HasProblems(problems)
            number = draft.base.number if draft.base else 0
            agent = save_agent(draft.definition, actor=actor, organization=organization, based_on=number, wait=False)
            _save_schedule(draft, agent, actor)
            draft.agent, draft.trial = agent, None
            verbs.rebase(draft, *changes.state_of(agent))
            draft.schedule = draft.base_schedule
    return agent


def _save_schedule(draft: Draft, agent: Agent, actor: Actor) -> None:
    """One that is left alone keeps the rights of whoever saved it."""
    if draft.schedule == draft.base_schedule:
        return
    old: Schedule | None = changes.state_of(agent)[1]
    if draft.schedule is not None:
        kept: dict[str, Any] = {"max_failures": old.max_failures, "max_backlog": old.max_backlog} if old else {}
        schedules.save_schedule(agent, actor=actor, replacing=old, **kept, **draft.schedule)
    elif old:
        schedules.delete_schedule(old, actor=actor)
