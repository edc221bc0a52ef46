"""Triggers with which the database itself refuses to delete or rewrite the record.

They are installed after every `migrate`, not by a migration: SQLite alters a table by rebuilding it, which drops them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from django.db import connections, router, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Model

M = TypeVar("M", bound=type[Model])

REFUSAL = "Inkover keeps this record: it cannot be deleted or rewritten"


@dataclass(frozen=True)
class _Guard:
    model: type[Model]
    mutable: Sequence[str]
    erasable: Sequence[str]

    def triggers(self, connection: BaseDatabaseWrapper) -> Iterator[tuple[str, str, str]]:
        """Each trigger's name, its event, and the condition on a row under which it refuses."""
        quote, table = connection.ops.quote_name, self.model._meta.db_table
        columns = {field.name: quote(str(field.column)) for field in self.model._meta.concrete_fields}
        fixed = [column for name, column in columns.items() if name not in (*self.mutable, *self.erasable)]
        yield f"{table}_no_delete", "DELETE", ""
        yield f"{table}_no_update", f"UPDATE OF {', '.join(fixed)}", ""
        if erasable := [columns[name] for name in self.erasable]:
            differs = "IS DISTINCT FROM" if connection.vendor == "postgresql" else "IS NOT"
            rewritten = " OR ".join(f"(NEW.{c} IS NOT NULL AND NEW.{c} {differs} OLD.{c})" for c in erasable)
            yield f"{table}_erase_only", f"UPDATE OF {', '.join(erasable)}", rewritten
        if connection.vendor == "postgresql":
            yield f"{table}_no_truncate", "TRUNCATE", ""


_guards: list[_Guard] = []


def append_only(*, mutable: Sequence[str] = (), erasable: Sequence[str] = ()) -> Callable[[M], M]:
    """Guard a model: its rows stay, `mutable` fields may change, and `erasable` ones may only become NULL."""

    def register(model: M) -> M:
        _guards.append(_Guard(model, mutable, erasable))
        return model

    return register


def _present(connection: BaseDatabaseWrapper) -> list[_Guard]:
    tables = connection.introspection.table_names()
    return [
        guard
        for guard in _guards
        if guard.model._meta.db_table in tables and router.allow_migrate_model(connection.alias, guard.model)
    ]


def remove(connection: BaseDatabaseWrapper) -> None:
    with connection.cursor() as cursor:
        for guard in _present(connection):
            on_table = f" ON {guard.model._meta.db_table}" if connection.vendor == "postgresql" else ""
            for name, _, _ in guard.triggers(connection):
                cursor.execute(f"DROP TRIGGER IF EXISTS {name}{on_table}")


def install(connection: BaseDatabaseWrapper) -> None:
    postgres, guards = connection.vendor == "postgresql", _present(connection)
    action = "EXECUTE FUNCTION inkover_refuse()" if postgres else f"BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END"
    with transaction.atomic(connection.alias), connection.cursor() as cursor:
        remove(connection)
        if postgres and guards:
            cursor.execute(
                "CREATE OR REPLACE FUNCTION inkover_refuse() RETURNS trigger LANGUAGE plpgsql AS "
                f"$$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = '{REFUSAL}'; END $$"
            )
        for guard in guards:
            for name, event, condition in guard.triggers(connection):
                by_statement = postgres and not condition and event != "DELETE"
                scope = "" if by_statement else f"FOR EACH ROW WHEN ({condition or 'TRUE'})"
                # AFTER, since PostgreSQL locks each row ahead of a BEFORE trigger, even one that does not fire.
                cursor.execute(f"CREATE TRIGGER {name} AFTER {event} ON {guard.model._meta.db_table} {scope} {action}")


def before_migrate(*, using: str, plan: Sequence[Any] = (), **kwargs: Any) -> None:
    """Lift the guards while one of their own apps migrates: a trigger pins the columns that it names."""
    guarded_apps = {guard.model._meta.app_label for guard in _guards}
    if any(migration.app_label in guarded_apps for migration, _ in plan):
        remove(connections[using])


def after_migrate(*, using: str, plan: Sequence[Any] | None = None, **kwargs: Any) -> None:
    flushed = plan is None  # `flush` sends this signal too, and has put the guards back itself.
    if not flushed and not any(backwards for _, backwards in plan or ()):
        install(connections[using])


def let_flush_through(*, connection: BaseDatabaseWrapper, **kwargs: Any) -> None:
    """Keep `manage.py flush` working, and with it every host's TransactionTestCase."""
    if "execute_sql_flush" in vars(connection.ops):
        return
    flush = connection.ops.execute_sql_flush

    def flush_unguarded(sql_list: list[str]) -> None:
        with transaction.atomic(connection.alias):
            remove(connection)
            flush(sql_list)
            install(connection)

    connection.ops.execute_sql_flush = flush_unguarded  # type: ignore[method-assign,assignment]
