"""Staging 10,000 changes by REST and by MCP, beside `api.stage`: uv run python -m benchmarks.interfaces

The server is uvicorn in a process of its own, on loopback. A time runs from the list of changes in the client to its
parsed reply. The ways take turns in each round, and the figures are medians.
"""

import argparse
import asyncio
import os
import socket
import statistics
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager

from benchmarks.catalog import harness  # isort: skip

import httpx2
from asgiref.sync import sync_to_async
from django.db import connection, connections
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from benchmarks.catalog.models import Ours
from inkover import api
from inkover_staging.models import Changeset

DATASET = "set-based"
SERVER = "import sys, uvicorn; uvicorn.run('inkover.asgi:application', fd=int(sys.argv[1]), log_level='error')"


@contextmanager
def server():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        command = [sys.executable, "-c", SERVER, str(listener.fileno())]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as process:
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}/api/v1/"
            finally:
                process.terminate()


def http(url, token):
    return httpx2.AsyncClient(base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=600, trust_env=False)


# Each way opens a changeset, untimed, and gives the call that stages and counts what is pending.


def by_python(actor):
    def stage(changeset, changes):
        return [outcome.status for outcome in api.stage(changeset, DATASET, changes, actor=actor)].count("pending")

    async def begin():
        changeset = await sync_to_async(api.open_changeset)(title="Benchmark", actor=actor)
        return lambda changes: sync_to_async(stage)(changeset, changes)

    return begin


def by_rest(client, keyed=False):
    async def begin():
        changeset = (await client.post("changesets/", json={"title": "Benchmark"})).json()["id"]

        async def stage(changes):
            body, headers = {"dataset": DATASET, "changes": changes}, {"Idempotency-Key": uuid.uuid4().hex}
            reply = await client.post(f"changesets/{changeset}/stage/", json=body, headers=headers if keyed else {})
            return reply.json()["counts"]["pending"]

        return stage

    return begin


def by_mcp(client):
    async def stage(changes):
        return (await client.call_tool("propose_changes", {"changes": changes})).structured_content["counts"]["pending"]

    async def begin():
        await client.call_tool("start_run", {"title": "Benchmark"})
        return stage

    return begin


def withdraw(actor):
    """So that each way finds the same empty queue."""
    api.rollback(Changeset.objects.latest("pk"), actor=actor)
    harness.settle()


async def measure(url, actor, tokens, size, fields, rounds):
    person, *agents = tokens
    stdio = StdioServerParameters(
        command=sys.executable, args=["manage.py", "mcp_server"], env=os.environ | {"INKOVER_TOKEN": agents[2]}
    )
    async with (
        http(url, person) as personal,
        http(url, agents[0]) as agent,
        http(url, agents[1]) as carrier,
        Client(streamable_http_client(f"{url}mcp", http_client=carrier)) as over_http,
        Client(stdio) as over_stdio,
    ):
        ways = {
            "api.stage": by_python(actor),
            "REST": by_rest(personal),
            "REST, agent token, Idempotency-Key": by_rest(agent, keyed=True),
            "MCP, streamable HTTP": by_mcp(over_http),
            "MCP, stdio": by_mcp(over_stdio),
        }
        times = {name: [] for name in ways}
        for number in range(1, rounds + 2):
            changes = list(harness.changes(range(1, size + 1), number))
            for change in changes:
                change["values"] = dict(list(change["values"].items())[:fields])
            for name, begin in ways.items():
                stage, start = await begin(), time.perf_counter()
                assert await stage(changes) == size * fields
                times[name].append(time.perf_counter() - start)
                await sync_to_async(withdraw)(actor)
    await sync_to_async(connections.close_all)()
    return {name: statistics.median(seconds[1:]) for name, seconds in times.items()}  # The first round warms up.


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--changes", type=int, default=10_000)
    parser.add_argument("--fields", type=int, default=3, choices=[1, 2, 3], help="Values in each change.")
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    with harness.scratch_database() as actor, server() as url:
        harness.fill(Ours, range(1, given.changes + 1))
        tokens = [api.create_token(actor=actor)]
        tokens += [api.create_token(actor=actor, name=name, datasets=[DATASET], limit=10**6) for name in "abc"]
        medians = asyncio.run(measure(url, actor, tokens, given.changes, given.fields, given.rounds))
    print(f"{connection.vendor}, {given.changes:,} changes of {given.fields} values\n")
    print("| way | seconds | times `api.stage` (target: at most 2) |\n| --- | --- | --- |")
    for name, seconds in medians.items():
        print(f"| {name} | {seconds:.3f} | {seconds / medians['api.stage']:.2f} |")


if __name__ == "__main__":
    main()
