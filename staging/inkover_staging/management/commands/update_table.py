import sys
from argparse import ArgumentParser
from typing import Any

from inkover_staging.commands import ActingCommand
from inkover_staging.management.commands.import_table import add_hints
from inkover_staging.tables.files import Hints
from inkover_staging.tables.updating import update_table


class Command(ActingCommand):
    help = "Stage a newer file's differences from its dataset as a changeset. Nothing live changes before a review."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("file", help="A path, or - for standard input.")
        parser.add_argument(
            "--edited",
            nargs="?",
            const=0,
            type=int,
            metavar="EXPORT",
            help="The file is your own latest export, or the one with this id, edited. Only your edits are staged.",
        )
        parser.add_argument("--no-deletes", action="store_true", help="Leave records that the file lacks alone.")
        add_hints(parser)
        super().add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        result = update_table(
            options["name"],
            sys.stdin.buffer if options["file"] == "-" else options["file"],
            actor=self.actor(options),
            export="latest" if options["edited"] == 0 else options["edited"],
            deletes=not options["no_deletes"],
            **{name: options[name] for name in ("organization", *Hints.__annotations__)},
        )
        for note in result.notes:
            self.stdout.write(note)
        if result.changeset is None:
            self.stdout.write("Nothing differs, so nothing was staged.")
            return
        counts = ", ".join(f"{count:,} {status}" for status, count in result.counts.items())
        self.stdout.write(f"Staged as changeset {result.changeset.pk}: {counts}.")
