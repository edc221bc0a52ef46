from datetime import datetime
from typing import Any
from zoneinfo import available_timezones

from django import forms
from django.conf import settings
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils.dateformat import format as format_date

from inkover_agents.admin.base import PagesAdmin
from inkover_agents.models import Agent, Schedule
from inkover_agents.schedules import firing, timing, verbs
from inkover_staging.admin.base import organizations
from inkover_staging.admin.pages import attempt, holds
from inkover_staging.errors import InkoverError
from inkover_staging.models import Role


def _spelled(moment: datetime) -> str:
    """In its own zone. A template would turn it into the site's."""
    return format_date(moment, "D j M Y, H:i T")


class ScheduleForm(forms.Form):
    agent = forms.ModelChoiceField(Agent.objects.none(), empty_label=None)
    cron = forms.CharField(required=False, help_text="Such as 30 2 * * * for half past two each night.")
    every = forms.CharField(label="Or every", required=False, help_text="Such as 15 minutes, 6 hours or 1 day.")
    timezone = forms.ChoiceField(label="Time zone", choices=lambda: [(z, z) for z in sorted(available_timezones())])
    input = forms.CharField(required=False, strip=False, widget=forms.Textarea({"rows": 2}))
    max_failures = forms.IntegerField(label="Pause after this many failures in a row", initial=3)
    max_backlog = forms.IntegerField(label="Pause when more proposals than this await review", initial=10_000)


@admin.register(Schedule)
class ScheduleAdmin(PagesAdmin):
    list_display = ["schedule", "when", "timezone", "next_run"]
    list_select_related = ["agent"]
    search_fields = ["agent__name"]
    ordering = ["agent__name", "pk"]
    when_empty = "No schedules yet. Add one to run an agent at set times."

    def schedule(self, schedule: Schedule) -> str:
        return str(schedule)

    def when(self, schedule: Schedule) -> str:
        return str(verbs.timing_of(schedule))

    @admin.display(ordering="next_at")
    def next_run(self, schedule: Schedule) -> str:
        return next(map(_spelled, verbs.next_runs(schedule, 1)), f"Paused. {schedule.paused}")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return organizations(request, Role.EDITOR).exists()

    def get_urls(self) -> list[URLPattern]:
        return [self.route("<int:pk>/act/", self.act_view, "act", post=True), *super().get_urls()]

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        return self._edit(request, None, {"agent": request.GET.get("agent"), "timezone": settings.TIME_ZONE})

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        schedule = self.find(request, object_id)
        initial = {name: getattr(schedule, name) for name in ScheduleForm.base_fields}
        return self._edit(request, schedule, initial | {"every": schedule.every and timing.spell(schedule.every)})

    def _edit(self, request: HttpRequest, schedule: Schedule | None, initial: dict[str, Any]) -> HttpResponse:
        form = ScheduleForm(request.POST or None, initial=initial)
        agents = Agent.objects.filter(Agent.EDITABLE, organization__in=organizations(request, Role.EDITOR)).order_by(
            "name"
        )
        choice: Any = form.fields["agent"]
        choice.queryset = agents.filter(pk=schedule.agent_id) if schedule else agents
        if form.is_valid():
            try:
                return self.page_of(verbs.save_schedule(**form.cleaned_data, actor=request.user, replacing=schedule))
            except InkoverError as error:
                form.add_error(None, str(error))
        if schedule is None:
            return self.page(request, "schedule/detail", "Add a schedule", form=form, can_edit=True)
        return self.page(
            request,
            "schedule/detail",
            str(schedule),
            form=form,
            schedule=schedule,
            when=str(verbs.timing_of(schedule)),
            coming=list(map(_spelled, verbs.next_runs(schedule))),
            backlog=firing.backlog(schedule),
            slots=schedule.slots.select_related("run").order_by("-due_at")[:20],
            can_edit=holds(request, schedule.organization_id, Role.EDITOR),
            can_pause=holds(request, schedule.organization_id, Role.REVIEWER),
        )

    def act_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        schedule = self.find(request, pk)
        if "delete" in request.POST:
            attempt(request, verbs.delete_schedule, schedule)
            return self.page_of(schedule.agent)
        attempt(request, verbs.resume_schedule if "resume" in request.POST else verbs.pause_schedule, schedule)
        return self.page_of(schedule)
