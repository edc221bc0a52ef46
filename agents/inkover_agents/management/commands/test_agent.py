from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError

from inkover_agents import yaml_io
from inkover_agents.cases import gate, verbs
from inkover_agents.cases.reports import Line
from inkover_agents.text import printable
from inkover_staging.commands import ActingCommand


class Command(ActingCommand):
    help = "Run an agent's test cases without staging anything. It exits with 0 only if all of them pass."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--cases", type=Path, help="A YAML file of cases to save first.")
        parser.add_argument(
            "--on", type=int, metavar="VERSION", help="The version to test. The default is the live one."
        )
        parser.add_argument("--against", type=int, metavar="VERSION", help="A version to compare it with.")
        super().add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        who = {"actor": self.actor(options), "organization": options["organization"]}
        if options["cases"]:
            verbs.save_cases(options["name"], yaml_io.load_file(Path(options["cases"])), **who)
        try:
            report = gate.run_cases(options["name"], version=options["on"], against=options["against"], **who)
        except KeyboardInterrupt:
            raise CommandError("Interrupted.", returncode=130) from None
        for line in report.lines:
            self.stdout.write(printable(_said(line)))
        if not report.passed:
            raise CommandError(printable(f"{report} {report.run.reason}".strip()))
        self.stdout.write(str(report))


def _said(line: Line) -> str:
    other = f" (other version: {line.other.verdict})" if line.other else ""
    return f"{line.result.verdict:<6}  {line.case.name}{other}  {line.result.detail}".rstrip()
