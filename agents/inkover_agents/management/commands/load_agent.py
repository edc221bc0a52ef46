from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError

from inkover_agents import definitions, yaml_io
from inkover_agents.agents import save_agent
from inkover_agents.cases import gate
from inkover_agents.text import printable
from inkover_staging.commands import ActingCommand


class Command(ActingCommand):
    help = "Save a YAML definition as the live version of its agent."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--override", action="store_true", help="Make it live even if it fails test cases.")
        super().add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        definition = yaml_io.load_file(Path(options["file"]))
        agent = save_agent(definition, actor=self.actor(options), organization=options["organization"])
        if (held := gate.held(agent)) and agent.version.definition != definitions.validate(definition):
            if not options["override"]:
                raise CommandError(printable(f"{held} To make it live anyway, pass --override."))
            agent = gate.make_live(agent, held.version.number, actor=self.actor(options))
        self.stdout.write(f"{agent} is at version {agent.version.number}.")
