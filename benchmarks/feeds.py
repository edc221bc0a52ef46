"""A feed, from its CSV file to proposals, beside `api.stage` of the same changes with their keys already known.

    uv run python -m benchmarks.feeds [ROWS] [ROUNDS]

It matches on a text field that has no index. It uses a scratch SQLite file, or a scratch database at DATABASE_URL.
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


def stage(keys, actor):
    changes = harness.changes(keys, 1)
    given = (change | {"values": {name: change["values"][name] for name in FIELDS}} for change in changes)
    return harness.stage("set-based", given, actor)


def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main(rows=100_000, rounds=3):
    keys, seconds = range(1, rows + 1), {"feed": [], "api.stage": []}
    with harness.scratch_database() as actor, tempfile.TemporaryDirectory() as folder:
        harness.fill(Ours, keys)
        write_file(path := Path(folder, "prices.csv"), keys)
        settings.INKOVER_AGENTS = {"feeds": {"drop": {"folder": folder}}}
        feed = {"name": "read", "feed": "set-based", "source": str(path), "match": ["name"]}
        definition = {"name": "prices", "instructions": "Read.", "datasets": {"set-based": {"write": FIELDS}}}
        limits = {"changes": 2 * rows}
        agent = api.save_agent(
            definition | {"workflow": [feed | {"columns": {"name": "Article"}}], "limits": limits}, actor=actor
        )
        ways = {
            "feed": lambda: api.start_run(agent, actor=actor, wait=True).changeset,
            "api.stage": lambda: stage(keys, actor),
        }
        before, grown = peak(), None
        for _ in range(rounds):
            for name, way in ways.items():
                gc.collect()
                taken, changeset = harness.timed(way)
                grown = peak() - before if grown is None else grown
                changeset.refresh_from_db()
                assert changeset.size == 2 * rows
                seconds[name].append(taken)
                api.rollback(changeset, actor=actor)
    feed, plain = map(statistics.median, seconds.values())
    print(f"{rows:,} rows, {2 * rows:,} changed values, {connection.vendor}, median of {rounds} rounds")
    print(
        f"feed {feed:.2f} s, api.stage {plain:.2f} s: {feed / plain:.2f}x. The feed raised peak memory by {grown:.0f} MB."
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
