from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import URLPattern

from inkover_agents import yaml_io
from inkover_agents.admin.base import PagesAdmin, number_in
from inkover_agents.cases import gate, verbs
from inkover_agents.models import Agent, Case, Run
from inkover_agents.text import as_text
from inkover_staging.admin.base import organizations
from inkover_staging.admin.pages import attempt, holds
from inkover_staging.errors import InkoverError
from inkover_staging.models import Role
from inkover_staging.words import counted, shorten

TEMPLATE = """\
# A list of cases. Each replaces the case of the same name.
- name: says so when it cannot help
  input: Book me a flight.
  expect: {declines: true}
# - name: moves the state out of the city
#   record: {city: Madison WI, state: ""}
#   expect: {values: {city: Madison, state: WI}}
"""


class CasesForm(forms.Form):
    cases = forms.CharField(strip=False, widget=forms.Textarea({"rows": 18, "spellcheck": "false"}))


@admin.register(Case)
class CaseAdmin(PagesAdmin):
    organization_path = "agent__organization"
    list_display = ["name", "agent", "expects", "added_by"]
    list_select_related = ["agent"]
    search_fields = ["name", "agent__name"]
    ordering = ["agent__name", "pk"]
    when_empty = "No test cases yet. Add some from an agent's page."

    def expects(self, case: Case) -> str:
        return shorten(as_text(case.body["expect"]), 100)

    def added_by(self, case: Case) -> str:
        return case.actor_name

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("of/<int:pk>/write/", self.write_view, "write"),
            self.route("of/<int:pk>/run/", self.run_view, "run", post=True),
            self.route("of/<int:pk>/override/", self.override_view, "override", post=True),
            self.route("from/<int:pk>/", self.from_review_view, "from_review", post=True),
            self.route("<int:pk>/remove/", self.remove_view, "remove", post=True),
            *super().get_urls(),
        ]

    def _visible(self, request: HttpRequest, model: Any, pk: int) -> Any:
        return get_object_or_404(model, pk=pk, organization__in=organizations(request))

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        case = self.find(request, object_id)
        return self._write(request, case.agent, case)

    def write_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        return self._write(request, self._visible(request, Agent, pk), None)

    def _write(self, request: HttpRequest, agent: Agent, case: Case | None) -> HttpResponse:
        can_edit = holds(request, agent.organization_id, Role.EDITOR)
        if not can_edit and (case is None or request.POST):
            raise PermissionDenied
        source = yaml_io.dump([{"name": case.name, **case.body}]) if case else TEMPLATE
        form = CasesForm(request.POST or None, initial={"cases": source})
        if form.is_valid():
            try:
                saved = verbs.save_cases(agent, yaml_io.load(form.cleaned_data["cases"], "This"), actor=request.user)
            except InkoverError as error:
                form.add_error("cases", str(error))
            else:
                return self._saved(request, agent, saved)
        title = case.name if case else f"Add test cases to {agent}"
        results = case.results.select_related("version").order_by("-pk")[:10] if case else ()
        shown = {"agent": agent, "case": case, "source": source, "results": results, "can_edit": can_edit}
        return self.page(request, "case/edit", title, form=form, **shown)

    def _saved(self, request: HttpRequest, agent: Agent, saved: list[Case] | None) -> HttpResponse:
        if saved is not None:
            messages.success(request, f"Saved {counted(len(saved), 'test case')}.")
        return self.page_of(agent)

    def from_review_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        run = self._visible(request, Run, pk)
        chosen = [int(given[:18]) for given in request.POST.getlist("proposal") if given.isdecimal()]
        return self._saved(request, run.agent, attempt(request, verbs.cases_from_review, run, proposals=chosen or None))

    def run_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        agent = self._visible(request, Agent, pk)
        versions = {name: number_in(request.POST, name) for name in ("version", "against")}
        report = attempt(request, gate.run_cases, agent, wait=False, **versions)
        return self.page_of(report.run if report else agent)

    def override_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        agent = self._visible(request, Agent, pk)
        if live := attempt(request, gate.make_live, agent, number_in(request.POST, "version")):
            messages.success(request, f"{live} is at version {live.version.number}.")
        return self.page_of(agent)

    def remove_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        case = self.find(request, pk)
        attempt(request, verbs.delete_case, case)
        return self.page_of(case.agent)
