"""A worker's scratch database for one feed. It joins the file to the dataset on disk, so memory stays flat.

The dataset is read once, whether or not the fields that are matched on have an index.
"""

import pickle
import sqlite3
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import Any

from django.db.models import F, QuerySet

from inkover_staging import sql
from inkover_staging.columns import Column
from inkover_staging.shapes import shape_of
from inkover_staging.tables.sheet import Batch

PAGE = 10_000
# Between the parts of a key.
JOINT = "\x01"
MAX_LISTED = 5


def fold(text: str) -> str:
    """What is the same however its letters are cased or composed, and its words spaced."""
    return " ".join((text if text.isascii() else unicodedata.normalize("NFKC", text)).casefold().split())


def pages(records: QuerySet[Any], columns: list[Column], check: Callable[[], None]) -> Iterator[list[Iterable[Any]]]:
    """For each page of records, their keys and then the texts of each column."""
    shape, selected = shape_of(records.model), [column.selected for column in columns]
    keys, names = [column.selected for column in shape.key_columns], [f"inkover_{n}" for n in range(len(columns))]
    records = rest = records.order_by("pk").annotate(**dict(zip(names, map(_expression, selected), strict=True)))
    while page := list(rest.values_list(*keys, *names)[:PAGE]):
        check()
        parts = zip(*page, strict=True)
        texts = [column.encode_all(part) for column, part in zip([*shape.key_columns, *columns], parts, strict=True)]
        own = texts[0] if len(keys) == 1 else map(sql.dumps, zip(*texts[: len(keys)], strict=True))
        yield [own, *texts[len(keys) :]]
        rest = records.filter(pk__gt=page[-1][0] if len(keys) == 1 else page[-1][: len(keys)])


def _expression(selected: Any) -> Any:
    return F(selected) if isinstance(selected, str) else selected


class Index:
    """Keys by name. A name that is spelled exactly comes before those that only fold alike."""

    def __init__(self, database: sqlite3.Connection, table: str, entries: Iterable[tuple[str, str]]) -> None:
        self.database, self.table = database, table
        database.execute(f"CREATE TABLE {table} (folded, exact, key)")
        database.executemany(f"INSERT INTO {table} VALUES (?, ?, ?)", ((fold(n), n, key) for n, key in entries))
        database.execute(f"CREATE INDEX {table}_names ON {table} (folded, exact, key)")

    def find(self, name: str) -> list[str]:
        """The first few."""
        select = f"SELECT DISTINCT key FROM {self.table} WHERE folded = ?"
        found = self.database.execute(f"{select} AND exact = ? LIMIT {MAX_LISTED}", [fold(name), name]).fetchall()
        return [key for (key,) in found or self.database.execute(f"{select} LIMIT {MAX_LISTED}", [fold(name)])]


class Scratch:
    def __init__(self) -> None:
        self.database = sqlite3.connect("")  # A private file, which is gone once it is closed.
        self.database.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA cache_size = -8000; CREATE TABLE batches (data);"
            "CREATE TABLE lines (line INTEGER PRIMARY KEY, folded, exact, content);"
        )
        self.numbers = count()

    def close(self) -> None:
        self.database.close()

    def index(self, entries: Iterable[tuple[str, str]]) -> Index:
        return Index(self.database, f"index{next(self.numbers)}", entries)

    def keep(self, batch: Batch) -> None:
        self.database.execute("INSERT INTO batches VALUES (?)", [pickle.dumps(batch)])

    def batches(self) -> Iterator[Batch]:
        return (pickle.loads(data) for (data,) in self.database.execute("SELECT data FROM batches ORDER BY rowid"))

    def add_lines(self, lines: Iterable[tuple[int, str, int]]) -> None:
        """Each with its name, and a hash of what it would write."""
        rows = ((line, fold(name), name, content) for line, name, content in lines)
        self.database.executemany("INSERT INTO lines VALUES (?, ?, ?, ?)", rows)

    def join(self, records: Index) -> None:
        """Give each line its record, or '' for several, and find the lines that mean the same one."""
        one = f"SELECT iif(min(key) <> max(key), '', min(key)) FROM {records.table} r WHERE r.folded = lines.folded"
        self.database.executescript(
            f"""
            CREATE TABLE found (line INTEGER PRIMARY KEY, key, folded, content);
            INSERT INTO found SELECT line, coalesce(({one} AND r.exact = lines.exact), ({one})), folded, content
                FROM lines;
            CREATE TABLE repeats (key, folded, first, last, differ, PRIMARY KEY (key, folded));
            INSERT INTO repeats SELECT coalesce(key, ''), folded, min(line), max(line), min(content) <> max(content)
                FROM found GROUP BY key, folded HAVING count(*) > 1;
            """
        )

    def found(self, batch: Batch) -> dict[int, tuple[Any, ...]]:
        """By line: its record, and for a repeated one the first and last line and whether they differ."""
        rows = self.database.execute(
            "SELECT line, f.key, first, last, differ FROM found f LEFT JOIN repeats r "
            "ON r.key = coalesce(f.key, '') AND r.folded = f.folded WHERE line BETWEEN ? AND ?",
            [batch.lines[0], batch.lines[-1]],
        )
        return {row[0]: row for row in rows}
