"""Tools on MCP servers. The operator's settings say where a server is, and which of its tools only read."""

import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from inkover_agents import conf, extras
from inkover_agents.conf import McpServer
from inkover_agents.runtime import background
from inkover_agents.schemas import Schema, check_schema
from inkover_agents.tools import actions
from inkover_agents.tools.base import Call, Result, Tool
from inkover_staging.errors import InkoverError, InvalidInput
from inkover_staging.words import shorten

if TYPE_CHECKING:
    from inkover_agents.runtime.context import RunContext

KEY = "idempotency_key"


class McpError(InkoverError):
    """Its message holds no key."""


def declared(server: McpServer, name: str) -> Tool:
    """What the settings alone say of a tool. Its description and parameters come once the server is connected."""

    def unconnected(call: Call) -> None:
        raise McpError(f"The MCP server {server.name!r} is not connected.")

    undo = f"{server.name}.{server.undo[name]}" if name in server.undo else None
    traits: dict[str, Any] = {"private": True, "untrusted": True, "sends_out": server.sends_out.get(name)}
    return Tool(f"{server.name}.{name}", "", {}, unconnected, "mcp", name not in server.read, undo=undo, **traits)


class Session:
    def __init__(self, server: McpServer, client: Any, tools: dict[str, Any]) -> None:
        self.server, self.client, self.tools = server, client, tools

    def parameters(self, name: str) -> Schema:
        if name not in self.tools:
            known = shorten(", ".join(self.tools), 500) or "none"
            raise McpError(f"The MCP server {self.server.name!r} has no tool {name!r}. It has: {known}.")
        return {"type": "object", "properties": {}} | self.tools[name].input_schema

    async def call(self, name: str, arguments: dict[str, Any], key: str | None = None) -> Any:
        if key and KEY in self.parameters(name)["properties"]:
            arguments = arguments | {KEY: key}
        try:
            result = await self.client.call_tool_mcp(name, arguments, meta={KEY: key} if key else None)
        except Exception as error:
            raise McpError(f"The MCP server {self.server.name!r} failed: {_safe(self.server, error)}") from None
        text = "\n".join(getattr(part, "text", f"({part.type})") for part in result.content)
        if result.is_error:
            raise McpError(_safe(self.server, text))
        return text if result.structured_content is None else result.structured_content


def _safe(server: McpServer, error: Any) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    secrets = [server.url, *server.headers.values(), *server.env.values(), *(a for a in server.command if "${" in a)]
    return shorten(conf.redact(str(error) or type(error).__name__, secrets), 500)


def _transport(server: McpServer) -> Any:
    from fastmcp.client.transports import StdioTransport, StreamableHttpTransport

    if server.url:
        headers = {name: conf.expand(value) for name, value in server.headers.items()}
        return StreamableHttpTransport(conf.expand(server.url), headers)
    program, *arguments = map(conf.expand, server.command)
    environment = {name: conf.expand(value) for name, value in server.env.items()}
    # Celery replaces sys.stderr with something that a child process cannot inherit.
    return StdioTransport(program, arguments, environment, keep_alive=False, log_file=sys.__stderr__)


@asynccontextmanager
async def session(server: McpServer) -> AsyncIterator[Session]:
    extras.require_mcp()
    from fastmcp import Client  # Only a process that connects pays for the import.

    async with AsyncExitStack() as stack:
        try:
            client = Client(_transport(server), timeout=server.timeout, init_timeout=server.timeout)
            await stack.enter_async_context(client)
            tools = {tool.name: tool for tool in await client.list_tools()}
        except Exception as error:
            raise McpError(f"The MCP server {server.name!r} cannot be reached: {_safe(server, error)}") from None
        yield Session(server, client, tools)


@contextmanager
def connected(context: "RunContext") -> Iterator[None]:
    """Connect every server that the run's agents use, and complete their tools. Raises before any model is called."""
    stack, sessions = AsyncExitStack(), {}
    try:
        for member in context.blueprint.team():
            for tool in [tool for tool in member.tools.values() if tool.source == "mcp"]:
                server = context.settings.mcp_servers[tool.name.partition(".")[0]]
                try:
                    if server.name not in sessions:
                        extras.require_mcp()
                        import fastmcp.client  # noqa: F401  Here, so that the import does not hold up other runs' calls.

                        sessions[server.name] = context.wait_for(stack.enter_async_context(session(server)))
                    member.tools[tool.name] = _complete(tool, sessions[server.name])
                except InkoverError as error:
                    raise InvalidInput(f"The tool {tool.name!r} cannot be used. {error}") from None
        yield
    finally:
        if sessions:
            background.start(stack.aclose()).add_done_callback(lambda closing: closing.exception())


def _complete(tool: Tool, session: Session) -> Tool:
    name = tool.name.partition(".")[2]
    parameters = session.parameters(name)
    check_schema(parameters, "Its parameters")
    description = session.tools[name].description or ""
    if tool.writes:
        if tool.undo:
            session.parameters(session.server.undo[name])
        parameters["properties"] = {part: schema for part, schema in parameters["properties"].items() if part != KEY}
        parameters["required"] = [part for part in parameters.get("required", ()) if part != KEY]
        return actions.staging_tool(tool.name, description, parameters, source="mcp", undo=tool.undo)

    def read(call: Call) -> Result:
        return Result(call.context.wait_for(session.call(name, call.arguments)))

    return replace(tool, description=description, parameters=parameters, run=read)


def send(server: McpServer, name: str, arguments: dict[str, Any], key: str, *, only_named: bool = False) -> Any:
    """One call on a connection of its own. With `only_named`, arguments that the tool does not name are left out."""

    async def call() -> Any:
        async with session(server) as opened:
            named = opened.parameters(name)["properties"]
            return await opened.call(name, {n: v for n, v in arguments.items() if n in named or not only_named}, key)

    return background.start(call()).result()
