"""Set-based SQL that the ORM would spend its time building."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager, nullcontext
from itertools import islice
from typing import Any, TypeVar

import orjson
from django.db import InterfaceError, OperationalError, connection
from django.db.models import BooleanField, Expression, F, Model

T = TypeVar("T")

# Below this many rows, plain statements beat the round trips that COPY needs.
COPY_FROM = 20


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch


def dumps(value: Any) -> str:
    return orjson.dumps(value).decode()


def on_postgres() -> bool:
    return connection.vendor == "postgresql"


def is_outage(error: BaseException) -> bool:
    """Whether the database was away, full or locked, which says nothing about the work that met it."""
    if not isinstance(error, OperationalError | InterfaceError):
        return False
    if on_postgres():  # A connection that broke or failed has no code.
        return (getattr(error.__cause__, "sqlstate", None) or "08").startswith(("08", "40", "53", "57P"))
    return getattr(error.__cause__, "sqlite_errorname", "").startswith("SQLITE_BUSY")


def listed(values: Iterable[Any]) -> str:
    """Many numbers or strings as one parameter, for `members`."""
    values = list(values)
    text = dumps(values)
    if not on_postgres():
        return text
    if "\\" in text:  # Without escapes, JSON and PostgreSQL spell a list alike but for its brackets.
        quoted = ("NULL" if v is None else '"' + str(v).replace("\\", "\\\\").replace('"', '\\"') + '"' for v in values)
        text = f"[{','.join(quoted)}]"
    return "{" + text[1:-1] + "}"


def members(db_type: str = "text") -> str:
    """A table with one column, `value`, made of a `listed` parameter."""
    return f"unnest(%s::{db_type}[]) AS wanted(value)" if on_postgres() else "json_each(%s) AS wanted"


def among(column: str, db_type: str = "text") -> str:
    """SQL for "the column is in a `listed` parameter"."""
    return f"{column} = ANY(%s::{db_type}[])" if on_postgres() else f"{column} IN (SELECT value FROM json_each(%s))"


class Among(Expression):
    """Like `field__in`, for any number of numbers or strings that are already in the database's form."""

    conditional = True

    def __init__(self, field: str, values: Iterable[Any]) -> None:
        super().__init__(BooleanField())
        self.column: Any = F(field)
        self.values = listed(values)

    def get_source_expressions(self) -> list[Any]:
        return [self.column]

    def set_source_expressions(self, expressions: Sequence[Any]) -> None:
        (self.column,) = expressions

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        column, params = compiler.compile(self.column)
        # The widest type of its kind: a cast to varchar(3) would cut "abcd" down to a match.
        db_type = self.column.output_field.cast_db_type(connection).partition("(")[0]
        return among(column, "bigint" if db_type in ("smallint", "integer") else db_type), (*params, self.values)


def fetch(statement: str, params: Sequence[Any] = ()) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(statement, params)
        return cursor.fetchall()


def stream(statement: str, params: Sequence[Any], size: int, *, together: int) -> Iterator[list[Any]]:
    """The rows, about `size` at a time, never parting neighbours that agree in the column at `together`.

    The caller may write in between.
    """
    with connection.chunked_cursor() if connection.in_atomic_block else connection.cursor() as cursor:
        cursor.execute(statement, params)
        rows = cursor.fetchmany(size)
        while rows:
            following = cursor.fetchmany(size)
            cut = next((n for n, row in enumerate(following) if row[together] != rows[-1][together]), len(following))
            rows += following[:cut]
            if not following or cut < len(following):
                yield rows
                rows = following[cut:]


class Backlog(list[Callable[[], object]]):
    """Writes that nothing waits for, none of them a COPY."""

    @contextmanager
    def meanwhile(self) -> Iterator[None]:
        """Make them all. PostgreSQL works on them while the block runs in Python."""
        pipeline = connection.connection.pipeline() if self and on_postgres() else nullcontext()
        with connection.wrap_database_errors, pipeline:
            while self:
                self.pop(0)()
            yield

    def catch_up(self) -> None:
        with self.meanwhile():
            pass


def execute(statement: str, params: Sequence[Any] = ()) -> int:
    with connection.cursor() as cursor:
        cursor.execute(statement, params)
        return cursor.rowcount


def insert(table: type[Model] | str, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Load rows, whose values are already in the database's form, by the database's fastest way."""
    if not rows:
        return
    quote = connection.ops.quote_name
    target = f"{quote(table if isinstance(table, str) else table._meta.db_table)} ({', '.join(map(quote, columns))})"
    with connection.cursor() as cursor:
        if on_postgres() and (not isinstance(rows, Sized) or len(rows) >= COPY_FROM):
            with connection.wrap_database_errors, cursor.copy(f"COPY {target} FROM STDIN") as copy:
                write = copy.write_row
                for row in rows:
                    write(row)
        else:
            statement = f"INSERT INTO {target} VALUES ({', '.join(['%s'] * len(columns))})"
            # Given an iterator, Django's SQLite cursor would keep every row until the end.
            for batch in [rows] if isinstance(rows, Sequence) else batched(rows, 500):
                cursor.executemany(statement, batch)
