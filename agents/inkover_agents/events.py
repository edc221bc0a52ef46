"""A run's progress as server-sent events. An event is a step without its data, and its id is the step's number."""

import asyncio
import json
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from asgiref.sync import SyncToAsync, sync_to_async
from django.db import Error, connection, connections
from django.utils import timezone

from inkover_agents.models import ACTIVE, Run, Step
from inkover_staging import sql

POLL_SECONDS = 0.25
PAGE = 500
# A stream ends after this long, and its client reconnects. That checks its rights again.
MAX_SECONDS = 600

Head = tuple[int, str]  # The number of a run's last step, and its status.


def _event(name: str, data: dict[str, Any], number: int | None = None) -> str:
    place = "" if number is None else f"id: {number}\n"
    return f"{place}event: {name}\ndata: {json.dumps(data)}\n\n"


def heads(run_ids: list[int]) -> dict[int, Head]:
    rows = Run.objects.filter(sql.Among("id", run_ids)).values_list("pk", "logged", "status")
    return {pk: (logged, status) for pk, logged, status in rows}


class Feed:
    """One client's place in one run."""

    def __init__(self, run_id: int, after: int, heartbeat: float) -> None:
        self.run_id, self.after, self.heartbeat = run_id, after, heartbeat
        self.status, self.ended = "", False
        self.opened = self.spoke = time.monotonic()

    @property
    def open(self) -> bool:
        return not self.ended and time.monotonic() - self.opened < MAX_SECONDS

    def behind(self, head: Head) -> bool:
        return head[0] > self.after or head[1] != self.status or head[1] not in ACTIVE

    def catch_up(self, head: Head) -> str:
        status = head[1]
        events = [_event("status", {"status": status})] if status != self.status and status in ACTIVE else []
        self.status, self.spoke = status, time.monotonic()
        steps = list(
            Step.objects.filter(run=self.run_id, number__gt=self.after).defer("data").order_by("number")[:PAGE]
        )
        for step in steps:
            progress = step.progress or {}
            name = next((name for name in ("narration", "todos") if name in progress), step.kind)
            about = {"step": step.pk, "agent": step.agent_name, "label": step.label, "at": step.at.isoformat()}
            events.append(_event(name, about | progress, step.number))
            self.after = step.number
        if status not in ACTIVE and len(steps) < PAGE:
            self.ended = True
            events.append(_event("end", {"status": status}))
        return "".join(events)

    def pulse(self) -> str:
        """A heartbeat, if it has been quiet. It goes by this clock, whatever the worker is busy with."""
        if time.monotonic() - self.spoke < self.heartbeat:
            return ""
        self.spoke = time.monotonic()
        return _event("heartbeat", {"status": self.status, "at": timezone.now().isoformat()})


def stream(feed: Feed) -> Iterator[str]:
    """For WSGI, where each response has a thread of its own anyway."""
    while feed.open:
        if feed.behind(head := heads([feed.run_id])[feed.run_id]):
            yield feed.catch_up(head)
            continue
        if pulse := feed.pulse():
            yield pulse
        time.sleep(POLL_SECONDS)


class _Watcher:
    """Every stream of an ASGI process shares this one thread, its connection, and one query a poll."""

    def __init__(self) -> None:
        self.thread = ThreadPoolExecutor(1, thread_name_prefix="inkover-events")
        self.watched: Counter[int] = Counter()
        self.poll: Future[dict[int, Head]] | None = None
        self.polled = 0.0

    def submit(self, query: Callable[..., Any], *args: Any) -> Future[Any]:
        def work() -> Any:
            try:
                return query(*args)
            except Error:
                connection.close()
                raise

        return self.thread.submit(work)

    async def head(self, run_id: int) -> Head | None:
        if self.poll is None or (self.poll.done() and time.monotonic() - self.polled >= POLL_SECONDS):
            self.poll, self.polled = self.submit(heads, list(self.watched)), time.monotonic()
        return (await asyncio.shield(asyncio.wrap_future(self.poll))).get(run_id)

    def leave(self, run_id: int) -> None:
        self.watched -= Counter([run_id])
        if not self.watched:
            self.poll = None
            self.thread.submit(connections.close_all)


_watcher = _Watcher()


async def _free_request_thread() -> None:
    """Django keeps a request's thread and connection until its response ends. asgiref makes a new one on demand."""
    if (request := SyncToAsync.thread_sensitive_context.get(None)) is not None:
        await sync_to_async(connections.close_all)()
        if thread := SyncToAsync.context_to_thread_executor.pop(request, None):
            thread.shutdown(wait=False)


async def astream(feed: Feed) -> AsyncIterator[str]:
    await _free_request_thread()
    _watcher.watched[feed.run_id] += 1
    try:
        while feed.open:
            if (head := await _watcher.head(feed.run_id)) and feed.behind(head):
                yield await asyncio.wrap_future(_watcher.submit(feed.catch_up, head))
                continue
            if pulse := feed.pulse():
                yield pulse
            await asyncio.sleep(POLL_SECONDS)
    finally:
        _watcher.leave(feed.run_id)
