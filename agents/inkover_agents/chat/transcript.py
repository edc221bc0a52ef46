"""A conversation's turns for people, a page at a time. No query here grows with its length."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Count, QuerySet
from django.utils.html import format_html

from inkover_agents.chat import markdown
from inkover_agents.models import Conversation, Run, Step, StepKind
from inkover_agents.text import as_text
from inkover_agents.workflows.schema import has_tables
from inkover_staging.models import Proposal, Tally
from inkover_staging.words import counted

TURNS_A_PAGE = 10
SAMPLES = 3


@dataclass
class Turn:
    run: Run
    counts: dict[str, int] = field(default_factory=dict)  # Its proposals by status.
    samples: list[Proposal] = field(default_factory=list)
    todos: list[dict[str, Any]] = field(default_factory=list)
    tool_calls: int = 0

    @property
    def attached(self) -> list[str]:
        return attached(self.run)

    @property
    def answer(self) -> str:
        """As HTML. An answer that is data is shown as data."""
        output = self.run.output
        if isinstance(output, str):
            return markdown.render(output)
        if output is None:
            return ""
        data = format_html("<pre>{}</pre>", json.dumps(output, indent=2, ensure_ascii=False))
        if said := _gone_through(self.run):
            return format_html("<p>{}</p><details><summary>Counts</summary>{}</details>", said, data)
        return data

    @property
    def statuses(self) -> str:
        return ", ".join(f"{count:,} {status.replace('_', ' ')}" for status, count in self.counts.items())

    @property
    def unshown(self) -> int:
        return self.run.changeset.size - len(self.samples)


def _gone_through(run: Run) -> str:
    """In words, the counts that a workflow gives if it ends by going through records or documents."""
    counts = run.output if isinstance(run.output, dict) else {}
    unit = "record" if "records" in counts else "document"
    numbers: list[Any] = [counts.get(f"{unit}s"), counts.get("skipped", 0), counts.get("failed", 0)]
    if any(type(number) is not int for number in numbers):
        return ""
    if not has_tables(run.version.definition.get("workflow", [])[-1:]):
        return ""
    taken, skipped, failed = numbers
    said = [f"It went through {counted(taken, unit)}." if taken else f"It found no {unit} to go through."]
    said += [f"{failed:,} failed."] if failed else []
    said += [f"It skipped {skipped:,} that it had already dealt with."] if skipped else []
    return " ".join(said)


def attached(run: Run) -> list[str]:
    return [path.removeprefix("/") for path in run.options.get("attached", ())]


def reply(run: Run) -> str | None:
    """Its answer, or why it has none. Nothing while it is going."""
    if run.active:
        return None
    return run.reason if run.output is None else as_text(run.output)


def runs_of(conversation: Conversation) -> QuerySet[Run]:
    return conversation.runs.select_related("agent", "version", "changeset")


def page(conversation: Conversation, before: int | None = None) -> tuple[list[Turn], bool]:
    """The latest turns before the run with this id, oldest first, and whether there are earlier ones."""
    runs = list(
        runs_of(conversation).filter(**{"pk__lt": before} if before else {}).order_by("-pk")[: TURNS_A_PAGE + 1]
    )
    turns = [Turn(run) for run in reversed(runs[:TURNS_A_PAGE])]
    _add_proposals([turn for turn in turns if turn.run.changeset.size])
    _add_work({turn.run.pk: turn for turn in turns}, conversation.agent.name)
    return turns, len(runs) > TURNS_A_PAGE


def _add_proposals(turns: list[Turn]) -> None:
    counts: dict[int, Counter[str]] = defaultdict(Counter)
    tallies = Tally.objects.filter(changeset__in=[turn.run.changeset_id for turn in turns], count__gt=0)
    for changeset, status, count in tallies.order_by("status").values_list("changeset", "status", "count"):
        counts[changeset][status] += count
    for turn in turns:
        turn.counts = dict(counts[turn.run.changeset_id])
        turn.samples = list(turn.run.changeset.proposals.select_related("dataset").order_by("pk")[:SAMPLES])


def _add_work(turns: dict[int, Turn], agent_name: str) -> None:
    steps = Step.objects.filter(run__in=list(turns))
    calls = steps.filter(kind__in=[StepKind.TOOL_CALL, StepKind.SPECIALIST_STARTED])
    for run, count in calls.values_list("run").annotate(Count("pk")).order_by():
        turns[run].tool_calls = count
    lists = steps.filter(kind=StepKind.TOOL_RESULT, agent_name=agent_name, progress__isnull=False)
    for run, progress in lists.order_by("number").values_list("run", "progress"):
        turns[run].todos = (progress or {}).get("todos", [])
