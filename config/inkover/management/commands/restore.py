from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import call_command

from inkover import backups, database
from inkover_staging.commands import InkoverCommand


class Command(InkoverCommand):
    help = "Load a backup into an empty database, migrate it and verify it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path)
        parser.add_argument("--new-key", action="store_true", help="Go ahead without the backup's secret key.")

    def handle(self, *args: Any, folder: Path, new_key: bool, **options: Any) -> None:
        made_at = backups.restore(folder, new_key=new_key)
        database.migrate()
        backups.log_restore(made_at)
        self.stdout.write(f"Restored the backup of {made_at}.")
        call_command("verify", stdout=self.stdout, stderr=self.stderr)
