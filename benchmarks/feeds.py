"""A feed, from its CSV file to proposals, beside `api.stage` of the same changes with their keys already known.

    uv run python -m benchmarks.feeds [ROWS] [ROUNDS]

Each row changes two values, and is matched on a text field with no index. With 0 rounds it measures only memory.
It uses a scratch SQLite file, or a scratch database at DATABASE_URL.
"""

import gc
import resource
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.catalog import harness  # isort: skip  It sets Django up.

from django.conf import settings
from django.db import connection

from benchmarks.catalog.models import Ours
from inkover import api

FIELDS = ["price", "stock"]


def write_file(path, keys):
    with path.open("w") as file:
        print("Article,Price,Stock", file=file)
        for key in keys:
            new = harness.values(key, 1)
            print(harness.values(key, 0)["name"].join('""'), new["price"], new["stock"], sep=",", file=file)


def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def define(path, rows, actor):
    settings.INKOVER_AGENTS = {"feeds": {"drop": {"folder": str(path.parent)}}}
    feed = {"name": "read", "feed": "set-based", "source": str(path), "match": ["name"], "columns": {"name": "Article"}}
    parts = {"datasets": {"set-based": {"write": FIELDS}}, "workflow": [feed], "limits": {"changes": 2 * rows}}
    return api.save_agent({"name": "prices", "instructions": "Read it.", **parts}, actor=actor)


def main(rows=100_000, rounds=4):
    keys, seconds = range(1, rows + 1), {"feed": [], "api.stage": []}
    with harness.scratch_database() as actor, tempfile.TemporaryDirectory() as folder:
        harness.fill(Ours, keys)
        write_file(path := Path(folder, "prices.csv"), keys)
        agent, before = define(path, rows, actor), peak()
        first = api.start_run(agent, actor=actor, wait=True)
        print(f"{rows:,} rows, {connection.vendor}: the feed raised peak memory by {peak() - before:.0f} MB")
        if not rounds:
            return
        api.rollback(first.changeset, actor=actor)
        given = [one | {"values": {name: one["values"][name] for name in FIELDS}} for one in harness.changes(keys, 1)]
        gc.freeze()
        ways = {
            "feed": lambda: api.start_run(agent, actor=actor, wait=True).changeset,
            "api.stage": lambda: harness.stage("set-based", given, actor),
        }
        for number in range(rounds):
            for name in sorted(ways, reverse=number % 2):
                taken, changeset = harness.timed(ways[name])
                changeset.refresh_from_db()
                assert changeset.size == 2 * rows
                seconds[name].append(taken)
                api.rollback(changeset, actor=actor)
                harness.settle()
    feed, plain = map(statistics.median, seconds.values())
    print(f"feed {feed:.2f} s, api.stage {plain:.2f} s: {feed / plain:.2f}x, median of {rounds} rounds")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
