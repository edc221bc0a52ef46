"""What code inside a run may not do: write to a dataset, or decide.

The fence follows the context, so it covers threads and tasks that inherit it. It catches a tool's mistakes. It is no
sandbox for hostile Python, which could open a connection of its own.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper

from inkover_staging import registry
from inkover_staging.errors import NotAllowed

_read_only: ContextVar[bool | None] = ContextVar("inkover_fence", default=None)

_COMMENT_OR_STRING = re.compile(r"'(?:[^']|'')*'|--[^\n]*|/\*.*?\*/", re.DOTALL)
_NAME = r"""(?:["`\[]?\w+["`\]]?\s*\.\s*)?(?:"[^"]+"|[`\[]?\w+)"""
_WRITE = re.compile(
    r"\b(?:(?:INSERT(?:\s+OR\s+\w+)?|REPLACE|MERGE)\s+INTO|(?<!FOR )(?<!KEY )(?<!DO )UPDATE(?:\s+OR\s+\w+)?"
    rf"|DELETE\s+FROM|TRUNCATE(?:\s+TABLE)?|(?:DROP|ALTER|CREATE)\s+TABLE(?:\s+IF(?:\s+NOT)?\s+EXISTS)?)\b"
    rf"(?:\s+ONLY\b)?\s*({_NAME}(?:\s*,\s*{_NAME})*)",
    re.IGNORECASE,
)


@contextmanager
def fenced(*, read_only: bool = False) -> Iterator[None]:
    """Mark the block as part of a run. With `read_only`, it may write to no table at all."""
    token = _read_only.set(read_only or bool(_read_only.get()))
    try:
        yield
    finally:
        _read_only.reset(token)


@contextmanager
def bookkeeping() -> Iterator[None]:
    """Let Inkover keep its own records, such as what was read, from inside a read-only block."""
    token = _read_only.set(None if _read_only.get() is None else False)
    try:
        yield
    finally:
        _read_only.reset(token)


def refuse_inside_run(what: str) -> None:
    if _read_only.get() is not None:
        raise NotAllowed(f"Only a person may {what}: it is refused inside a run.")


def _check(execute: Callable[..., Any], sql: Any, params: Any, many: bool, context: Any) -> Any:
    if (read_only := _read_only.get()) is not None:
        for names in _WRITE.findall(" ".join(_COMMENT_OR_STRING.sub(" ", str(sql)).split())):
            for name in names.split(","):
                table = name.rpartition(".")[2].strip(' "`[]').lower()
                if registry.holds_live_data(table):
                    raise NotAllowed(f"A run may not write to {table} directly: stage the change instead.")
                if read_only:
                    raise NotAllowed(f"A read tool may not write to the database ({table}).")
    return execute(sql, params, many, context)


def watch(*, connection: BaseDatabaseWrapper, **kwargs: Any) -> None:
    if _check not in connection.execute_wrappers:
        connection.execute_wrappers.insert(0, _check)
