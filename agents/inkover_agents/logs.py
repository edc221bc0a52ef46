"""Which run a log line belongs to, whoever wrote it: Inkover, a library or a host's tool."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_run: ContextVar[int | None] = ContextVar("inkover_run", default=None)


@contextmanager
def of_run(run_id: int) -> Iterator[None]:
    token = _run.set(run_id)
    try:
        yield
    finally:
        _run.reset(token)


class RunFilter(logging.Filter):
    """For a handler. It gives each record the attribute `run`, which is None outside a run."""

    def filter(self, record: logging.LogRecord) -> bool:
        vars(record).setdefault("run", _run.get())
        return True
