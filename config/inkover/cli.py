"""The `inkover` command."""

import os
import sys

import django
from django.conf import settings
from django.core.management import execute_from_command_line, get_commands

from inkover_staging import garbage

DJANGO_COMMANDS_THAT_NEED_TABLES = ("createsuperuser", "changepassword", "shell", "runserver")


def main() -> None:
    garbage.collect_less_often()
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "inkover.settings")
    try:
        if _wants_embedded_database(sys.argv[1:]):
            from inkover.database import migrate  # It imports models, so Django must be set up first.

            migrate()
        execute_from_command_line()
    except KeyboardInterrupt:
        sys.exit(130)


def _wants_embedded_database(arguments: list[str]) -> bool:
    """Only the database in INKOVER_HOME is Inkover's to migrate unasked."""
    if not arguments or any(word.startswith(("-h", "--help", "--settings", "--pythonpath")) for word in arguments):
        return False
    if os.environ.get("DATABASE_URL") or not hasattr(settings, "INKOVER_HOME"):
        return False
    django.setup()
    command = arguments[0]
    if command in ("demo", "serve"):  # They migrate any database, once they have their port.
        return False
    if command in ("backup", "restore"):  # They have to see whether it is empty.
        return False
    embedded = settings.DATABASES["default"]["NAME"] == str(settings.INKOVER_HOME / "inkover.sqlite3")
    ours = str(get_commands().get(command)).startswith("inkover")
    return embedded and (ours or command in DJANGO_COMMANDS_THAT_NEED_TABLES)
