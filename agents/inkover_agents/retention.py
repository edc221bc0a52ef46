"""Dropping the payloads of old runs. What was proposed, read, decided and written stays, so rollbacks are as before."""

from datetime import timedelta
from typing import Any

from celery import shared_task
from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.dispatch import receiver
from django.utils import timezone

from inkover_agents.feeds import reports
from inkover_agents.models import ACTIVE, Memory, Run, Step, WorkspaceFile
from inkover_audit.log import Actor, EventType
from inkover_staging import access, pulses, sql
from inkover_staging.errors import InvalidInput
from inkover_staging.fence import refuse_inside_run
from inkover_staging.models import Organization, Role
from inkover_staging.tasks import ticked

MAX_DAYS = 36_500
EVERY = timedelta(hours=1)
# Each has a transaction of its own, so that nobody waits long for SQLite's lock.
STEPS_AT_ONCE = 2000

PRUNED = EventType("runs.pruned", "Removed the payloads of old runs")


def prune_runs(*, days: int, actor: Actor, organization: Organization | str | None = None) -> int:
    """Remove the steps' data and the files of runs that ended more than `days` ago. Gives the number of steps."""
    refuse_inside_run("prune runs")
    if type(days) is not int or not 0 <= days <= MAX_DAYS:
        raise InvalidInput(f"days must be a whole number from 0 to {MAX_DAYS:,}.")
    return _prune(access.organization_for(actor, organization, Role.OWNER), days, actor)


def _prune(organization: Organization, days: int, actor: Actor | str) -> int:
    old = organization.runs.filter(pruned_at=None, finished_at__lte=timezone.now() - timedelta(days=days))
    total = 0
    for ids in sql.batched(list(old.order_by("pk").values_list("pk", flat=True)), 200):
        # A turn that is going may resume, and then reads its conversation's steps as they were when it began.
        busy = Run.objects.filter(status__in=ACTIVE).exclude(conversation=None).values("conversation")
        idle = list(Run.objects.filter(pk__in=ids).exclude(conversation__in=busy).values_list("pk", flat=True))
        steps, runs = Step.objects.filter(run__in=idle).exclude(data=None), Run.objects.filter(pk__in=idle)
        spare = set(steps.values_list("pk", flat=True)) - _remembered(runs)
        for some in sql.batched(sorted(spare), STEPS_AT_ONCE):
            total += _clear(organization, Step.objects.filter(sql.Among("id", some)), days, actor)
        WorkspaceFile.objects.filter(run__in=idle).delete()
        reports.forget(runs)
        runs.exclude(pk__in=steps.values("run")).update(pruned_at=timezone.now())
    return total


def _remembered(runs: QuerySet[Run]) -> set[int]:
    """The steps that these runs' conversations still give to their model."""
    states = Memory.objects.filter(conversation__in=runs.values("conversation")).values_list("state", flat=True)
    return {step for state in states for step in state.get("steps", ())}


def _clear(organization: Organization, steps: QuerySet[Step], days: int, actor: Actor | str) -> int:
    with transaction.atomic():
        steps.filter(run__conversation=None).exclude(progress=None).update(progress=None)  # A transcript shows it.
        if count := steps.exclude(data=None).update(data=None):
            runs = sorted(set(steps.values_list("run", flat=True)))
            PRUNED.record(organization, actor=actor, organization_id=organization.pk, days=days, steps=count, runs=runs)
    return count


@receiver(ticked)
def schedule(**kwargs: Any) -> None:
    if _days_kept() and pulses.take_turn("retention", EVERY):
        prune_all.delay()


@shared_task(name="inkover.prune", ignore_result=True)
def prune_all() -> None:
    if days := _days_kept():
        for organization in Organization.objects.all():
            _prune(organization, days, "Inkover")


def _days_kept() -> int:
    """0 is for ever."""
    return getattr(settings, "INKOVER_RETENTION_DAYS", 0)
