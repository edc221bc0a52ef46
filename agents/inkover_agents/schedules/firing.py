"""Starting the runs that are due. Any number of schedulers may do this at once."""

import logging
from contextlib import suppress
from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import Q, Sum
from django.dispatch import receiver
from django.utils import timezone

from inkover_agents import runs
from inkover_agents.models import ACTIVE, Run, RunStatus, Schedule, Slot
from inkover_agents.schedules import verbs
from inkover_staging.errors import InkoverError, NotFound
from inkover_staging.models import Status, Tally
from inkover_staging.tasks import ticked

SCHEDULER = "Inkover"

logger = logging.getLogger(__name__)


@receiver(ticked)
def fire_due(now: datetime | None = None, **kwargs: Any) -> None:
    now = now or timezone.now()
    for schedule in Schedule.objects.filter(next_at__lte=now).order_by("next_at"):
        try:
            with suppress(NotFound), transaction.atomic():
                _fire(verbs.hold(schedule), now)
        except Exception:  # It must not hold up the others.
            logger.exception("%s did not fire.", schedule)


def _fire(schedule: Schedule, now: datetime) -> None:
    if schedule.next_at is None or schedule.next_at > now:  # Another scheduler was first.
        return
    if why := _reason_to_pause(schedule):
        verbs.pause(schedule, why, SCHEDULER)
        return
    slot = Slot(schedule=schedule, due_at=schedule.next_at)
    # Counting on from now, and not from the slot, makes one run of all that were missed.
    Schedule.objects.filter(pk=schedule.pk).update(next_at=next(verbs.timing_of(schedule).after(now), None))
    if going := Run.objects.filter(agent=schedule.agent_id, status__in=ACTIVE).filter(_same_job(schedule)).first():
        slot.note = f"Run {going.pk} was still going."
    elif stopped := runs.switched_off(schedule.organization_id, [schedule.agent.name]):
        slot.note = stopped
    else:
        _start(schedule, slot)
    slot.save()


def _same_job(schedule: Schedule) -> Q:
    """Its own runs, and the same work that a person or another schedule has started."""
    return Q(slot__schedule=schedule) | (Q(input=schedule.input, conversation=None) & ~Q(options__has_key="test"))


def _start(schedule: Schedule, slot: Slot) -> None:
    if schedule.user is None:
        slot.failed, slot.note = True, "The user who saved it no longer exists."
        return
    try:
        slot.run = runs.start_run(schedule.agent, schedule.input, actor=schedule.user)
    except NotFound:
        slot.failed, slot.note = True, f"{schedule.user.get_username()}, who saved it, is no longer a member."
    except InkoverError as error:
        slot.failed, slot.note = True, str(error)


def _reason_to_pause(schedule: Schedule) -> str | None:
    tried = schedule.slots.filter(Q(failed=True) | Q(run__isnull=False), at__gte=schedule.resumed_at)
    latest = list(tried.select_related("run").order_by("-due_at")[: schedule.max_failures])
    if len(latest) == schedule.max_failures and all(map(_has_failed, latest)):
        what = f"Its last {len(latest)} runs" if len(latest) > 1 else "Its last run"
        return f"{what} did not succeed. {f'See run {latest[0].run_id}.' if latest[0].run else latest[0].note}"
    if (waiting := backlog(schedule)) > schedule.max_backlog:
        return f"{waiting:,} proposals of its runs await review, and its limit is {schedule.max_backlog:,}."
    return None


def _has_failed(slot: Slot) -> bool:
    """A run that a limit stopped after it had staged something has got on with the job."""
    run = slot.run
    return run is None or run.status == RunStatus.FAILED or (run.status == RunStatus.STOPPED and not run.changeset.size)


def backlog(schedule: Schedule) -> int:
    own = Run.objects.filter(slot__schedule=schedule).values("changeset")
    waiting = Tally.objects.filter(status__in=[Status.PENDING, Status.STALE], count__gt=0, changeset__in=own)
    return waiting.aggregate(total=Sum("count", default=0))["total"]
