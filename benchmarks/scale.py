"""Time per value and peak memory as a changeset grows, and one value's approval as the ledger grows.

    uv run --group benchmarks python -m benchmarks.scale            # SQLite; set DATABASE_URL for PostgreSQL

Each size is staged, approved and rolled back on records of its own, in one process whose peak memory is reported.
"""

import resource
from itertools import count
from statistics import median

from benchmarks.catalog import harness  # isort: skip

from django.db import connection

from benchmarks.catalog.harness import timed
from benchmarks.catalog.models import Ours
from inkover import api
from inkover_staging.models import LedgerEntry

BASE = 30_000
rounds = count(1)


def cycle(keys, actor):
    """Microseconds for each value."""
    staging, changeset = timed(harness.stage, "set-based", harness.changes(keys, next(rounds)), actor)
    approving, applied = timed(api.approve, changeset, actor=actor)
    rolling_back, restored = timed(api.rollback, changeset, actor=actor)
    assert len(applied.applied) == len(restored.restored) == 3 * len(keys)
    return [seconds / (3 * len(keys)) * 1e6 for seconds in (staging, approving, rolling_back)]


def one_value(actor):
    times = []
    for key in range(1, 42):
        changeset = harness.stage("set-based", [{"key": key, "values": {"stock": -next(rounds)}}], actor)
        times.append(timed(api.approve, changeset, actor=actor)[0])
    print(f"One value approved, with {LedgerEntry.objects.count():,} ledger entries: {median(times) * 1000:.1f} ms")


def main():
    sizes = [100_002, *([1_000_002] if connection.vendor == "postgresql" else [249_000])]
    with harness.scratch_database() as actor:
        harness.fill(Ours, range(1, max(sizes) // 3 + 1))
        harness.settle()
        one_value(actor)
        base = [
            median(column) for column in zip(*(cycle(range(1, BASE // 3 + 1), actor) for _ in range(3)), strict=True)
        ]
        print(f"{connection.display_name}: microseconds a value to stage, approve and roll back, and ratio to {BASE:,}")
        for size, figures in [(BASE, base), *((size, cycle(range(1, size // 3 + 1), actor)) for size in sizes)]:
            print(f"{size:>10,}", *(f"{now:7.1f} ({now / then:.2f})" for now, then in zip(figures, base, strict=True)))
        while LedgerEntry.objects.count() < 1_000_000:
            cycle(range(1, max(sizes) // 3 + 1), actor)
        harness.settle()
        one_value(actor)
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB")


if __name__ == "__main__":
    main()
