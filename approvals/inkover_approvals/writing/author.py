"""Marks writes as Inkover's own: they are no person's edit, and their history rows name the approver and the run."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from inkover_audit.log import Actor
from inkover_staging.models import Changeset, Decision


@dataclass
class Author:
    actor: Actor
    decision: Decision
    changeset: Changeset | None

    @cached_property
    def reason(self) -> str:
        """For django-simple-history, which keeps 100 characters."""
        text, changeset = f"Inkover: {self.decision.get_verb_display().lower()}", self.changeset
        if changeset:
            run = f"run {changeset.run_number}, " if changeset.run_number else ""
            text += f", {run}changeset {changeset.pk}: {changeset.title}"
        return text[:100]


_author: ContextVar[Author | None] = ContextVar("inkover_author", default=None)
current_author = _author.get


@contextmanager
def writing_as(actor: Actor, decision: Decision, changeset: Changeset | None = None) -> Iterator[None]:
    token = _author.set(Author(actor, decision, changeset or decision.changeset))
    try:
        yield
    finally:
        _author.reset(token)


def stamp_history(*, history_instance: Any, history_user: Any, **kwargs: Any) -> None:
    if author := current_author():
        history_instance.history_change_reason = history_instance.history_change_reason or author.reason
        if history_user is not author.actor and takes_user(type(history_instance), author.actor):
            history_instance.history_user = author.actor


def takes_user(history_model: Any, actor: Actor) -> bool:
    field = getattr(history_model.history_user, "field", None)
    return field is None or isinstance(actor, field.related_model)


def is_contention(error: BaseException) -> bool:
    """Whether PostgreSQL gave up on a lock. That says nothing about the data, and the whole decision is tried again."""
    return getattr(error.__cause__, "sqlstate", None) in ("55P03", "40P01", "40001")
