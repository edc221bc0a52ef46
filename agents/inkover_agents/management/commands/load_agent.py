from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from inkover_agents import documents
from inkover_agents.agents import save_agent
from inkover_staging.commands import ActingCommand


class Command(ActingCommand):
    help = "Save a YAML definition as the live version of its agent."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        super().add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        definition = documents.load_file(Path(options["file"]))
        agent = save_agent(definition, actor=self.actor(options), organization=options["organization"])
        self.stdout.write(f"{agent} is at version {agent.version.number}.")
