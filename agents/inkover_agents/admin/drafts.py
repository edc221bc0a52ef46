"""The visual builder's page, and the buttons of a draft's card."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import URLPattern

from inkover_agents import runs, schemas
from inkover_agents.admin.base import PagesAdmin, number_in
from inkover_agents.drafts import card, saving, trying, verbs
from inkover_agents.drafts.form import editing
from inkover_agents.models import Draft
from inkover_staging.admin.base import organizations
from inkover_staging.errors import InkoverError, InvalidInput
from inkover_staging.models import Role


def card_answer(draft: Draft, error: str = "", **more: Any) -> JsonResponse:
    html = render_to_string(card.TEMPLATE, card.card_of(draft, error=error))
    return JsonResponse({"card": html, "revision": draft.revision, "error": error, **more})


@admin.register(Draft)
class DraftAdmin(PagesAdmin):
    def get_queryset(self, request: HttpRequest) -> QuerySet[Draft]:
        editable = organizations(request, Role.EDITOR).values("pk")
        return super().get_queryset(request).filter(person=request.user.pk, organization__in=editable)

    def get_model_perms(self, request: HttpRequest) -> dict[str, bool]:
        """It is in no menu. The page that adds an agent lists the person's drafts."""
        return {}

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("<int:pk>/change/", self.form_view, "change"),
            self.route("<int:pk>/edit/", self.edit_view, "edit", post=True),
            self.route("<int:pk>/card/", self.card_view, "card"),
            self.route("<int:pk>/discard/", self.discard_view, "discard", post=True),
        ]

    def form_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        draft = self.find(request, pk)
        title, nodes = "Edit the agent" if draft.agent else "New agent", editing.form_of(draft)
        return self.page(request, "draft/form", title, draft=draft, agent=draft.agent, nodes=nodes)

    def edit_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        draft, given = self.find(request, pk), request.POST
        try:
            edits = schemas.parse(given.get("edits", "[]"))
            edited = editing.edit_draft(draft, edits, actor=request.user, revision=number_in(given, "revision"))
        except InkoverError as error:
            return JsonResponse({"error": str(error)})
        nodes = editing.form_of(edited.draft, edited.refused, insist=bool(given.get("insist")))
        form = render_to_string("admin/inkover_agents/draft/nodes.html", {"draft": edited.draft, "nodes": nodes})
        return card_answer(edited.draft, form=form, behind=edited.behind, refused=edited.refused, theirs=edited.theirs)

    def discard_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        draft = self.find(request, pk)
        verbs.discard_draft(draft, actor=request.user)
        return self.page_of(draft.agent) if draft.agent else redirect("admin:inkover_agents_agent_add")

    def card_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        draft, error = self.find(request, pk), ""
        try:
            if request.method == "POST":
                self._act(request, draft, request.POST.get("action"))
        except saving.HasProblems:
            error = "It has problems to mend first."
        except saving.Outdated:
            error = "Nothing was saved."
        except InkoverError as refusal:
            error = str(refusal)
        draft = self.find(request, pk)
        return card_answer(draft, error, agent=draft.agent and self.page_of(draft.agent)["Location"])

    def _act(self, request: HttpRequest, draft: Draft, action: str | None) -> None:
        actor, given, revision = request.user, request.POST, number_in(request.POST, "revision")
        if action == "save":
            saving.save_draft(draft, given.get("digest", ""), actor=actor)
        elif action == "try":
            trying.try_draft(draft, actor=actor, input=given.get("input", ""))
        elif action == "stop" and draft.trial:
            runs.stop_run(draft.trial, actor=actor)
        elif action == "leave_out":
            verbs.leave_out(draft, given.get("path", ""), actor=actor, revision=revision)
        elif action == "carry_over":
            verbs.carry_over(draft, actor=actor, revision=revision)
        else:
            raise InvalidInput("There is no such action.")
