"""What the run page shows of a run's log. A step's data may be large, so it is read only when it is opened."""

import json
from typing import Any

from django.core.paginator import Paginator
from django.http import QueryDict

from inkover_agents.admin.base import number_in
from inkover_agents.definitions import Definition
from inkover_agents.models import Run, Step, StepKind
from inkover_agents.text import storable
from inkover_staging.words import shorten

STEPS_A_PAGE = 100
PARTS = {"system": "Instructions", "text": "Input", "given": "Input", "arguments": "Input", "reply": "Result"}


def pretty(value: Any) -> str:
    return storable(value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False))


def parts_of(step: Step) -> list[tuple[str, str]]:
    data = {"data": "Removed, by retention or an erasure."} if step.data is None else step.data
    named = data.items() if isinstance(data, dict) else [("data", data)]
    return [
        (PARTS.get(name, name.capitalize()), shorten(pretty(value), 20_000))
        for name, value in named
        if name != "id" and value not in (None, "", [], {})
    ]


def of(run: Run, asked: QueryDict) -> dict[str, Any]:
    """While a run is going, its newest steps come up first."""
    pages, opened = Paginator(range(1, run.logged + 1), STEPS_A_PAGE), None
    number: Any = asked.get("page") or (pages.num_pages if run.active else 1)
    if (wanted := number_in(asked, "step")) and (opened := run.steps.filter(pk=wanted).first()):
        number = (opened.number - 1) // STEPS_A_PAGE + 1  # A proposal links to its step by id.
    page, definition = pages.get_page(number), Definition.of(run.version.definition)
    steps = run.steps.filter(number__range=(page.start_index(), page.end_index())).defer("data").order_by("number")
    return {
        "page": page,
        "steps": steps,
        "opened": opened,
        "parts": parts_of(opened) if opened else [],
        "limits": definition.limits,
        "todos": _todos(run) if "todos" in definition.abilities else [],
        "plan": _plan(run, definition),
        "team": _team(run),
    }


def _todos(run: Run) -> list[tuple[str, str]]:
    results = run.steps.filter(kind=StepKind.TOOL_RESULT, agent_name=run.agent.name, progress__isnull=False)
    lists = (
        progress["todos"]
        for progress in results.order_by("-number").values_list("progress", flat=True)[:20]
        if progress and "todos" in progress
    )
    states = {"completed": "done", "in_progress": "going" if run.active else "cut short"}
    return [(storable(todo["content"]), states.get(todo["status"], "waiting")) for todo in next(lists, [])]


def _state(run: Run, started: bool, finished: bool) -> str:
    if finished or not started:
        return "done" if finished else "waiting"
    return "going" if run.active else "cut short"


def _plan(run: Run, definition: Definition) -> list[tuple[str, str]]:
    names = [stage["name"] for stage in definition.workflow or ()]
    keys = set(run.steps.filter(key__in=[*names, *(f"{name}#result" for name in names)]).values_list("key", flat=True))
    return [(name, _state(run, name in keys, f"{name}#result" in keys)) for name in names]


def _team(run: Run) -> list[tuple[str, str]]:
    kinds = [StepKind.SPECIALIST_STARTED, StepKind.SPECIALIST_FINISHED] if run.specialists else []
    steps = list(run.steps.filter(kind__in=kinds).order_by("number").values_list("kind", "label"))
    last = {label.rpartition(" ")[0]: kind for kind, label in steps}
    return [
        (name, _state(run, name in last, last.get(name) == StepKind.SPECIALIST_FINISHED)) for name in run.specialists
    ]
