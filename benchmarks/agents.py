"""The tool loop beside LangChain's stock `create_agent`: the cost of a step, and a conversation of 200 turns.

    uv run --group benchmarks python -m benchmarks.agents [steps|turns]

Both sides call the same tool, and the same scripted model in another process, through the real OpenAI client. Both keep
their state in a scratch SQLite file, or in a scratch database on the server at DATABASE_URL. Stock has LangGraph's own
saver for that database, with `durability="sync"` as crash recovery needs, and its call-limit middleware.
"""

import multiprocessing
import os
import random
import statistics
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from urllib.parse import urlsplit

import django
import psycopg
from django.core.management import call_command
from django.db import connection

from tests.model_server import ModelServer, call

STEPS, ROUNDS, TURNS = 20, 15, 200
INSTRUCTIONS = "Look things up, and answer."
WORDS = [uuid.UUID(int=random.Random(n).getrandbits(128)).hex[:7] for n in range(5000)]


def prose(characters: int) -> str:
    return " ".join(random.choices(WORDS, k=characters // 8))


def look_up(topic: str) -> str:
    """Look a topic up."""
    return prose(1000)


def scripted(request: Any) -> Any:
    """A task "N …" takes N steps: tool calls, and then an answer."""
    if not request.tools:
        return prose(1500)  # A summary.
    asked = max(index for index, message in enumerate(request.messages) if message["role"] == "user")
    wanted, made = int(request.messages[asked]["content"].split()[0]), (len(request.messages) - asked) // 2
    request.body = request.body | {"messages": []}  # The server keeps every request.
    return call("look_up", topic=prose(24)) if made < wanted - 1 else prose(400)


def serve_model(pipe: Any) -> None:
    with ModelServer() as server:
        server.script(scripted)
        pipe.send(server.environment())
        pipe.recv()


@contextmanager
def scratch() -> Iterator[str]:
    """A folder, a database and a model, all gone afterwards."""
    with ExitStack() as stack:
        home = stack.enter_context(tempfile.TemporaryDirectory())
        ours, theirs = multiprocessing.Pipe()
        multiprocessing.Process(target=serve_model, args=[theirs], daemon=True).start()
        os.environ.update(ours.recv(), INKOVER_HOME=home, DJANGO_SETTINGS_MODULE="inkover.settings")
        if url := os.environ.get("DATABASE_URL"):
            server, name = stack.enter_context(psycopg.connect(url, autocommit=True)), f"benchmark_{os.getpid()}"
            server.execute(f"CREATE DATABASE {name}")
            stack.callback(server.execute, f"DROP DATABASE {name} WITH (FORCE)")
            os.environ["DATABASE_URL"] = urlsplit(url)._replace(path=f"/{name}").geturl()
        django.setup()
        call_command("migrate", verbosity=0)
        yield home


def stock(saver: Any) -> Callable[[str, Any], None]:
    from langchain.agents import create_agent
    from langchain.agents.middleware import ModelCallLimitMiddleware
    from langchain_openai import ChatOpenAI

    limit = ModelCallLimitMiddleware(run_limit=25)
    model = ChatOpenAI(model="scripted")
    agent = create_agent(model, [look_up], system_prompt=INSTRUCTIONS, middleware=[limit], checkpointer=saver)

    def turn(task: str, thread: Any = None) -> None:
        config = {"configurable": {"thread_id": thread or uuid.uuid4().hex}}
        state = agent.invoke({"messages": [{"role": "user", "content": task}]}, config, durability="sync")
        assert len(state["messages"][-1].content) == len(prose(400))

    return turn


def inkover() -> tuple[Callable[[str, Any], None], Callable[[], Any]]:
    from django.contrib.auth import get_user_model

    from inkover import api

    user = get_user_model().objects.create_superuser("benchmark")
    api.register_tool(look_up, kind="read")
    definition = {"name": "looker", "instructions": INSTRUCTIONS, "tools": ["look_up"]}
    agent = api.save_agent(definition, actor=user)

    def turn(task: str, conversation: Any = None) -> None:
        run = api.start_run(agent, task, actor=user, wait=True, conversation=conversation)
        assert len(run.output or "") == len(prose(400)), run.reason

    return turn, lambda: api.open_conversation(agent, actor=user)


def database_saver() -> Any:
    if connection.vendor == "postgresql":
        from langgraph.checkpoint.postgres import PostgresSaver

        return PostgresSaver.from_conn_string(os.environ["DATABASE_URL"])
    from langgraph.checkpoint.sqlite import SqliteSaver

    return SqliteSaver.from_conn_string(str(connection.settings_dict["NAME"]))


def database_bytes() -> int:
    """All tables and indexes, dead rows included."""
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("SELECT pg_database_size(current_database())")
        else:
            cursor.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
        return cursor.fetchone()[0]


def milliseconds(turn: Callable[..., None], *args: Any) -> float:
    started = time.perf_counter()
    turn(*args)
    return (time.perf_counter() - started) * 1000


def compare_steps(ways: dict[str, Callable[..., None]]) -> None:
    """Whole runs, set-up included, in interleaved rounds. The first round warms up."""
    rounds = [{name: milliseconds(way, f"{STEPS} steps") for name, way in ways.items()} for _ in range(ROUNDS + 1)][1:]
    medians = {name: statistics.median(times[name] for times in rounds) / STEPS for name in ways}
    print(f"A step (median of {ROUNDS} runs of {STEPS})")
    for name, each in medians.items():
        print(f"  {name:<24}{each:7.1f} ms    Inkover takes {medians['Inkover'] / each:.2f} times that")


def converse(turn: Callable[..., None], open_one: Callable[[], Any], name: str) -> int:
    """Each turn is a question, a tool call, its result and an answer."""
    task, conversation, before = lambda: f"2 {prose(200)}", open_one(), database_bytes()
    times = [milliseconds(turn, task(), conversation) for _ in range(TURNS)]
    size = database_bytes() - before
    early, late = [], []
    for _ in range(ROUNDS):  # Turn 10 of a new conversation, and then a further turn of the long one.
        short = open_one()
        early.append([milliseconds(turn, task(), short) for _ in range(10)][-1])
        late.append(milliseconds(turn, task(), conversation))
    ratios = [average(late) / average(early) for average in (statistics.median, statistics.mean)]
    print(
        f"  {name:<10}{size / 1e6:7.1f} MB    turn 10: {times[9]:.0f} ms, turn {TURNS}: {times[-1]:.0f} ms    "
        f"interleaved, late to early: {ratios[0]:.2f} (median), {ratios[1]:.2f} (mean, with summaries)"
    )
    return size


def main(parts: list[str]) -> None:
    from langgraph.checkpoint.memory import InMemorySaver

    with scratch(), database_saver() as saver:
        saver.setup()
        ours, open_conversation = inkover()
        print(connection.display_name)
        if "steps" in parts:
            compare_steps({"Inkover": ours, "stock": stock(saver), "stock, saved in memory": stock(InMemorySaver())})
        if "turns" in parts:
            print(f"A conversation of {TURNS} turns")
            size = converse(ours, open_conversation, "Inkover")
            print(
                f"  Inkover takes {size / converse(stock(saver), lambda: uuid.uuid4().hex, 'stock'):.3f} of the storage"
            )


if __name__ == "__main__":
    main(sys.argv[1:] or ["steps", "turns"])
