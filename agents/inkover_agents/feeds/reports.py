"""What came of a run's feeds: the rows that were left out, wholly or in part."""

from collections.abc import Collection, Iterator
from typing import Any

from django.db.models import QuerySet
from django.dispatch import receiver

from inkover_agents.models import FeedRow, Intake, Run
from inkover_agents.text import as_text
from inkover_staging import sql
from inkover_staging.signals import record_erased
from inkover_staging.tables import formulas

BATCH = 2000
MAX_CHARACTERS = 20_000


def rows(run: Run, *, stage: str | None = None, problem: str | None = None) -> QuerySet[FeedRow]:
    intakes = run.intakes.filter(stage=stage) if stage else run.intakes.all()
    found = FeedRow.objects.filter(intake__in=list(intakes.values_list("pk", flat=True)))
    return (found.filter(problem=problem) if problem else found).prefetch_related("intake").order_by("pk")


def each(listed: QuerySet[FeedRow]) -> Iterator[FeedRow]:
    last = 0
    while page := list(listed.filter(pk__gt=last)[:BATCH]):
        yield from page
        last = page[-1].pk


def as_json(row: FeedRow) -> dict[str, Any]:
    return {"line": row.line, "problem": row.problem, "reason": row.reason, "values": row.values}


def bounded(listed: QuerySet[FeedRow], most: int) -> list[dict[str, Any]]:
    """As many as suit a model: at least one, if there is one."""
    shown, room = [], MAX_CHARACTERS
    for row in listed[:most]:
        shown.append(as_json(row))
        if (room := room - len(as_text(shown[-1]))) <= 0:
            break
    return shown


def as_csv(run: Run, **filters: Any) -> Iterator[str]:
    """With the file's own columns, so that it can be mended and fed again. No cell can become a formula."""
    header = list(dict.fromkeys(name for intake in run.intakes.order_by("pk") for name in intake.header))
    yield "\ufeff" + formulas.csv_lines([["Feed", "Feed line", "Feed problem", "Feed reason", *header]])
    for page in sql.batched(each(rows(run, **filters)), BATCH):
        about = [([row.intake.stage, str(row.line), row.problem, row.reason], row.values) for row in page]
        yield formulas.csv_lines([[*first, *(values.get(name, "") for name in header)] for first, values in about])


def steps_of(run: Run, stage: str) -> list[int]:
    """Those that this feed stage's proposals name: one for each visit."""
    return list(run.intakes.filter(stage=stage).values_list("step", flat=True))


def forget(runs: QuerySet[Run]) -> None:
    """Drop what these runs' reports hold of their files. The counts stay."""
    intakes = Intake.objects.filter(run__in=runs)
    FeedRow.objects.filter(intake__in=intakes).delete()
    intakes.update(notes=[])


@receiver(record_erased)
def forget_record(*, changesets: Collection[int], **kwargs: Any) -> None:
    forget(Run.objects.filter(sql.Among("changeset_id", changesets)))
