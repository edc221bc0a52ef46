"""What table runs, schedules and test cases add to the pages of an agent and of a run."""

from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, QueryDict

from inkover_agents import conf, statistics
from inkover_agents.admin import feeds
from inkover_agents.admin.base import number_in
from inkover_agents.blueprints import Blueprint
from inkover_agents.cases import gate, reports
from inkover_agents.extraction import reports as extraction
from inkover_agents.models import Agent, Run, RunStatus
from inkover_agents.schedules import verbs
from inkover_agents.tables import progress
from inkover_agents.workflows.schema import has_tables
from inkover_staging.admin.pages import holds
from inkover_staging.errors import InkoverError
from inkover_staging.models import Role, Status

FAILURES_A_PAGE = 50


def scope_of(form: QueryDict) -> dict[str, Any]:
    return {"sample": number_in(form, "sample"), "retry": number_in(form, "retry"), "afresh": "afresh" in form}


def missing_model(blueprint: Blueprint, agent: Agent) -> str:
    """Only a warning: a worker may have a connection that the web process lacks."""
    try:
        if blueprint.uses_model:
            conf.current().connection(blueprint.definition.model, agent.organization.slug)
    except InkoverError as error:
        return str(error)
    return ""


def of_agent(agent: Agent) -> dict[str, Any]:
    last_test = agent.runs.filter(options__has_key="test").order_by("pk").last()
    return {
        "has_tables": has_tables(agent.version.definition.get("workflow")),
        "feeds": feeds.of_agent(agent),
        "held": gate.held(agent),
        "schedules": [(one, verbs.timing_of(one), verbs.next_runs(one, 1)) for one in agent.schedules.order_by("pk")],
        "case_count": agent.cases.count(),
        "last_test": last_test and reports.report(last_test),
        "standings": statistics.acceptance(agent),
    }


def _left_some_out(run: Run) -> bool:
    """Whether it took a sample that was not all. Only table stages count what they leave."""
    if "sample" not in run.options or run.status != RunStatus.SUCCEEDED:
        return False
    uncounted = any("feed" in stage or "extract" in stage for stage in run.version.definition.get("workflow", ()))
    return uncounted or run.passes.filter(rest__has_key="records").exists()


def of_run(request: HttpRequest, run: Run) -> dict[str, Any]:
    decided = [Status.APPROVED, Status.CORRECTED, Status.REJECTED]
    return {
        "stages": progress.of(run),
        "left_some_out": _left_some_out(run),
        "feeds": feeds.of_run(request, run),
        "failures": Paginator(progress.failures(run), FAILURES_A_PAGE).get_page(request.GET.get("failures")),
        "documents": Paginator(extraction.steps_of(run), FAILURES_A_PAGE).get_page(request.GET.get("documents")),
        "report": reports.of(run),
        "reviewed": run.changeset.tallies.filter(status__in=decided, count__gt=0).exclude(field="").exists(),
        "can_edit": "try" not in run.options and holds(request, run.organization_id, Role.EDITOR),
    }
