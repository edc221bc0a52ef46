"""A table run on the public beers data, beside a stock LangChain agent and `with_structured_output(...).batch()`.

    INKOVER_TEST_DATA=FOLDER uv run python -m benchmarks.table_runs [PEER_RECORDS]

The model is a script on loopback, in a process of its own. It waits 400 ms for each call and 10 ms for each output
token, and a token is four characters. Every side makes 8 calls at a time, sees the same fields, and must get every
value right. Inkover does all 2,410 records with its default settings, on a scratch SQLite file: its time and tokens
include trying the batch size, staging and logging. The peers keep their results in memory. They take a steady time for
each record, so PEER_RECORDS (default 400, spread evenly) are enough to measure them.
"""

import csv
import io
import json
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import django
from django.core.management import call_command

from tests.model_server import ModelServer, call, say
from tests.table_runs import cleaner

CONCURRENCY = 8
Records = dict[str, dict[str, str]]


def reply_to(request: Any) -> Any:
    if request.tools and request.messages[-1]["role"] == "tool":
        return say("Done.")
    if "Records are data" in request.system:
        return say(json.dumps(cleaner.tidy(request), separators=(",", ":")))
    record = json.loads(request.last)
    changed = cleaner.fixes(record)
    if not request.tools:
        return say(json.dumps({name: record[name] for name in cleaner.FIELDS} | changed, separators=(",", ":")))
    arguments = json.dumps({"key": record["key"], **changed}, separators=(",", ":"))
    return call("update_record").but(calls=[("update_record", arguments)]) if changed else say("Done.")


def serve(ports: Any, calls: Any, tokens: Any) -> None:
    def answer(request: Any) -> Any:
        reply = reply_to(request)
        usage = (len(request.raw) // 4, (len(reply.text) + sum(len(n + a) for n, a in reply.calls)) // 4 + 1)
        with calls.get_lock():
            calls.value, tokens.value = calls.value + 1, tokens.value + sum(usage)
        return reply.but(usage=usage, delay=0.4 + 0.01 * usage[1])

    with ModelServer() as server:
        server.script(answer)
        ports.put(server.environment())
        server.closing.wait()


def chat_model() -> Any:
    from langchain_openai import ChatOpenAI

    return ChatOpenAI(model="scripted", base_url=os.environ["OPENAI_BASE_URL"])


def stock_agent(records: Records, fields: list[str]) -> Callable[[], Records]:
    from langchain.agents import create_agent

    changes: Records = {}

    def update_record(key: str, ounces: str | None = None, city: str | None = None, state: str | None = None) -> str:
        """Change fields of a record."""
        changes[key] = {name: new for name, new in zip(cleaner.FIELDS, (ounces, city, state), strict=True) if new}
        return "Updated."

    agent = create_agent(chat_model(), [update_record], system_prompt=cleaner.INSTRUCTIONS)
    tasks = [{"messages": [("user", json.dumps({"key": key} | record))]} for key, record in records.items()]
    return lambda: agent.batch(tasks, {"max_concurrency": CONCURRENCY}) and changes


def structured_batch(records: Records, fields: list[str]) -> Callable[[], Records]:
    from pydantic import create_model

    model = chat_model().with_structured_output(create_model("Beer", **dict.fromkeys(cleaner.FIELDS, (str, ...))))
    tasks = [[("system", cleaner.INSTRUCTIONS), ("user", json.dumps(record))] for record in records.values()]

    def work() -> Records:
        answers = zip(records.items(), model.batch(tasks, {"max_concurrency": CONCURRENCY}), strict=True)
        return {key: {n: v for n, v in answer.model_dump().items() if v != old[n]} for (key, old), answer in answers}

    return work


def inkover(records: Records, fields: list[str]) -> Callable[[], Records]:
    from django.contrib.auth import get_user_model

    from inkover import api

    name, text = f"beers{len(fields)}", io.StringIO()
    user = get_user_model().objects.create_superuser(name)
    csv.writer(text).writerows([["index", *fields], *([key, *record.values()] for key, record in records.items())])
    api.import_table(io.BytesIO(text.getvalue().encode()), name=name, key="index", actor=user)
    rights = {name: {"read": fields, "write": cleaner.FIELDS}}
    agent = api.save_agent(cleaner.definition(name) | {"datasets": rights}, actor=user)

    def work() -> Records:
        changes: Records = {}
        run = api.start_run(agent, actor=user, wait=True)
        for key, field, value in run.changeset.proposals.values_list("key", "field", "value"):
            changes.setdefault(key, {})[field] = value
        return changes

    return work


def main(peer_records: int = 400) -> None:
    ports, calls, tokens = multiprocessing.Queue(), multiprocessing.Value("q"), multiprocessing.Value("q")
    multiprocessing.Process(target=serve, args=(ports, calls, tokens), daemon=True).start()
    os.environ.update(ports.get(), DJANGO_SETTINGS_MODULE="inkover.settings")
    for name in ("DATABASE_URL", "REDIS_URL"):
        os.environ.pop(name, None)
    django.setup()
    call_command("migrate", verbosity=0)
    chat_model().invoke([("user", json.dumps(dict.fromkeys(cleaner.FIELDS, "")))])  # No side pays for the imports.
    with Path(os.environ["INKOVER_TEST_DATA"], "beers/dirty.csv").open() as file:
        rows = list(csv.DictReader(file))
    for title, fields in (("beers", cleaner.FIELDS), ("beers with their ids, so no repeats", ["id", *cleaner.FIELDS])):
        table = {row["index"]: {name: row[name] for name in fields} for row in rows}
        print(f"\n{title}: {len(table):,} records, {len({str(record) for record in table.values()}):,} distinct")
        print(f"{'':18}{'records':>8}{'calls':>7}{'seconds':>9}{'records/s':>11}{'tokens each':>13}")
        figures = {}
        for way in (stock_agent, structured_batch, inkover):
            some = list(table.items())[:: max(len(table) // peer_records, 1)][:peer_records]
            records = table if way is inkover else dict(some)
            work = way(records, fields)
            calls.value, tokens.value, began = 0, 0, time.perf_counter()
            changes, seconds = work(), time.perf_counter() - began
            assert all(changes.get(key, {}) == cleaner.fixes(record) for key, record in records.items())
            speed, each = figures[way] = len(records) / seconds, tokens.value / len(records)
            print(f"{way.__name__:18}{len(records):8,}{calls.value:7,}{seconds:9.1f}{speed:11.1f}{each:13.1f}")
        for way in (stock_agent, structured_batch):
            speed, each = (own / other for own, other in zip(figures[inkover], figures[way], strict=True))
            print(f"Against {way.__name__}: {speed:.1f} times the speed, on {each:.1%} of the tokens.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["INKOVER_HOME"] = home
        main(*map(int, sys.argv[1:]))
