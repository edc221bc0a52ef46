"""How far a table run has come, and what the rest will take."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from django.db import connection as database
from django.db.models import QuerySet, Sum

from inkover_agents import budgets
from inkover_agents.conf import Connection
from inkover_agents.models import Errand, Pass, Run
from inkover_agents.models.fields import MICRO


@dataclass(frozen=True)
class Estimate:
    records: int
    seconds: float
    tokens: int
    cost: float | None

    def __str__(self) -> str:
        money = "" if self.cost is None else f" (${self.cost:,.{2 if self.cost >= 0.1 else 4}f})"
        return f"about {_duration(self.seconds)} and {self.tokens:,} tokens{money}"


@dataclass(frozen=True)
class Progress:
    stage: str
    planned: bool
    records: int
    done: int
    failed: int
    skipped: int
    distinct: int
    batch: int | None
    left: Estimate | None  # Of this run, while it goes on.
    rest: Estimate | None  # Of the records that a sample left out.

    @property
    def finished(self) -> int:
        return self.done + self.failed

    def __str__(self) -> str:
        if not self.planned:
            return f"{self.stage}: looking through the table, {self.records + self.skipped:,} records so far."
        counts = [f"{self.finished:,} of {self.records:,} records"]
        counts += [f"{count:,} {name}" for name, count in (("failed", self.failed), ("skipped", self.skipped)) if count]
        left = f" Left: {self.left}." if self.left else ""
        rest = f" The other {self.rest.records:,} would take {self.rest}." if self.rest else ""
        return f"{self.stage}: {', '.join(counts)}.{left}{rest}"


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def start_measuring(row: Pass) -> None:
    counters = Pass.objects.values("answered", "run__logged").get(pk=row.pk)
    row.start = {"at": time.time(), **counters}
    row.save(update_fields=["start"])


def forecast(meter: Mapping[str, Any], questions: int, lanes: int, connection: Connection) -> dict[str, Any]:
    """What more questions would take, if they are like those in the meter."""
    times = questions / meter["questions"]
    micros = budgets.price(connection, meter["input"], meter["output"])
    return {
        "seconds": round(meter["seconds"] * times / lanes, 1),
        "tokens": round((meter["input"] + meter["output"]) * times),
        "cost": None if micros is None else round(micros * times / MICRO, 6),
    }


def of(run: Run) -> list[Progress]:
    return [_progress(row) for row in Pass.objects.filter(run=run.pk).select_related("run").order_by("pk")]


def failures(run: Run) -> QuerySet[Errand]:
    return Errand.objects.filter(within__run=run.pk).exclude(error=None).select_related("within").order_by("pk")


@contextmanager
def reported(runs: QuerySet[Run], write: Callable[[str], Any], every: float) -> Iterator[None]:
    """Say how the run that the block starts among these is getting on."""
    over = threading.Event()

    def report() -> None:
        with closing(database):
            while not over.wait(every):
                for stage in of(run)[-1:] if (run := runs.order_by("pk").first()) else ():
                    write(str(stage))

    thread = threading.Thread(target=report, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def _progress(row: Pass) -> Progress:
    rest = Estimate(*(row.rest[n] for n in ("records", "seconds", "tokens", "cost"))) if "cost" in row.rest else None
    counts = (row.records, row.done, row.failed, row.skipped, row.questions)
    return Progress(row.stage, row.planned, *counts, row.size, _left(row), rest)


def _left(row: Pass) -> Estimate | None:
    run, start = row.run, row.start
    if row.finished or not run.active or not row.size or not start or row.answered <= start["answered"]:
        return None
    times = (row.questions - row.answered) / (row.answered - start["answered"])
    # The run's counters hold the reservations of calls in flight too. Its steps hold what was really used.
    used = run.steps.filter(number__gt=start["run__logged"]).aggregate(n=Sum("tokens", default=0))["n"]
    cost = None if run.micros is None or not run.tokens else used * times * run.micros / run.tokens / MICRO
    return Estimate(row.records - row.done - row.failed, (time.time() - start["at"]) * times, round(used * times), cost)
