"""Set INKOVER_TEST_RECORDS=100000 for the full drill. `pytest -s` prints its figures."""

import os
import re
import time
from pathlib import Path

import pytest

from inkover_agents.models import Crew, Pass, Run
from tests.model_server import say
from tests.table_runs import cleaner
from tests.workers import wait_for

RECORDS = int(os.environ.get("INKOVER_TEST_RECORDS", 1200))
LIMITS = {"steps": RECORDS // 20, "tokens": RECORDS * 100, "changes": RECORDS * 2, "seconds": 1800}


def peak_megabytes(worker):
    status = Path(f"/proc/{worker.pid}/status")
    return int(re.search(r"VmHWM:\s+(\d+)", status.read_text())[1]) // 1024 if status.exists() else 0


@pytest.mark.parametrize("victim", ["leader", "helper"])
def test_a_run_on_two_workers_survives_one_being_killed(workers, model, beers, tidy, victim):
    beers(RECORDS)
    both_at_work, killed = [], []

    def reply(request):
        """Slow until the second worker has joined, and until it has been killed, so that neither comes too late."""
        hurry = killed or (both_at_work and request.number < RECORDS // 64)
        return say(cleaner.tidy(request), delay=0.05 if hurry else 1.5)

    model.script(reply)
    quick = {"INKOVER_AGENTS": {"lease_seconds": 3}} if RECORDS < 10_000 else None
    started = {"leader": workers.start(settings=quick)}
    began, run = time.monotonic(), tidy(batch=32, concurrency=4, limits=LIMITS, how={"wait": False})
    wait_for(Run.objects.filter(status="running").exists)
    started["helper"] = workers.start(settings=quick, wait=False)
    workers.beat()
    both_at_work.append(wait_for(lambda: Crew.objects.filter(calls__gt=0).count() == 2, 120))
    wait_for(lambda: Pass.objects.get().done >= RECORDS * 0.4 and Crew.objects.filter(calls__gt=0).count() == 2, 900)
    peaks = {name: peak_megabytes(worker) for name, worker in started.items()}
    started.pop(victim).kill()
    killed.append(Pass.objects.get().done)
    wait_for(lambda: not Run.objects.get().active, 900)
    peaks |= {name: peak_megabytes(worker) for name, worker in started.items()}

    run.refresh_from_db()
    served = sum(sum(getattr(request, "usage", ())) for request in model.requests)
    print(f"\n{victim} killed at {killed[0]:,} records; {time.monotonic() - began:.0f} s; peaks in MB: {peaks}")
    print(f"{len(model.requests):,} calls and {served:,} tokens served, {run.tokens:,} counted; limits {LIMITS}")
    assert (run.status, run.reason, run.output) == ("succeeded", "", {"records": RECORDS, "pending": RECORDS * 2})
    assert (
        run.changeset.proposals.count()
        == run.changeset.proposals.values("key", "field").distinct().count()
        == RECORDS * 2
    )
    assert killed[0] < RECORDS and run.crashes == (victim == "leader")
    assert len(model.requests) <= -(-RECORDS // 32) + 4  # Only calls that were in flight are made again.
    assert served <= run.tokens <= LIMITS["tokens"] and max(peaks.values()) < 400
