"""One database connection for all the threads of a crew.

They spend their time waiting for a model, and take turns at their run's row anyway. With a connection each, two busy
workers would use up all that PostgreSQL allows.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import DEFAULT_DB_ALIAS, connections

_thread = threading.local()


class SharedConnection:
    def __init__(self) -> None:
        self.connection = connections.create_connection(DEFAULT_DB_ALIAS)
        self.connection.inc_thread_sharing()
        self.lock = threading.RLock()
        self.closed = False

    def join(self) -> None:
        """From now on this thread uses it inside `turn`. Outside, as in a host's code, it has its own."""
        _thread.shared = self

    def close(self) -> None:
        with self.lock:
            self.closed = True
            self.connection.close()


@contextmanager
def turn() -> Iterator[None]:
    """Around whole transactions. It does nothing in a thread that has joined no shared connection."""
    shared: SharedConnection | None = getattr(_thread, "shared", None)
    own = connections[DEFAULT_DB_ALIAS]
    if shared is None:
        yield
        return
    with shared.lock:
        connections[DEFAULT_DB_ALIAS] = own if shared.closed else shared.connection
        try:
            yield
        finally:
            connections[DEFAULT_DB_ALIAS] = own
