from argparse import ArgumentParser
from typing import Any

from inkover_agents.retention import prune_runs
from inkover_staging.commands import ActingCommand
from inkover_staging.words import counted


class Command(ActingCommand):
    help = "Remove the prompts, answers, tool results and files of one organization's old runs. Rollbacks still work."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--days", type=int, required=True, help="Spare the runs that ended within so many.")
        super().add_arguments(parser)

    def handle(self, *args: Any, days: int, **options: Any) -> None:
        steps = prune_runs(days=days, actor=self.actor(options), organization=options["organization"])
        self.stdout.write(f"Removed the data of {counted(steps, 'step')}.")
