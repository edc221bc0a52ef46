"""Sending long work to a worker. It is done in one transaction, and once, whatever becomes of workers and messages.

A job first prepares, with no lock held. Meanwhile its worker renews `sent_at`. Then it writes, and holds its row.
"""

import json
import logging
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from datetime import timedelta
from typing import Any

from celery import shared_task
from django.contrib.auth import get_user_model
from django.db import Error, connection, transaction
from django.db.models import F, QuerySet
from django.dispatch import receiver
from django.utils import timezone

from inkover_audit.log import Actor, attribution
from inkover_staging import progress
from inkover_staging.errors import InkoverError, InvalidInput
from inkover_staging.models import Job, JobChunk
from inkover_staging.tasks import ticked

logger = logging.getLogger(__name__)

RESEND_AFTER = timedelta(seconds=30)
MAX_ATTEMPTS = 3

Write = Callable[[], dict[str, Any]]  # It returns what to note in the job's row.
Prepare = Callable[[Job, Actor], AbstractContextManager[Write]]

# By verb. Each app adds its own.
KINDS: dict[str, Prepare] = {}


def queue(actor: Actor, **about: Any) -> Job:
    if re.search(r"(?<!\\)\\u0000", json.dumps(about["options"])):  # PostgreSQL could not store it.
        raise InvalidInput("A name or key holds a NUL character.")
    job = Job.objects.create(**about, sent_at=timezone.now(), **attribution(actor))
    _send(job.pk)
    return job


def _send(job_id: int) -> None:
    transaction.on_commit(lambda: work.delay(job_id), robust=True)  # If the broker is down, `resend_lost` takes over.


def done_so_far(job: Job) -> int | None:
    """How much of its `total` is done, or None while it waits for a worker."""
    if job.state != Job.State.QUEUED:
        return job.total
    return progress.read(job.pk) or (0 if job.taken else None)


def _queued(job_id: int) -> QuerySet[Job]:
    return Job.objects.filter(pk=job_id, state=Job.State.QUEUED)


@shared_task(name="inkover.decide", ignore_result=True)
def work(job_id: int) -> None:
    """A killed worker leaves the job queued, with nothing written."""
    if not _queued(job_id).filter(taken=False).update(taken=True, attempts=F("attempts") + 1, sent_at=timezone.now()):
        return
    try:
        _perform(Job.objects.get(pk=job_id))
    except InkoverError as error:
        _end(job_id, Job.State.FAILED, error=str(error))
    except Exception:
        logger.exception("Job %s did not finish. It will be tried again.", job_id)
    finally:
        progress.clear(job_id)


def _perform(job: Job) -> None:
    actor: Any = get_user_model()._default_manager.filter(pk__in=[job.actor_id]).first()
    with ExitStack() as stack:
        with _renewing(job.pk):
            write = stack.enter_context(KINDS[job.verb](job, actor))
        with transaction.atomic():
            if _queued(job.pk).select_for_update().exists():
                _end(job.pk, Job.State.DONE, **write())


def _end(job_id: int, state: Job.State, **outcome: Any) -> None:
    with transaction.atomic():
        _queued(job_id).update(state=state, **outcome)
        JobChunk.objects.filter(job=job_id).delete()


@contextmanager
def _renewing(job_id: int) -> Iterator[None]:
    """From a thread, since a library may be busy with a file for minutes."""
    over = threading.Event()

    def renew() -> None:
        while not over.wait(RESEND_AFTER.total_seconds() / 3):
            with suppress(Error):
                _queued(job_id).update(sent_at=timezone.now())
            connection.close()

    threading.Thread(target=renew, name=f"inkover-job-{job_id}", daemon=True).start()
    try:
        yield
    finally:
        over.set()


@receiver(ticked)
def resend_lost(**kwargs: Any) -> None:
    """Send again the jobs that no worker holds: a broker may lose a message, and a worker may be killed."""
    lost = Job.objects.filter(state=Job.State.QUEUED, sent_at__lt=timezone.now() - RESEND_AFTER)
    if not lost.exists():
        return
    with transaction.atomic():
        for job in lost.select_for_update(skip_locked=True).only("attempts"):
            if job.attempts >= MAX_ATTEMPTS:
                error = f"A worker started it {job.attempts} times and never finished. Nothing was changed."
                _end(job.pk, Job.State.FAILED, error=error)
            else:
                _queued(job.pk).update(sent_at=timezone.now(), taken=False)
                _send(job.pk)
