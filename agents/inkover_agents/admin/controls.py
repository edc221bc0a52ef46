from decimal import Decimal
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, reverse
from django.utils.html import format_html
from django.utils.http import url_has_allowed_host_and_scheme

from inkover_agents import budgets, notes, switches
from inkover_agents.admin.base import PagesAdmin
from inkover_agents.models import Budget, Note, Spend, Switch
from inkover_agents.models.fields import MICRO
from inkover_staging.admin.base import organizations
from inkover_staging.admin.pages import attempt, spelled
from inkover_staging.models import Role


class BudgetForm(forms.Form):
    tokens = forms.IntegerField(label="Tokens a day", required=False, min_value=0)
    cost = forms.DecimalField(label="US dollars a day", required=False, min_value=0, decimal_places=6)


@admin.register(Budget)
class ControlsAdmin(PagesAdmin):
    """One page with the stop switches and the daily budget of each of the user's organizations."""

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("", self.changelist_view, "changelist"),
            self.route("switch/", self.switch_view, "switch", post=True),
            self.route("<int:pk>/switch/", self.switch_view, "switch", post=True),
            self.route("<int:pk>/set/", self.set_view, "set", post=True),
        ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not (mine := organizations(request).order_by("name")):
            raise Http404
        limits = {budget.organization_id: budget for budget in Budget.objects.filter(organization__in=mine)}
        spent = {s.organization_id: s for s in Spend.objects.filter(organization__in=mine, day=budgets.today())}
        stops = {switch.organization_id: switch for switch in Switch.objects.filter(agent=None)}
        reviews, owns = set(organizations(request, Role.REVIEWER)), set(organizations(request, Role.OWNER))
        rows = []
        for organization in mine:
            budget, spend = limits.get(organization.pk, Budget()), spent.get(organization.pk, Spend())
            cost = None if budget.micros is None else Decimal(budget.micros) / MICRO
            form = BudgetForm(initial={"tokens": budget.tokens, "cost": cost}, auto_id=f"{organization.pk}-%s")
            rights = {"can_stop": organization in reviews, "owns": organization in owns}
            used = {"tokens": spend.tokens, "cost": spend.micros / MICRO}
            rows.append(
                {"organization": organization, "form": form, "switch": stops.get(organization.pk)} | rights | used
            )
        return self.page(request, "controls", "Budgets and stop switches", rows=rows, everything=stops.get(None))

    def _back(self) -> HttpResponse:
        return redirect(f"{self.admin_site.name}:inkover_agents_budget_changelist")

    def switch_view(self, request: HttpRequest, pk: int | None = None) -> HttpResponse:
        scope = "everything" if pk is None else get_object_or_404(organizations(request), pk=pk)
        attempt(request, switches.allow_agents if "allow" in request.POST else switches.stop_agents, scope)
        if url_has_allowed_host_and_scheme(back := request.POST.get("next", ""), allowed_hosts=None):
            return HttpResponseRedirect(back)
        return self._back()

    def set_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        organization, form = get_object_or_404(organizations(request), pk=pk), BudgetForm(request.POST)
        if not form.is_valid():
            messages.error(request, " ".join(f"{field.label}: {field.errors[0]}" for field in form if field.errors))
        elif attempt(request, budgets.set_budget, organization=organization, **form.cleaned_data):
            messages.success(request, f"The daily budget of {organization} is saved.")
        return self._back()


@admin.register(Note)
class NoteAdmin(PagesAdmin):
    organization_path = "agent__organization"
    list_display = ["text", "agent", "from_run", "when"]
    list_display_links = None
    list_select_related = ["agent"]
    search_fields = ["text", "agent__name"]
    ordering = ["-pk"]
    actions = ["delete_notes"]  # type: ignore[assignment]
    when_empty = "No notes yet. An agent with the notes ability keeps them for its later runs."

    @admin.display(ordering="pk")
    def when(self, note: Note) -> str:
        return spelled(note.at)

    def from_run(self, note: Note) -> str:
        url = reverse("admin:inkover_agents_run_change", args=[note.run_id], current_app=self.admin_site.name)
        return format_html('<a href="{}">Run {}</a>', url, note.run_id)

    def has_forget_permission(self, request: HttpRequest) -> bool:
        return organizations(request, Role.REVIEWER).exists()

    @admin.action(description="Delete selected notes", permissions=["forget"])
    def delete_notes(self, request: HttpRequest, queryset: QuerySet[Note]) -> None:
        for note in queryset:
            attempt(request, notes.delete_note, note)
        messages.success(request, "The notes are deleted.")
