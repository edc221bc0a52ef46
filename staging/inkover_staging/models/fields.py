from typing import Any

from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper

# For the tables that take a million rows at a time: PostgreSQL checks a foreign key with one query for each row.
# Nothing that these columns point to is ever deleted, and their indexes are declared by hand.
UNCHECKED: dict[str, Any] = {"on_delete": models.DO_NOTHING, "db_constraint": False, "db_index": False}


class KeyField(models.TextField):
    """Text that sorts by its bytes, which makes an index on it several times cheaper than a language's order."""

    def db_parameters(self, connection: BaseDatabaseWrapper) -> Any:
        return {**super().db_parameters(connection), "collation": "C" if connection.vendor == "postgresql" else None}
