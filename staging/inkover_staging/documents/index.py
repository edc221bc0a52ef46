"""The database's own full-text index over the pages' terms: FTS5 on SQLite, and GIN over a tsvector on PostgreSQL."""

from collections.abc import Collection
from typing import Any

from django.db import connections, transaction

from inkover_staging import sql
from inkover_staging.models import DocumentFile, DocumentPage

PAGES = DocumentPage._meta.db_table
INDEX = "inkover_page_terms"

_SQLITE = [
    f"CREATE VIRTUAL TABLE IF NOT EXISTS {INDEX} USING fts5(terms, content='{PAGES}', content_rowid='id', "
    "detail='none', columnsize=0, tokenize=\"ascii tokenchars '_'\")",
    f"CREATE TRIGGER IF NOT EXISTS {INDEX}_drop AFTER DELETE ON {PAGES} BEGIN "
    f"INSERT INTO {INDEX} ({INDEX}, rowid, terms) VALUES ('delete', old.id, old.terms); END",
]
_POSTGRES = [
    # Every search reads the whole list of terms that wait to be indexed, so it is kept short.
    f"CREATE INDEX IF NOT EXISTS {INDEX} ON {PAGES} USING gin (terms) WITH (gin_pending_list_limit = 1024)",
    # Compressing takes long and gains little: most files come compressed, and a page has each term once.
    f"ALTER TABLE {PAGES} ALTER terms SET STORAGE EXTERNAL",
    f"ALTER TABLE {DocumentFile._meta.db_table} ALTER content SET STORAGE EXTERNAL",
]


def install(*, using: str, **kwargs: Any) -> None:
    """After every `migrate`, as with the audit triggers: SQLite alters a table by rebuilding it, which drops them."""
    connection = connections[using]
    if PAGES in connection.introspection.table_names():
        with connection.cursor() as cursor:
            for statement in _POSTGRES if connection.vendor == "postgresql" else _SQLITE:
                cursor.execute(statement)


def add(document_id: int) -> None:
    """In one statement: under a trigger, FTS5 would write a segment for each page."""
    if not sql.on_postgres():
        pages = f"SELECT id, terms FROM {PAGES} WHERE document_id = %s ORDER BY number"
        sql.execute(f"INSERT INTO {INDEX} (rowid, terms) {pages}", [document_id])


def compact() -> None:
    """FTS5 keeps a deleted page's terms until it next merges."""
    if not sql.on_postgres():
        sql.execute(f"INSERT INTO {INDEX} ({INDEX}) VALUES ('optimize')")


def matching(terms: Collection[str], shelves: Collection[str], limit: int) -> list[int]:
    """Pages on one of the shelves that have all the terms. Ranking in the database would visit every match."""
    if not sql.on_postgres():
        query = " AND ".join([*(f'"{term}"' for term in terms), f"({' OR '.join(shelves)})"])
        found = sql.fetch(
            f"SELECT rowid FROM {INDEX} WHERE {INDEX} MATCH %s ORDER BY rowid DESC LIMIT %s", [query, limit]
        )
        return [pk for (pk,) in found]
    query = " & ".join([*(f"'{term}'" for term in terms), f"({' | '.join(shelves)})"])
    with transaction.atomic():
        # The terms are stored apart from their rows, so the planner takes reading every page for cheap.
        sql.execute("SET LOCAL enable_seqscan = off")
        found = sql.fetch(f"SELECT id FROM {PAGES} WHERE terms @@ %s::tsquery LIMIT %s", [query, limit])
        transaction.set_rollback(True)  # Which ends that setting, also within the caller's transaction.
    return [pk for (pk,) in found]
