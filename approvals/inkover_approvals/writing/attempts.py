"""Trying a write so that a refusal spoils nothing else, and saying why it was refused."""

import logging
from collections.abc import Callable, Sequence

from django.core.exceptions import ValidationError
from django.db import DatabaseError, DataError, IntegrityError, InterfaceError, OperationalError, transaction

from inkover_approvals.writing.author import is_contention
from inkover_approvals.writing.steps import Step, Trouble, Troubles
from inkover_staging import ownership, sql

logger = logging.getLogger(__name__)


def attempt(write: Callable[[], object], step: Step) -> Trouble | None:
    try:
        with transaction.atomic():
            write()
            _check_deferred(step)
    except Exception as error:
        if is_contention(error) or isinstance(error, OperationalError | InterfaceError):
            raise
        return Trouble(_without_hidden(_explain(error), step), lasting=not isinstance(error, IntegrityError))
    return None


def attempt_all(write: Callable[[Sequence[Step]], object], steps: Sequence[Step]) -> Troubles:
    """Write them together. If that is refused, halve them until the ones at fault stand alone."""
    if not steps or (trouble := attempt(lambda: write(steps), steps[0])) is None:
        return {}
    if len(steps) == 1:
        return {steps[0]: trouble}
    half = len(steps) // 2
    return attempt_all(write, steps[:half]) | attempt_all(write, steps[half:])


def _check_deferred(step: Step) -> None:
    """Have a deferred constraint speak now, about this write, and not at commit about the whole decision."""
    deferred = [c.name for c in step.shape.meta.constraints if getattr(c, "deferrable", None)]
    if deferred and sql.on_postgres():
        names = ", ".join(f'"{name}"' for name in deferred)
        sql.execute(f"SET CONSTRAINTS {names} IMMEDIATE; SET CONSTRAINTS {names} DEFERRED")


def _explain(error: Exception) -> str:
    if isinstance(error, ValidationError):
        return " ".join(error.messages)
    # Only the first line: PostgreSQL goes on to print the whole row.
    first = str(error.args[0] if error.args else "").partition("\n")[0]
    if isinstance(error, IntegrityError | DataError | DatabaseError):
        return f"The database refused it: {first}"
    logger.warning("A model's own code raised %s during a write.", type(error).__name__, exc_info=error)
    return f"The model's own code refused it: {type(error).__name__}: {first}"


def _without_hidden(message: str, step: Step) -> str:
    hidden = ownership.hidden_in(step.shape.model)
    for row in (step.before or {}, step.values):
        for name in hidden:
            if text := row.get(name):
                message = message.replace(text, "[hidden]")
    return message
