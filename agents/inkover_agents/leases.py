"""One worker at a time holds a run. A run whose worker has died goes back into the queue."""

import logging
import mmap
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial
from uuid import UUID, uuid4

from django.db import Error, connection, transaction
from django.db.models import F, Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from inkover_agents import runs
from inkover_agents.models import ACTIVE, Run, RunStatus

# On SQLite a long decision keeps a healthy worker from renewing. So the sweeper, which has to wait for the same lock,
# gives an expired lease this many further chances.
CHANCES = 2
MAX_CRASHES = 4
SWEEP_BATCH = 100

logger = logging.getLogger(__name__)

# Shared memory, since under the prefork pool only the parent process hears of the shutdown.
_draining = mmap.mmap(-1, 1)
# The leases that this process is renewing. SQLite hands out its lock in no order, so under load the sweeper may get it
# three times while a renewal is still waiting.
_kept_here: set[UUID | None] = set()


def drain(on: bool = True) -> None:
    _draining[0] = on


def draining() -> bool:
    return bool(_draining[0])


def claim(run_id: int, seconds: float) -> UUID | None:
    """Take a queued run. Of two deliveries of its task, one finds it taken."""
    lease, now = uuid4(), timezone.now()
    taken = Run.objects.filter(pk=run_id, status=RunStatus.QUEUED).update(
        status=RunStatus.RUNNING,
        lease=lease,
        leased_at=now,
        started_at=Coalesce("started_at", Value(now)),
        due_at=now + timedelta(seconds=seconds),
        missed=0,
    )
    return lease if taken else None


def release(run: Run, *, crashed: bool = False, worked_until: datetime | None = None) -> None:
    """Put a held run back into the queue."""
    now = timezone.now()
    worked = max(((worked_until or now) - (run.leased_at or now)).total_seconds(), 0)
    if Run.objects.filter(pk=run.pk, status=RunStatus.RUNNING, lease=run.lease).update(
        status=RunStatus.QUEUED,
        lease=None,
        seconds=F("seconds") + worked,
        crashes=F("crashes") + int(crashed),
        due_at=now + runs.RESEND_AFTER,
    ):
        transaction.on_commit(partial(runs.send, run.pk))


def out_of_time(seconds: float) -> str:
    return f"It reached its time limit of {seconds:g} seconds."


@contextmanager
def kept(run: Run, seconds: float, time_limit: float) -> Iterator[None]:
    """Renew the lease from a thread. It also ends the run on time if a tool does not return."""
    done = threading.Event()
    deadline = (run.leased_at or timezone.now()) + timedelta(seconds=time_limit - run.seconds)

    def keep() -> None:
        while not done.wait(max(min(seconds / 4, (deadline - timezone.now()).total_seconds()), 0.2)):
            try:
                if timezone.now() >= deadline:
                    runs.finish(run, RunStatus.STOPPED, out_of_time(time_limit), lease=run.lease)
                if not _renew(run, seconds):
                    return
            except Error as error:
                logger.warning("The lease on run %s was not renewed: %s", run.pk, error, extra={"run": run.pk})
            finally:
                connection.close()

    if not connection.in_atomic_block:  # Otherwise no other connection can see the run, not even the sweeper's.
        threading.Thread(target=keep, name=f"inkover-lease-{run.pk}", daemon=True).start()
    _kept_here.add(run.lease)
    try:
        yield
    finally:
        _kept_here.discard(run.lease)
        done.set()


def _renew(run: Run, seconds: float) -> bool:
    with transaction.atomic():  # On SQLite this waits for the lock, so the clock is read after the wait.
        held = Run.objects.filter(pk=run.pk, lease=run.lease, status=RunStatus.RUNNING)
        return bool(held.update(due_at=timezone.now() + timedelta(seconds=seconds), missed=0))


def sweep(seconds: float) -> None:
    """Send again the runs that the broker lost, and take back those whose worker is gone."""
    due = Run.objects.filter(status__in=ACTIVE, due_at__lt=timezone.now())
    for run in due.select_related("changeset").order_by("due_at")[:SWEEP_BATCH]:
        if run.changeset.closed_at:
            runs.finish(run, RunStatus.STOPPED, closed_reason(bool(run.changeset.rolled_back_at)))
        elif run.status == RunStatus.RUNNING and run.lease in _kept_here:
            continue
        elif run.status == RunStatus.RUNNING and run.missed >= CHANCES and _is_deadly(run):
            runs.finish(run, RunStatus.FAILED, f"Its worker died {run.crashes + 1} times.", lease=run.lease)
        else:
            _nudge(run, seconds)


def _got_further(run: Run) -> bool:
    """Under its last worker. Then it is unlucky and not deadly, and its limits still bound it."""
    return run.steps.filter(at__gt=run.leased_at or run.at).exists()


def _is_deadly(run: Run) -> bool:
    return run.crashes >= MAX_CRASHES and not _got_further(run)


def _nudge(run: Run, seconds: float) -> None:
    with transaction.atomic():
        # A renewal, a claim or another sweeper in between has moved `due_at`, and then this does nothing.
        same, now = Run.objects.filter(pk=run.pk, status=run.status, due_at=run.due_at), timezone.now()
        if run.status == RunStatus.QUEUED:
            if same.update(due_at=now + max(runs.RESEND_AFTER, min((now - run.at) / 2, timedelta(minutes=5)))):
                transaction.on_commit(partial(runs.send, run.pk))
        elif same.update(missed=F("missed") + 1, due_at=now + timedelta(seconds=seconds / 4)) and run.missed >= CHANCES:
            last_step = run.steps.order_by("-number").values_list("at", flat=True).first()
            logger.warning("Run %s has lost its worker, and is queued again.", run.pk, extra={"run": run.pk})
            if _got_further(run):
                Run.objects.filter(pk=run.pk).update(crashes=0)
            release(run, crashed=True, worked_until=last_step or run.leased_at)


def closed_reason(rolled_back: bool) -> str:
    return "Its changeset was rolled back." if rolled_back else "Its changeset was closed."
