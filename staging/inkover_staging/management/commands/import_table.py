import sys
from argparse import ArgumentParser
from typing import Any

from inkover_staging.commands import ActingCommand
from inkover_staging.errors import InvalidInput
from inkover_staging.imported import TYPES
from inkover_staging.tables.files import Hints
from inkover_staging.tables.importing import import_table
from inkover_staging.words import counted


def add_hints(parser: ArgumentParser) -> None:
    parser.add_argument("--sheet", help="Which sheet of a workbook that has several.")
    parser.add_argument("--encoding", help="Such as cp1252, where the file leaves it in doubt.")
    parser.add_argument("--delimiter", help="One character, or `tab`, where the file leaves it in doubt.")
    parser.add_argument("--header-line", type=int, metavar="N", help="Where the file leaves it in doubt.")


class Command(ActingCommand):
    help = "Make a dataset from a CSV, XLSX or JSON Lines file. Values stay text unless a type is declared."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", help="A path, or - for standard input.")
        parser.add_argument("--name", required=True, help="The dataset's name: letters, digits, - and _.")
        parser.add_argument("--key", metavar="COLUMN", help="What tells records apart. Without it they are numbered.")
        parser.add_argument(
            "--type", action="append", default=[], metavar="COLUMN=TYPE", help=f"One of {', '.join(TYPES)}. Repeatable."
        )
        add_hints(parser)
        super().add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        if wrong := [given for given in options["type"] if "=" not in given]:
            raise InvalidInput(f"--type takes COLUMN=TYPE, such as price=number, not {wrong[0]!r}.")
        result = import_table(
            sys.stdin.buffer if options["file"] == "-" else options["file"],
            actor=self.actor(options),
            types=dict(given.rsplit("=", 1) for given in options["type"]),
            **{name: options[name] for name in ("name", "key", "organization", *Hints.__annotations__)},
        )
        for note in result.notes:
            self.stdout.write(note)
        self.stdout.write(f"Imported {counted(result.records, 'record')} as {result.dataset.name}.")
