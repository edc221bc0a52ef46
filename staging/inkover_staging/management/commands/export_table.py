import io
import os
import sys
from argparse import ArgumentParser
from typing import Any

from inkover_staging.commands import ActingCommand
from inkover_staging.tables.exporting import export_table


class Command(ActingCommand):
    help = "Write a dataset's live data as CSV on standard output, or as CSV or XLSX to a file."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("file", nargs="?", help="A name that ends in .xlsx gives a workbook.")
        parser.add_argument("--output", "-o", metavar="FILE", help="The same as `file`.")
        parser.add_argument("--effective", action="store_true", help="Put unconfirmed values over the live ones.")
        parser.add_argument("--numbers", action="store_true", help="Add the numbers of records that have no key.")
        parser.add_argument("--raw", action="store_true", help="Leave formulas as they are. Unsafe in a spreadsheet.")
        super().add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        target = options["output"] or options["file"] or "-"
        if target == "-" and isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        try:
            export_table(
                options["name"],
                self.stdout if target == "-" else target,
                actor=self.actor(options),
                **{name: options[name] for name in ("effective", "numbers", "raw", "organization")},
            )
            self.stdout.flush()
        except BrokenPipeError:  # The reader, such as `head`, has what it wanted.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
