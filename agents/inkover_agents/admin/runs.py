from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404
from django.template.loader import render_to_string
from django.urls import URLPattern
from django.utils.html import format_html

from inkover_agents import runs
from inkover_agents.admin import panels, timeline
from inkover_agents.admin.base import PagesAdmin, number_in
from inkover_agents.models import Run
from inkover_staging import changesets
from inkover_staging.admin.pages import attempt, holds, spelled
from inkover_staging.models import Role


@admin.register(Run)
class RunAdmin(PagesAdmin):
    list_display = ["run", "state", "proposals", "used", "started_by", "started"]
    list_filter = ["status"]
    list_select_related = ["agent", "changeset"]
    search_fields = ["agent__name"]
    ordering = ["-pk"]
    when_empty = "No run yet. Start one from an agent's page."

    @admin.display(ordering="pk")
    def run(self, run: Run) -> str:
        return str(run)

    @admin.display(description="status")
    def state(self, run: Run) -> str:
        return format_html('<span class="ink-tag {}">{}</span>', run.status, run.get_status_display())

    def proposals(self, run: Run) -> str:
        return f"{run.changeset.size:,}" + ", rolled back" * bool(run.changeset.rolled_back_at)

    def used(self, run: Run) -> str:
        return f"{run.tokens:,} tokens" if run.uses_model else "Outside" if run.agent.outside else "No model"

    def started_by(self, run: Run) -> str:
        return run.actor_name

    @admin.display(ordering="pk")
    def started(self, run: Run) -> str:
        return spelled(run.at)

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("<int:pk>/stop/", self.stop_view, "stop", post=True),
            self.route("<int:pk>/step/", self.step_view, "step"),
            *super().get_urls(),
        ]

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        run = self.find(request, object_id)
        return self.page(
            request,
            "run/detail",
            str(run),
            run=run,
            output=None if run.output is None else timeline.pretty(run.output),
            counts={status.replace("_", " "): n for status, n in changesets.counts(run.changeset).items()},
            **timeline.of(run, request.GET),
            **panels.of_run(request, run),
            can_decide=holds(request, run.organization_id, Role.REVIEWER),
        )

    def step_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        step = get_object_or_404(self.find(request, pk).steps, pk=number_in(request.GET, "id") or 0)
        html = render_to_string("admin/inkover_agents/run/step.html", {"parts": timeline.parts_of(step)})
        return JsonResponse({"html": html})

    def stop_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        run = self.find(request, pk)
        attempt(request, runs.stop_run, run)
        return self.page_of(run)
