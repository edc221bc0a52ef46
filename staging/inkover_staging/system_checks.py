from typing import Any

from django.core import checks
from django.db import DEFAULT_DB_ALIAS, connection, router

from inkover_staging import registry
from inkover_staging.models import LedgerEntry


def check_databases(**kwargs: Any) -> list[checks.CheckMessage]:
    models: list[Any] = [LedgerEntry, *(registration.model for registration in registry.registered().values())]
    problems: list[checks.CheckMessage] = [
        checks.Error(
            f"{model._meta.label} is not in the default database.",
            hint="A write and its ledger entry commit together, so datasets and Inkover's tables must both be there.",
            obj=model,
            id="inkover.E001",
        )
        for model in models
        if router.db_for_write(model) != DEFAULT_DB_ALIAS
    ]
    if connection.vendor not in ("postgresql", "sqlite"):
        problems.append(checks.Error("Inkover needs PostgreSQL or SQLite.", id="inkover.E002"))
    mode = connection.settings_dict["OPTIONS"].get("transaction_mode") or ""
    if connection.vendor == "sqlite" and mode.upper() not in ("IMMEDIATE", "EXCLUSIVE"):
        problems.append(
            checks.Warning(
                'SQLite will answer "database is locked" when a run and a person write at once.',
                hint='Set OPTIONS to {"transaction_mode": "IMMEDIATE", "timeout": 120, '
                '"init_command": "PRAGMA journal_mode=WAL"}.',
                id="inkover.W001",
            )
        )
    return problems
