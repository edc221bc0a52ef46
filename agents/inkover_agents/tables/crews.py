"""One worker's share in a pass: it claims batches, asks them on threads, and keeps the answers.

Questions pass between crews only under the organization's clock, which staging takes anyway. So one lock orders all
of it, and the calls in flight never pass the stage's concurrency, however many workers there are.
"""

import contextvars
import time
from collections.abc import Callable, Collection, Iterator
from concurrent import futures
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.db import connection, transaction
from django.utils import timezone

from inkover_agents import leases
from inkover_agents.endings import Draining, LeaseLost, Stopped
from inkover_agents.models import Crew, Question
from inkover_agents.runtime.background import POLL_SECONDS
from inkover_agents.runtime.sharing import SharedConnection
from inkover_agents.tables import keeping
from inkover_agents.tables.asking import Asker, Findings, Questions
from inkover_agents.tables.job import Job
from inkover_staging import changesets


class Shift:
    def __init__(self, asker: Asker, pass_id: int, size: int) -> None:
        self.asker, self.job, self.context, self.pass_id, self.size = asker, asker.job, asker.context, pass_id, size
        self.questions = Question.objects.filter(within=pass_id)
        self.crews = Crew.objects.filter(within=pass_id)
        self.flying: dict[futures.Future[None], tuple[Questions, Findings]] = {}
        self.concurrency = self.job.concurrency
        self.halt: BaseException | None = None
        self.crowded = self.exhausted = False
        self.claimed = 0
        self.beaten = 0.0

    # What a subclass may change.

    def wants_more(self) -> bool:
        return True

    def is_over(self) -> bool:
        """Asked while nothing of its own is in flight."""
        return self.exhausted

    def kept(self, questions: Questions, findings: Findings) -> None:
        pass

    def idle(self) -> None:
        pass

    def work(self) -> None:
        self.crew = Crew.objects.create(within_id=self.pass_id).pk
        try:
            with lanes(self.job, self.flying) as pool:
                while self._turn(pool):
                    self.idle()
                    if self.flying:
                        futures.wait(self.flying, POLL_SECONDS, futures.FIRST_COMPLETED)
                    else:
                        time.sleep(POLL_SECONDS)
        finally:
            with transaction.atomic():
                changesets.tick(self.context.run.organization_id)
                self.questions.filter(crew=self.crew).update(crew=None)
                self.crews.filter(pk=self.crew).delete()
        if self.halt:
            raise self.halt

    def _turn(self, pool: futures.Executor) -> bool:
        """Keep what has come back, and send more. Returns whether there is a next turn."""
        self.context.check(may_drain=False)
        if leases.draining():
            self.halt = self.halt or Draining()
        landed = [future for future in self.flying if future.done()]
        waited = time.monotonic() - self.beaten
        if landed or not self.flying or waited > min(1, self.context.settings.lease_seconds / 4):
            with self._locked():
                for future in landed:
                    self._land(future)
                batches = self._claim()
            for questions in batches:
                findings: Findings = {}
                self.flying[start_on(pool, self.asker.answer, questions, findings)] = (questions, findings)
        return bool(self.flying) or not (self.halt or self.is_over())

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with transaction.atomic():
            changesets.tick(self.context.run.organization_id)
            self.context.check(may_drain=False)
            if not self.crews.filter(pk=self.crew).update(seen_at=timezone.now()):
                raise LeaseLost
            yield

    def _land(self, future: "futures.Future[None]") -> None:
        questions, findings = self.flying.pop(future)
        error = future.exception()
        try:
            with transaction.atomic():
                keeping.keep(self.job, self.pass_id, questions, findings)
        except Stopped as full:  # The limit on changes. Other batches may still fit.
            self.halt, error, findings = self.halt or full, None, {}
        if unanswered := questions.keys() - findings.keys():
            self.questions.filter(number__in=unanswered).update(crew=None)
        self.kept(questions, findings)
        if isinstance(error, Stopped) and self.crowded:
            # Calls in flight reserve the most that they can use. One at a time, the budget may go further.
            self.concurrency = 1
        elif error:
            self.halt = self.halt or error

    def _claim(self) -> list[Questions]:
        batches: list[Questions] = []
        self.beaten = time.monotonic()
        others = dict(self.crews.exclude(pk=self.crew).values_list("pk", "calls"))
        share = -(-self.concurrency // (len(others) + 1))
        room = min(share, self.concurrency - sum(others.values())) - len(self.flying)
        while len(batches) < room and not self.halt and self.wants_more():
            waiting = self.questions.filter(crew=None).order_by("number").values_list("number", "shown")
            batch = self.asker.fitting(dict(waiting[: self.size]))
            self.exhausted = not batch
            if self.exhausted:
                break
            self.questions.filter(number__in=batch).update(crew=self.crew)
            batches.append(batch)
            self.claimed += len(batch)
        calls = len(self.flying) + len(batches)
        self.crews.filter(pk=self.crew).update(calls=calls)
        if batches:
            self.crowded = calls + sum(others.values()) > 1 or (self.concurrency > 1 and bool(others))
        return batches

    def dismiss_the_dead(self) -> None:
        """Put back the questions of crews that have fallen silent. One that was only slow finds itself dismissed."""
        silence = timedelta(seconds=self.context.settings.lease_seconds)
        silent = self.crews.exclude(pk=self.crew).filter(seen_at__lt=timezone.now() - silence)
        if silent.exists():
            with self._locked():
                self.questions.filter(crew__in=silent).update(crew=None)
                silent.delete()


@contextmanager
def lanes(job: Job, flying: Collection["futures.Future[None]"]) -> Iterator[futures.Executor]:
    """A thread for each call that may be in flight. The caller keeps in `flying` what it has started on them."""
    shared = SharedConnection()
    pool = futures.ThreadPoolExecutor(job.concurrency, f"inkover-table-{job.context.run.pk}", shared.join)
    try:
        yield pool
    finally:
        pool.shutdown(wait=False)
        futures.wait(flying, 4 * POLL_SECONDS)  # If the run has ended, that is how long they take to notice.
        shared.close()


def start_on(pool: futures.Executor, function: Callable[..., None], *arguments: Any) -> "futures.Future[None]":
    def on_thread() -> None:
        try:
            function(*arguments)
        finally:
            connection.close()

    if not connection.in_atomic_block:
        return pool.submit(contextvars.copy_context().run, on_thread)
    future: futures.Future[None] = futures.Future()  # No other thread would see the rows of the caller's transaction.
    try:
        function(*arguments)
        future.set_result(None)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        future.set_exception(error)
    return future
