"""Saving, pausing, resuming and deleting schedules."""

from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.dispatch import receiver
from django.utils import timezone as clock

from inkover_agents.agents import find_agent
from inkover_agents.models import Agent, Schedule
from inkover_agents.runs import check_input
from inkover_agents.schedules import timing
from inkover_audit.log import Actor, EventType
from inkover_staging import access, changesets, origins
from inkover_staging.errors import InvalidInput, NotFound
from inkover_staging.fence import refuse_inside_run
from inkover_staging.models import Changeset, Organization, Role

SAVED = EventType("schedule.saved", "Saved a schedule")
PAUSED = EventType("schedule.paused", "Paused a schedule")
RESUMED = EventType("schedule.resumed", "Resumed a schedule")
DELETED = EventType("schedule.deleted", "Deleted a schedule")


def timing_of(schedule: Schedule) -> timing.Timing:
    return timing.Timing(schedule.cron, schedule.every, schedule.timezone, schedule.anchor)


def next_runs(schedule: Schedule, number: int = 5) -> list[datetime]:
    """In the schedule's own time zone."""
    return timing_of(schedule).coming(schedule.next_at - timedelta(microseconds=1), number) if schedule.next_at else []


def save_schedule(
    agent: Agent | str,
    *,
    actor: Actor,
    cron: str = "",
    every: str | int | timedelta | None = None,
    timezone: str | None = None,
    input: str = "",
    max_failures: int = 3,
    max_backlog: int = 10_000,
    organization: Organization | str | None = None,
    replacing: Schedule | None = None,
) -> Schedule:
    """Its runs will have the rights of the actor, who is whoever saved it last."""
    refuse_inside_run("save a schedule")
    agent = find_agent(agent, actor=actor, organization=organization, role=Role.EDITOR)
    if not agent.editable:
        raise InvalidInput(f"{agent} does not run by itself, so it cannot have a schedule.")
    now = clock.now()
    when = timing.parse(cron, every, timezone or settings.TIME_ZONE, now.replace(microsecond=0))
    for name, number in (("max_failures", max_failures), ("max_backlog", max_backlog)):
        if type(number) is not int or not 1 <= number <= 2_000_000_000:
            raise InvalidInput(f"{name} must be a whole number from 1 to 2,000,000,000.")
    if replacing and replacing.agent_id != agent.pk:
        raise InvalidInput("A schedule stays with its agent. For another agent, add a schedule.")
    with transaction.atomic():
        schedule = hold(replacing) if replacing else Schedule(organization=agent.organization, resumed_at=now)
        if not replacing or timing_of(schedule)[:3] != when[:3]:
            schedule.cron, schedule.every, schedule.timezone, schedule.anchor = when
            schedule.next_at = None if schedule.paused else next(when.after(now))
        schedule.agent, schedule.user, schedule.input = agent, actor, check_input(input)
        schedule.max_failures, schedule.max_backlog = max_failures, max_backlog
        _save(schedule, SAVED, actor, when=str(when))
    return schedule


def pause_schedule(schedule: Schedule, *, actor: Actor) -> Schedule:
    """A run that has started goes on. Pausing it again does nothing."""
    access.require(actor, schedule.organization_id, Role.REVIEWER)
    with transaction.atomic():
        return pause(hold(schedule), f"{actor.get_username()} paused it.", actor)


def resume_schedule(schedule: Schedule, *, actor: Actor) -> Schedule:
    """It goes on from its next slot, and does not make up for those that it missed."""
    refuse_inside_run("resume a schedule")
    access.require(actor, schedule.organization_id, Role.EDITOR)
    with transaction.atomic():
        if (schedule := hold(schedule)).paused:
            schedule.paused, schedule.resumed_at, schedule.user = "", clock.now(), actor
            schedule.next_at = next(timing_of(schedule).after(schedule.resumed_at))
            _save(schedule, RESUMED, actor)
    return schedule


def delete_schedule(schedule: Schedule, *, actor: Actor) -> None:
    refuse_inside_run("delete a schedule")
    access.require(actor, schedule.organization_id, Role.EDITOR)
    with transaction.atomic():
        schedule = hold(schedule)
        DELETED.record(schedule, actor=actor, organization_id=schedule.organization_id)
        vars(schedule)["_history_user"] = actor
        schedule.delete()


def hold(schedule: Schedule) -> Schedule:
    """The schedule as it is now. Everything that changes one takes turns here, with rollbacks too."""
    changesets.tick(schedule.organization_id)
    if (current := Schedule.objects.filter(pk=schedule.pk).first()) is None:
        raise NotFound("This schedule has been deleted.")
    return current


def pause(held: Schedule, why: str, actor: Actor | str) -> Schedule:
    if not held.paused:
        held.paused, held.next_at = why, None
        _save(held, PAUSED, actor, reason=why)
    return held


def _save(schedule: Schedule, event: EventType, actor: Actor | str, **data: Any) -> None:
    vars(schedule)["_history_user"] = None if isinstance(actor, str) else actor
    schedule.save()
    event.record(schedule, actor=actor, organization_id=schedule.organization_id, **data)


def _behind(changeset: Changeset) -> Schedule | None:
    return Schedule.objects.filter(slots__run__changeset=changeset, paused="").first()


@receiver(origins.schedule_wanted)
def describe_schedule(*, changeset: Changeset, **kwargs: Any) -> str | None:
    return f"{schedule.agent}: {timing_of(schedule)}" if (schedule := _behind(changeset)) else None


@receiver(origins.pause_wanted)
def pause_at_rollback(*, changeset: Changeset, actor: Actor, **kwargs: Any) -> None:
    if schedule := _behind(changeset):
        pause(hold(schedule), f"{actor.get_username()} paused it when rolling back run {changeset.run_number}.", actor)
