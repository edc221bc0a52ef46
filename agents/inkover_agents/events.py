"""A run's progress as server-sent events. An event is a step without its data, and its id is the step's number."""

import asyncio
import json
import logging
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

from asgiref.sync import SyncToAsync, sync_to_async
from django.db import connection, connections
from django.utils import timezone

from inkover_agents.models import ACTIVE, Run, Step
from inkover_staging import sql

POLL_SECONDS = 0.25
PAGE = 500
# A stream ends after this long, and its client reconnects. That checks its rights again.
MAX_SECONDS = 600

logger = logging.getLogger(__name__)


class Head(NamedTuple):
    logged: int  # The number of a run's last step.
    status: str
    saying: str


class Page(NamedTuple):
    text: str
    last: int  # The number of its last step.
    full: bool


def _event(name: str, data: dict[str, Any], number: int | None = None) -> str:
    place = "" if number is None else f"id: {number}\n"
    return f"{place}event: {name}\ndata: {json.dumps(data)}\n\n"


def heads(run_ids: list[int]) -> dict[int, Head]:
    rows = Run.objects.filter(sql.Among("id", run_ids)).values_list("pk", *Head._fields)
    return {pk: Head(*head) for pk, *head in rows}


def _page(run_id: int, after: int) -> Page:
    events = []
    for step in Step.objects.filter(run=run_id, number__gt=after).defer("data").order_by("number")[:PAGE]:
        progress = step.progress or {}
        name = next((name for name in ("narration", "todos") if name in progress), step.kind)
        about = {"step": step.pk, "agent": step.agent_name, "label": step.label, "at": step.at.isoformat()}
        events.append(_event(name, about | progress, step.number))
        after = step.number
    return Page("".join(events), after, len(events) == PAGE)


class Feed:
    """One client's place in one run."""

    def __init__(self, run_id: int, after: int, heartbeat: float) -> None:
        self.run_id, self.after, self.heartbeat = run_id, after, heartbeat
        self.status, self.ended, self.behind = "", False, True
        self.said = ""  # Since the last step.
        self.opened = self.spoke = time.monotonic()

    @property
    def open(self) -> bool:
        return not self.ended and time.monotonic() - self.opened < MAX_SECONDS

    def news(self, head: Head, read: Callable[[int, int], Page] = _page) -> str:
        """What to send now, which may be nothing."""
        logged, status, saying = head
        page = read(self.run_id, self.after) if logged > self.after else Page("", self.after, False)
        self.after, self.behind, self.ended = page.last, page.full, status not in ACTIVE and not page.full
        opening = _event("status", {"status": status}) if status != self.status and status in ACTIVE else ""
        self.status = status
        self.said = "" if page.text else self.said
        closing = _event("end", {"status": status}) if self.ended else ""
        if text := opening + page.text + self._more(saying) + closing or self._pulse():
            self.spoke = time.monotonic()
        return text

    def _more(self, saying: str) -> str:
        """What the model has written since this was last asked. After a resumed run's new start, that is all of it."""
        if self.behind or saying in ("", self.said):
            return ""
        adds = bool(self.said) and saying.startswith(self.said)
        text, self.said = saying.removeprefix(self.said) if adds else saying, saying
        return _event("text", {"text": text, "adds": adds})

    def _pulse(self) -> str:
        """A heartbeat, if it has been quiet. It goes by this clock, whatever the worker is busy with."""
        if time.monotonic() - self.spoke < self.heartbeat:
            return ""
        return _event("heartbeat", {"status": self.status, "at": timezone.now().isoformat()})


def stream(feed: Feed) -> Iterator[str]:
    """For WSGI, where each response has a thread of its own anyway."""
    while feed.open:
        if text := feed.news(heads([feed.run_id])[feed.run_id]):
            yield text
        if feed.open and not feed.behind:
            time.sleep(POLL_SECONDS)


class _Watcher:
    """Every stream of an ASGI process shares this one thread and its connection.

    A poll is one query, and one more for each run that has moved on. A stream with nothing to send is never woken.
    """

    def __init__(self) -> None:
        self.waiting: dict[Feed, Future[str]] = {}
        self.streams, self.running = 0, False
        self.lock, self.hurry = threading.Lock(), threading.Event()

    @contextmanager
    def watching(self) -> Iterator[None]:
        with self.lock:
            self.streams += 1
            if not self.running:
                threading.Thread(target=self._work, name="inkover-events", daemon=True).start()
                self.running = True
        try:
            yield
        finally:
            with self.lock:
                self.streams -= 1
                if not self.streams:
                    self.hurry.set()

    async def news(self, feed: Feed) -> str:
        future: Future[str] = Future()
        with self.lock:
            self.waiting[feed] = future
        if feed.behind:
            self.hurry.set()
        return await asyncio.wrap_future(future)

    def _work(self) -> None:
        while True:
            self.hurry.wait(POLL_SECONDS)
            self.hurry.clear()
            with self.lock:
                waiting, self.waiting = self.waiting, {}
                if not self.streams:
                    self.running = False
                    break
            quiet = self._poll({feed: future for feed, future in waiting.items() if not future.cancelled()})
            with self.lock:
                self.waiting |= quiet
        connection.close()

    def _poll(self, waiting: dict[Feed, Future[str]]) -> dict[Feed, Future[str]]:
        """Gives those that have to wait on."""
        try:
            found, read = heads([feed.run_id for feed in waiting]) if waiting else {}, cache(_page)
            news = {feed: feed.news(found[feed.run_id], read) for feed in waiting}
        except Exception as error:
            logger.warning("%s event streams end, and their clients will reconnect: %r", len(waiting), error)
            connection.close()
            news = dict.fromkeys(waiting, "")
            for feed in waiting:
                feed.ended = True
        for feed, text in news.items():
            if (text or not feed.open) and (future := waiting.pop(feed)).set_running_or_notify_cancel():
                future.set_result(text)
        return waiting


_watcher = _Watcher()


async def _free_request_thread() -> None:
    """Django keeps a request's thread and connection until its response ends. asgiref makes a new one on demand."""
    if (request := SyncToAsync.thread_sensitive_context.get(None)) is not None:
        await sync_to_async(connections.close_all)()
        if thread := SyncToAsync.context_to_thread_executor.pop(request, None):
            thread.shutdown(wait=False)


async def astream(feed: Feed) -> AsyncIterator[str]:
    await _free_request_thread()
    with _watcher.watching():
        while feed.open:
            if text := await _watcher.news(feed):
                yield text
