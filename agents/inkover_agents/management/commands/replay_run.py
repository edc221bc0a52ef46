from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from inkover_agents.models import Run
from inkover_agents.runtime.replay import replay_run
from inkover_agents.text import as_text, printable
from inkover_staging import access
from inkover_staging.commands import ActingCommand
from inkover_staging.errors import NotFound
from inkover_staging.words import shorten


class Command(ActingCommand):
    help = "Go through a run again from its log, with no model call, tool call or write."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("run", type=int)
        super().add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        actor = self.actor(options)
        visible = Run.objects.filter(organization__in=access.organizations_of(actor))
        if (run := visible.filter(pk=options["run"]).first()) is None:
            raise NotFound(f"There is no run {options['run']}.")
        replay = replay_run(run, actor=actor)
        for step in replay.steps:
            data = as_text(step.data) if options["verbosity"] > 1 else shorten(as_text(step.data), 160)
            self.stdout.write(printable(f"{step.number:>4}  {step.agent_name}: {step.label}\n      {data}"))
        self.stdout.write(printable(f"{run} {replay.status}. {replay.reason or as_text(replay.output)}"))
        if not replay.faithful:
            raise CommandError(f"The replay differs from the run, which {run.status}.")
