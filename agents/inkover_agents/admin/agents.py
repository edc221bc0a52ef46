from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern

from inkover_agents import blueprints, runs, switches, yaml_io
from inkover_agents.admin import panels, rights
from inkover_agents.admin.base import number_in
from inkover_agents.admin.building import BuildingPages
from inkover_agents.agents import newest_of, save_agent
from inkover_agents.cases import gate
from inkover_agents.drafts import verbs
from inkover_agents.models import Agent, Draft, Switch
from inkover_staging.admin.base import organizations
from inkover_staging.admin.pages import attempt, holds
from inkover_staging.errors import Conflict, InkoverError, InvalidInput
from inkover_staging.models import Role


class DefinitionForm(forms.Form):
    definition = forms.CharField(strip=False, widget=forms.Textarea({"rows": 26, "spellcheck": "false"}))
    based_on = forms.IntegerField(widget=forms.HiddenInput)


@admin.register(Agent)
class AgentAdmin(BuildingPages):
    list_display = ["name", "purpose", "live_version", "organization"]
    when_empty = "No agents yet. Add one from a template, by conversation or by form."
    list_select_related = ["live", "organization"]
    search_fields = ["name"]
    ordering = ["name"]

    def purpose(self, agent: Agent) -> str:
        return agent.version.definition.get("purpose", "")

    @admin.display(description="version")
    def live_version(self, agent: Agent) -> int:
        return agent.version.number

    def get_queryset(self, request: HttpRequest) -> QuerySet[Agent]:
        return super().get_queryset(request).exclude(name=Agent.STAND_IN)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return organizations(request, Role.EDITOR).exists()

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("<int:pk>/edit/", self.edit_view, "edit"),
            self.route("<int:pk>/start/", self.start_view, "start", post=True),
            self.route("<int:pk>/switch/", self.switch_view, "switch", post=True),
            *super().get_urls(),
        ]

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        agent = self.find(request, object_id)
        blueprint, problem = None, ""
        try:
            blueprint = blueprints.draw(agent.version.definition, agent.organization)
        except InkoverError as error:
            problem = str(error)
        shown = agent.versions.filter(number=number_in(request.GET, "version") or 0).first() or agent.version
        return self.page(
            request,
            "agent/detail",
            agent.name,
            agent=agent,
            blueprint=blueprint,
            problem=problem,
            unconnected=panels.missing_model(blueprint, agent) if blueprint else "",
            team=[rights.describe(member) for member in blueprint.team()] if blueprint else [],
            **panels.of_agent(agent),
            switched=Switch.objects.filter(agent=agent).exists(),
            can_stop=holds(request, agent.organization_id, Role.REVIEWER),
            shown=shown,
            source=yaml_io.dump(shown.definition),
            versions=agent.versions.defer("written", "redacted").order_by("-number")[:20],
            runs=agent.runs.order_by("-pk")[:10],
            stopped=runs.switched_off(agent.organization_id, [agent.name]),
            can_edit=holds(request, agent.organization_id, Role.EDITOR),
        )

    def edit_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        """As YAML."""
        agent = self.find(request, pk)
        if not holds(request, agent.organization_id, Role.EDITOR):
            raise PermissionDenied
        newest = newest_of(agent)
        initial = {"definition": yaml_io.dump(newest.definition), "based_on": newest.number}
        if (form := DefinitionForm(request.POST or None, initial=initial)).is_valid():
            try:
                return self.page_of(self._save(request, agent, **form.cleaned_data))
            except InkoverError as error:
                form.add_error("definition", str(error))
        return self.page(request, "agent/edit", f"Edit {agent}", form=form, agent=agent)

    def _save(self, request: HttpRequest, agent: Agent, definition: str, based_on: int) -> Agent | Draft:
        """If someone else has saved meanwhile, this becomes a draft, whose page shows both changes."""
        written, actor = yaml_io.load(definition, "The definition"), request.user
        if isinstance(written, dict) and written.get("name") != agent.name:
            raise InvalidInput(f"The name must stay {agent.name!r}. For another name, add an agent.")
        try:
            saved = save_agent(written, actor=actor, organization=agent.organization, based_on=based_on, wait=False)
        except Conflict as conflict:
            draft = verbs.open_draft(agent, actor=actor, definition=written, based_on=based_on)
            messages.warning(request, f"Nothing was saved. {conflict} Your changes are kept in this draft.")
            return draft
        if not gate.held(saved):  # Otherwise its page says where things stand.
            messages.success(request, f"{saved} is at version {saved.version.number}.")
        return saved

    def switch_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        agent = self.find(request, pk)
        attempt(request, switches.allow_agents if "allow" in request.POST else switches.stop_agents, agent)
        return self.page_of(agent)

    def start_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        agent = self.find(request, pk)
        scope = panels.scope_of(request.POST)
        return self.page_of(attempt(request, runs.start_run, agent, request.POST.get("input", ""), **scope) or agent)
