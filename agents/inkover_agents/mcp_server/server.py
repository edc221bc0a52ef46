"""The protocol and its two transports, from the official SDK. It is slow to import, so only a first call does."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from asgiref.sync import sync_to_async
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from inkover_agents.mcp_server.tools import FINISH, INSTRUCTIONS, START, TOOLS
from inkover_agents.text import as_text
from inkover_agents.tools.base import Result

Caller = Callable[[str, dict[str, Any]], Result]

VERSION = version("inkover")
LISTED = [
    types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.parameters,
        annotations=types.ToolAnnotations(
            read_only_hint=not tool.writes and tool not in (START, FINISH),
            destructive_hint=False,
            open_world_hint=False,
        ),
    )
    for tool in TOOLS.values()
]


def build(call: Caller) -> Server[Any]:
    async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=LISTED)

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        result = await sync_to_async(call)(params.name, params.arguments or {})
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=as_text(result.content))],
            structured_content=result.content if isinstance(result.content, dict) else None,
            is_error=result.failed,
        )

    return Server(
        "inkover", version=VERSION, instructions=INSTRUCTIONS, on_list_tools=list_tools, on_call_tool=call_tool
    )


async def serve_stdio(call: Caller) -> None:
    server = build(call)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


async def exchange(call: Caller, headers: dict[str, str], body: bytes) -> tuple[int, dict[str, str], bytes]:
    """Answer one HTTP request. No session is kept, so any process may take the next, under WSGI or ASGI."""
    sent: list[Any] = []

    async def receive() -> dict[str, Any]:
        return {"type": "http.request", "body": body}

    async def send(message: Any) -> None:
        sent.append(message)

    raw = [(name.lower().encode(), value.encode(errors="replace")) for name, value in headers.items()]
    scope = {"type": "http", "method": "POST", "path": "/", "query_string": b"", "headers": raw}
    manager = StreamableHTTPSessionManager(
        build(call), json_response=True, stateless=True, max_request_body_size=len(body) + 1
    )
    async with manager.run():
        await manager.handle_request(scope, receive, send)
    start, *parts = sent
    answered = {name.decode(): value.decode() for name, value in start["headers"]}
    return start["status"], answered, b"".join(part.get("body", b"") for part in parts)
