"""Trying a write so that a refusal spoils nothing else, and saying why it was refused."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial

from django.core.exceptions import ValidationError
from django.db import DatabaseError, DataError, IntegrityError, InterfaceError, OperationalError, transaction

from inkover_approvals.writing.author import is_contention
from inkover_approvals.writing.steps import Step, Trouble, Troubles
from inkover_staging import ownership, sql

logger = logging.getLogger(__name__)


Attempt = Callable[[Callable[[], object], Step], Trouble | None]


@contextmanager
def _attempting() -> Iterator[Attempt]:
    """Gives a function that makes a write, or else takes it back and returns its trouble.

    It moves one savepoint along on the driver's own cursor: `atomic` for each record costs a fifth of a save().
    """
    database = transaction.get_connection()
    libpq = getattr(database.connection, "pgconn", None)
    name = f"inkover_{len(database.savepoint_ids)}"
    move_on = [f"RELEASE SAVEPOINT {name}", f"SAVEPOINT {name}"]

    def attempt(write: Callable[[], object], step: Step) -> Trouble | None:
        callbacks = len(database.run_on_commit)
        try:
            write()
            _check_deferred(step)
            database.validate_no_broken_transaction()
        except Exception as error:
            if is_contention(error) or isinstance(error, OperationalError | InterfaceError):
                raise
            cursor.execute(f"ROLLBACK TO SAVEPOINT {name}")
            database.set_rollback(False)
            del database.run_on_commit[callbacks:]
            return Trouble(_without_hidden(_explain(error), step), lasting=not isinstance(error, IntegrityError))
        if libpq:  # Its own call takes a third of the time. If it fails, the next statement says so.
            libpq.exec_("; ".join(move_on).encode())
        else:
            for statement in move_on:
                cursor.execute(statement)
        return None

    with transaction.atomic(), database.wrap_database_errors, closing(database.connection.cursor()) as cursor:
        cursor.execute(f"SAVEPOINT {name}")
        yield attempt


def attempt_each(write: Callable[[Step], object], steps: Sequence[Step]) -> Troubles:
    with _attempting() as attempt:
        return {step: trouble for step in steps if (trouble := attempt(partial(write, step), step))}


def attempt_all(write: Callable[[Sequence[Step]], object], steps: Sequence[Step]) -> Troubles:
    """Write them together. If that is refused, halve them until the ones at fault stand alone."""
    troubles, groups = {}, [steps]
    with _attempting() as attempt:
        while groups:
            group = groups.pop()
            if (trouble := attempt(partial(write, group), group[0])) and len(group) == 1:
                troubles[group[0]] = trouble
            elif trouble:
                groups += [group[len(group) // 2 :], group[: len(group) // 2]]
    return troubles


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
    """A model's own message may quote a hidden value in any spelling. If that holds digits, no number is shown."""
    row = (step.before or {}) | step.values
    secrets = " ".join(row.get(name) or "" for name in ownership.hidden_in(step.shape.model)).casefold()
    words = set(re.findall(r"\w+", secrets))
    numeric = any(map(str.isdigit, secrets))

    def censor(match: re.Match[str]) -> str:
        word = match[0].casefold()
        quoted = word in words or (len(word) > 3 and word in secrets)
        return "[hidden]" if quoted or (numeric and any(map(str.isdigit, word))) else match[0]

    return re.sub(r"\[hidden](\W{0,2}\[hidden])+", "[hidden]", re.sub(r"\w+", censor, message))
