"""A real MCP server: on stdio, or on HTTP if it is given a port. It writes its calls to the file named by CALLS."""

import json
import os
import sys

from fastmcp import FastMCP
from fastmcp.exceptions import ToolError

server = FastMCP("desk")


def record(*call):
    with open(os.environ["CALLS"], "a") as file:
        print(json.dumps(call), file=file)


@server.tool
def lookup(name: str) -> dict:
    """Find a customer."""
    if name == "nobody":
        raise ToolError("There is no such customer.")
    return {"name": name, "plan": "gold"}


@server.tool
def fetch(url: str) -> str:
    return "A page."


@server.tool(annotations={"readOnlyHint": True})
def open_case(title: str, idempotency_key: str) -> dict:
    record("open", title, idempotency_key)
    return {"case": 41}


@server.tool
def close_case(case: int) -> None:
    record("close", case)


if __name__ == "__main__":
    over_http = {"transport": "http", "host": "127.0.0.1", "port": int(sys.argv[1])} if sys.argv[1:] else {}
    server.run(show_banner=False, **over_http)
