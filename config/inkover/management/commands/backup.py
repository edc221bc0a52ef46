from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError
from django.db import connection

from inkover import backups
from inkover_staging.commands import InkoverCommand
from inkover_staging.models import Organization


class Command(InkoverCommand):
    help = "Copy the database, the secret key and connections.yaml into a new folder. The service may be running."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path)

    def handle(self, *args: Any, folder: Path, **options: Any) -> None:
        # With a wrong INKOVER_HOME, every night's backup would be of nothing.
        if Organization._meta.db_table not in connection.introspection.table_names():
            raise CommandError("This database has nothing of Inkover's. Check INKOVER_HOME and DATABASE_URL.")
        try:
            has_key = backups.back_up(folder)
        except OSError as error:
            raise CommandError(f"{folder} cannot be written: {error.strerror}.") from None
        key = "It holds the secret key, so guard it" if has_key else "A restore needs INKOVER_SECRET_KEY as well"
        self.stdout.write(f"The backup is in {folder}. {key}.")
