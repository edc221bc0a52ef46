import asyncio
import os
from typing import Any

from django.db import close_old_connections

from inkover_agents import extras
from inkover_agents.tools.base import Result
from inkover_staging.commands import InkoverCommand
from inkover_staging.errors import InvalidInput
from inkover_staging.tokens import find_token


class Command(InkoverCommand):
    help = "Serve MCP on standard input and output, as the agent token in INKOVER_TOKEN."

    def handle(self, *args: Any, **options: Any) -> None:
        extras.require_mcp()
        from inkover_agents.mcp_server import calls, server

        if not (secret := os.environ.get("INKOVER_TOKEN", "").strip()):
            raise InvalidInput("Set INKOVER_TOKEN to an agent token: create_token USER --name NAME --dataset NAME.")
        calls.check_token(find_token(secret))

        def call(name: str, arguments: dict[str, Any]) -> Result:
            close_old_connections()  # A client keeps this process for days.
            return calls.call(find_token(secret), name, arguments)

        asyncio.run(server.serve_stdio(call))
