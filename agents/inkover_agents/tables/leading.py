"""A table stage from start to end, in the worker that holds the run's lease. Other workers help under that lease."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from celery import current_app, current_task
from django.db import transaction

from inkover_agents.endings import Failed
from inkover_agents.models import Pass, Question
from inkover_agents.tables import progress, sizing
from inkover_agents.tables.asking import Asker
from inkover_agents.tables.crews import Shift
from inkover_agents.tables.job import Job
from inkover_agents.tables.planning import Planner
from inkover_staging import changesets

# It invites other workers ever less often, since without any the messages only wait in the queue.
INVITE_SECONDS, MAX_INVITE_SECONDS = 1, 10
MAX_LISTED_FAILURES = 20

_here: set[tuple[int, Any]] = set()
_lock = threading.Lock()


@contextmanager
def present(pass_id: int, lease: Any) -> Iterator[bool]:
    """Whether this is the process's only crew in the pass. A second would only take a slot from other runs."""
    with _lock:
        first = (pass_id, lease) not in _here
        _here.add((pass_id, lease))
    try:
        yield first
    finally:
        if first:
            _here.discard((pass_id, lease))


class _Leading(Shift):
    invite_at, invitations = 0.0, 0

    def is_over(self) -> bool:
        return not self.questions.exists()

    def idle(self) -> None:
        self.dismiss_the_dead()
        in_worker = bool(current_task) and not current_task.request.called_directly
        if in_worker and not self.exhausted and time.monotonic() > self.invite_at:
            self.invitations += 1
            self.invite_at = time.monotonic() + min(INVITE_SECONDS + self.invitations // 20, MAX_INVITE_SECONDS)
            if self.crews.count() * 2 <= self.concurrency:
                with suppress(Exception):  # Without a broker it does the work itself.
                    arguments = [self.pass_id, str(self.context.run.lease)]
                    current_app.send_task("inkover.help", arguments, retry=False, ignore_result=True)


def run_table(job: Job) -> dict[str, Any]:
    context = job.context
    known = {"stage": job.name, "table_id": job.dataset.row.table_id, "recipe": job.recipe}
    row = Pass.objects.get_or_create(run=context.run, key=context.prefix, defaults=known)[0]
    with transaction.atomic():  # What crews held under an earlier lease is free again.
        changesets.tick(context.run.organization_id)
        row.crews.all().delete()
        Question.objects.filter(within=row.pk).exclude(crew=None).update(crew=None)
    if not row.planned:
        Planner(job, row).plan()
    if row.answered < row.questions:
        with present(row.pk, context.run.lease):
            _work(Asker(job), row)
    Pass.objects.filter(pk=row.pk).update(finished=True)
    row.refresh_from_db()
    return _result(row)


def _work(asker: Asker, row: Pass) -> None:
    progress.start_measuring(row)
    if row.size is None:
        sizing.settle(asker, row)
        progress.start_measuring(row)
    size = sizing.evened(asker.job, row.size or 1, Question.objects.filter(within=row.pk).count())
    _Leading(asker, row.pk, size).work()
    if row.rest and (fitting := [tried for tried in asker.meters if tried <= size]):
        meter = asker.meters[max(fitting)]
        lanes = min(asker.job.concurrency, math.ceil(row.rest["questions"] / size)) or 1
        row.rest |= progress.forecast(meter, row.rest["questions"], lanes, asker.job.connection)
        row.save(update_fields=["rest"])


def _failed_before(row: Pass) -> bool:
    """A few records that never work must not fail every night's run, and so pause its schedule."""
    earlier = Pass.objects.filter(run__agent=row.run.agent_id, recipe=row.recipe, pk__lt=row.pk).order_by("pk").last()
    if earlier is None or not row.skipped:
        return False
    return not row.errands.exclude(key__in=earlier.errands.exclude(error=None).values("key")).exists()


def _result(row: Pass) -> dict[str, Any]:
    failures = list(row.errands.order_by("pk").values_list("key", "error")[:MAX_LISTED_FAILURES])
    if row.failed and not row.done and not _failed_before(row):
        raise Failed(f"The model gave no usable answer for any record. {failures[0][1] if failures else ''}")
    extras = {"skipped": row.skipped, "failed": row.failed, "failed_keys": [key for key, _ in failures]}
    return {"records": row.records, **row.outcomes} | {name: part for name, part in extras.items() if part}
