"""Doing slow reading before a transaction, so that no other writer waits for it."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


@contextmanager
def spooled(parts: Iterable[T]) -> Iterator[Iterator[T]]:
    """Uses the parts up at once, and gives them again from a file of its own."""
    with tempfile.TemporaryFile() as file:
        count = 0
        for part in parts:
            pickle.dump(part, file)
            count += 1
        file.seek(0)
        yield (pickle.load(file) for _ in range(count))
