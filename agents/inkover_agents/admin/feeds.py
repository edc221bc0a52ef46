"""What feeds add to the pages of an agent and of a run."""

from typing import Any

from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.urls import URLPattern

from inkover_agents import runs
from inkover_agents.admin.base import PagesAdmin
from inkover_agents.feeds import reports, sources, uploads
from inkover_agents.models import Agent, FeedFile, FeedRow, Run
from inkover_agents.workflows.schema import feeds_in
from inkover_staging.admin.base import organizations
from inkover_staging.admin.pages import attempt
from inkover_staging.tables.downloads import stream_csv

ROWS_A_PAGE = 25


def of_agent(agent: Agent) -> list[dict[str, Any]]:
    feeds = feeds_in(agent.version.definition.get("workflow"))
    kept = {file.name: file for file in agent.organization.feed_files.all()} if feeds else {}
    return [
        stage | {"uploaded": sources.is_upload(stage["source"]), "file": kept.get(stage["source"])} for stage in feeds
    ]


def _problem(request: HttpRequest) -> str | None:
    return problem if (problem := request.GET.get("problem")) in FeedRow.Problem.values else None


def of_run(request: HttpRequest, run: Run) -> dict[str, Any]:
    if not (intakes := list(run.intakes.order_by("pk"))):
        return {}
    problem = _problem(request)
    return {
        "intakes": intakes,
        "problem": problem,
        "problems": {name: n for name in FeedRow.Problem.values if (n := sum(one.counts[name] for one in intakes))},
        "rows": Paginator(reports.rows(run, problem=problem).defer("cells"), ROWS_A_PAGE).get_page(
            request.GET.get("rows")
        ),
    }


@admin.register(FeedFile)
class FeedAdmin(PagesAdmin):
    """It has no page of its own."""

    def get_model_perms(self, request: HttpRequest) -> dict[str, bool]:
        return {}

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("of/<int:pk>/", self.upload_view, "upload", post=True),
            self.route("report/<int:pk>/", self.report_view, "report"),
        ]

    def upload_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        agent = get_object_or_404(Agent, pk=pk, organization__in=organizations(request))
        name, file = request.POST.get("name", ""), request.FILES.get("file")
        if "delete" in request.POST:
            attempt(request, uploads.delete_feed_file, get_object_or_404(agent.organization.feed_files, name=name))
        elif file is None:
            messages.error(request, "Choose a file first.")
        elif attempt(request, uploads.upload_feed_file, file, name=name, organization=agent.organization):
            if "run" in request.POST:
                return self.page_of(attempt(request, runs.start_run, agent) or agent)
            messages.success(request, "The next run reads this file.")
        return self.page_of(agent)

    def report_view(self, request: HttpRequest, pk: int) -> HttpResponseBase:
        run = get_object_or_404(Run, pk=pk, organization__in=organizations(request))
        return stream_csv(request, reports.as_csv(run, problem=_problem(request)), f"run-{run.pk}-feed-report.csv")
