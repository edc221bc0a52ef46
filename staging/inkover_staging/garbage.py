"""Keeping Python's cycle collector out of bulk work, where it would take a third of the time and find nothing."""

import atexit
import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.Lock()
_inside = 0
_was_enabled = False


def collect_less_often() -> None:
    """For a process of Inkover's own, whose start and end would go over every imported class again and again."""
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)


@contextmanager
def deferred() -> Iterator[None]:
    """Hold automatic collection for this block. Call `sweep` between chunks."""
    global _inside, _was_enabled
    with _lock:
        _was_enabled = _was_enabled if _inside else gc.isenabled()
        _inside += 1
        gc.disable()
    try:
        yield
    finally:
        with _lock:
            _inside -= 1
            # Threads that keep overlapping must not starve it, so it resumes as soon as any one of them is done.
            if _was_enabled:
                gc.enable()


def sweep() -> None:
    """Collect the young objects once there are many, so that memory stays flat however long the work takes."""
    young, passes, _ = gc.get_count()
    if _was_enabled and (young > 400_000 or passes > 2000):
        gc.collect(1)


def sweep_youngest() -> None:
    """For a loop of save() calls. Each leaves cycles, and reusing their memory is faster than taking more."""
    if _was_enabled and gc.get_count()[0] > 700:
        gc.collect(0)
