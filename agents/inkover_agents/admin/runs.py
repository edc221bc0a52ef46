import json
from typing import Any

from django.contrib import admin
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils.html import format_html

from inkover_agents import runs
from inkover_agents.admin import panels
from inkover_agents.admin.base import PagesAdmin, attempt, holds
from inkover_agents.definitions import Definition
from inkover_agents.models import Run
from inkover_agents.text import shorten, storable
from inkover_staging import changesets
from inkover_staging.models import Role

STEPS_A_PAGE = 100


def pretty(value: Any) -> str:
    return storable(value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False))


@admin.register(Run)
class RunAdmin(PagesAdmin):
    list_display = ["run", "state", "proposals", "used", "started_by", "started"]
    list_filter = ["status"]
    list_select_related = ["agent", "changeset"]
    search_fields = ["agent__name"]
    ordering = ["-pk"]

    class Media:
        css = {"all": ["inkover_agents/agents.css"]}

    @admin.display(ordering="pk")
    def run(self, run: Run) -> str:
        return str(run)

    @admin.display(description="status")
    def state(self, run: Run) -> str:
        return format_html('<span class="run-status {}">{}</span>', run.status, run.get_status_display())

    def proposals(self, run: Run) -> str:
        return f"{run.changeset.size:,}" + ", rolled back" * bool(run.changeset.rolled_back_at)

    def used(self, run: Run) -> str:
        return f"{run.tokens:,} tokens" if run.uses_model else "No model"

    def started_by(self, run: Run) -> str:
        return run.actor_name

    @admin.display(ordering="pk")
    def started(self, run: Run) -> Any:
        return run.at

    def get_urls(self) -> list[URLPattern]:
        return [self.route("<int:pk>/stop/", self.stop_view, "stop", post=True), *super().get_urls()]

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        run = self.find(request, object_id)
        number: Any = request.GET.get("page")
        if (wanted := request.GET.get("step", "")).isdecimal():  # A proposal links to its step by id.
            place = run.steps.filter(pk=wanted[:18]).values_list("number", flat=True).first() or 1
            number = (place - 1) // STEPS_A_PAGE + 1
        page = Paginator(range(1, run.logged + 1), STEPS_A_PAGE).get_page(number)
        steps = run.steps.filter(number__range=(page.start_index(), page.end_index())).order_by("number")
        return self.page(
            request,
            "run/detail",
            str(run),
            run=run,
            limits=Definition.of(run.version.definition).limits,
            output=None if run.output is None else pretty(run.output),
            counts={status.replace("_", " "): n for status, n in changesets.counts(run.changeset).items()},
            page=page,
            steps=[(step, "Erased." if step.data is None else shorten(pretty(step.data), 20_000)) for step in steps],
            opened=wanted,
            **panels.of_run(request, run),
            can_decide=holds(request, run.organization_id, Role.REVIEWER),
        )

    def stop_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        run = self.find(request, pk)
        attempt(request, runs.stop_run, run)
        return self.page_of(run)
