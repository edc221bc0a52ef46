from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from inkover_agents.models import RunStatus
from inkover_agents.runs import start_run
from inkover_agents.text import as_text, printable
from inkover_staging import changesets
from inkover_staging.commands import ActingCommand


class Command(ActingCommand):
    help = "Run an agent in the foreground. It needs no worker, and exits with 0 only if the run succeeded."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--input", default="", help="What to ask of it.")
        super().add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        actor, organization = self.actor(options), options["organization"]
        try:
            run = start_run(options["name"], options["input"], actor=actor, organization=organization, wait=True)
        except KeyboardInterrupt:
            raise CommandError("Interrupted. What was staged stays for review.", returncode=130) from None
        staged = ", ".join(f"{count:,} {status}" for status, count in changesets.counts(run.changeset).items())
        used = f"{run.model_calls:,} model calls, {run.tokens:,} tokens" if run.uses_model else "no model"
        summary = f"{run} {run.status} ({used}). Changeset {run.changeset_id}: {staged or 'nothing staged'}."
        if run.status != RunStatus.SUCCEEDED:
            raise CommandError(printable(f"{summary} {run.reason}"))
        if run.output is not None:
            self.stdout.write(printable(as_text(run.output)))
        self.stdout.write(summary)
