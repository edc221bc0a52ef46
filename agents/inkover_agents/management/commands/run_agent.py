from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from inkover_agents.models import Run, RunStatus
from inkover_agents.runs import start_run
from inkover_agents.tables import progress
from inkover_agents.text import as_text, printable
from inkover_staging import changesets
from inkover_staging.commands import ActingCommand
from inkover_staging.words import counted


class Command(ActingCommand):
    help = "Run an agent in the foreground. It needs no worker, and exits with 0 only if the run succeeded."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--input", default="", help="What to ask of it.")
        parser.add_argument("--sample", type=int, metavar="N", help="Try its table stages on only N records.")
        parser.add_argument("--retry", type=int, metavar="RUN", help="Take only the records that failed in that run.")
        parser.add_argument("--afresh", action="store_true", help="Take unchanged records too.")
        super().add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        actor, organization = self.actor(options), options["organization"]
        scope = {name: options[name] for name in ("sample", "retry", "afresh")}
        last = Run.objects.order_by("pk").values_list("pk", flat=True).last() or 0
        own = Run.objects.filter(pk__gt=last, agent__name=options["name"], actor=actor)
        try:
            with progress.reported(own, self._tell, 1 if self.stderr.isatty() else 10):
                run = start_run(
                    options["name"], options["input"], actor=actor, organization=organization, wait=True, **scope
                )
        except KeyboardInterrupt:
            raise CommandError("Interrupted. What was staged stays for review.", returncode=130) from None
        for stage in progress.of(run):
            self._tell(str(stage))
        for failure in progress.failures(run)[:20]:
            self._tell(f"{failure.key} failed: {failure.error}")
        staged = ", ".join(f"{count:,} {status}" for status, count in changesets.counts(run.changeset).items())
        used = f"{counted(run.model_calls, 'model call')}, {run.tokens:,} tokens" if run.uses_model else "no model"
        summary = f"{run} {run.status} ({used}). Changeset {run.changeset_id}: {staged or 'nothing staged'}."
        if run.status != RunStatus.SUCCEEDED:
            raise CommandError(printable(f"{summary} {run.reason}"))
        if run.output is not None:
            self.stdout.write(printable(as_text(run.output)))
        self.stdout.write(summary)

    def _tell(self, line: str) -> None:
        self.stderr.write(printable(line), style_func=str)
