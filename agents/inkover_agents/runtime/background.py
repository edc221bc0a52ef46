"""One event loop for each process, on which model and MCP calls wait for the network.

The run's own thread keeps the database connection, and stays free to notice a stop and cancel the call.
"""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent import futures
from contextvars import copy_context
from typing import Any, TypeVar

from django.db import connections

T = TypeVar("T")

POLL_SECONDS = 0.25

_loops: dict[int, asyncio.AbstractEventLoop] = {}
_lock = threading.Lock()


def loop() -> asyncio.AbstractEventLoop:
    with _lock:
        if (pid := os.getpid()) not in _loops:  # A thread does not survive a fork.
            _loops[pid] = asyncio.new_event_loop()
            threading.Thread(target=_loops[pid].run_forever, name="inkover-network", daemon=True).start()
        return _loops[pid]


def start(work: Coroutine[Any, Any, T]) -> "futures.Future[T]":
    return asyncio.run_coroutine_threadsafe(work, loop())


def start_thread(function: Callable[[], T]) -> "futures.Future[T]":
    """It inherits the caller's context, and with it the fence."""
    future: futures.Future[T] = futures.Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            try:
                result = function()
            finally:
                connections.close_all()
            future.set_result(result)
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=[work], name="inkover-tool", daemon=True).start()
    return future


def wait(future: "futures.Future[T]", check: Callable[[], None]) -> T:
    """Its result. If `check` raises meanwhile, the work is cancelled, which closes its connection."""
    try:
        while not futures.wait([future], POLL_SECONDS).done:
            check()
        return future.result()
    finally:
        future.cancel()
