"""What a draft changes, and what others have changed since it was opened."""

from dataclasses import dataclass
from typing import Any

from inkover_agents.agents import newest_of
from inkover_agents.drafts import merging
from inkover_agents.drafts.merging import Change
from inkover_agents.drafts.paths import Document
from inkover_agents.models import Agent, AgentVersion, Draft, Schedule
from inkover_agents.models.drafts import with_schedule
from inkover_agents.schedules import timing


def changes_of(draft: Draft) -> list[Change]:
    return merging.diff(draft.base_document, draft.document)


def written(schedule: Schedule | None) -> dict[str, Any] | None:
    """A schedule as a draft holds it."""
    if schedule is None:
        return None
    when = {"every": timing.spell(schedule.every)} if schedule.every else {"cron": schedule.cron}
    return when | {"timezone": schedule.timezone} | ({"input": schedule.input} if schedule.input else {})


def state_of(agent: Agent) -> tuple[AgentVersion, Schedule | None]:
    """What an edit starts from now. Of several schedules, a draft holds the oldest."""
    return newest_of(Agent.objects.get(pk=agent.pk)), agent.schedules.order_by("pk").first()


@dataclass(frozen=True)
class Clash:
    """Someone has changed the agent since the draft was opened."""

    version: AgentVersion
    schedule: Schedule | None
    theirs: list[Change]
    mine: list[Change]
    contested: list[Change]  # Those of mine that cannot stand beside theirs.
    merged: Document
    said: str

    def __str__(self) -> str:
        return self.said

    def as_json(self) -> dict[str, Any]:
        sides = {name: [change.as_json() for change in getattr(self, name)] for name in ("theirs", "mine")}
        return {"version": self.version.number, **sides, "contested": [change.path for change in self.contested]}


def clash_of(draft: Draft) -> Clash | None:
    if draft.agent is None:
        return None
    version, schedule = state_of(draft.agent)
    if version.pk != draft.base_id:
        said = f"{draft.agent} has gone on to version {version.number}, by {version.actor_name}, since this was opened."
    elif written(schedule) != draft.base_schedule:
        said = f"The schedule of {draft.agent} has been changed since this was opened."
    else:
        return None
    base, theirs = draft.base_document, with_schedule(version.definition, written(schedule))
    merged, contested = merging.merge(base, draft.document, theirs)
    return Clash(version, schedule, merging.diff(base, theirs), changes_of(draft), contested, merged, said)
