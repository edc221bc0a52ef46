"""A person's drafts, and the buttons of a draft's card."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.urls import URLPattern

from inkover_agents import runs
from inkover_agents.admin.base import PagesAdmin
from inkover_agents.admin.panels import number_in
from inkover_agents.drafts import card, saving, trying, verbs
from inkover_agents.models import Draft
from inkover_staging.admin.base import organizations
from inkover_staging.errors import InkoverError, InvalidInput
from inkover_staging.models import Role


def card_answer(draft: Draft, error: str = "", **more: Any) -> JsonResponse:
    html = render_to_string(card.TEMPLATE, card.card_of(draft, error=error))
    return JsonResponse({"card": html, "revision": draft.revision, "error": error, **more})


@admin.register(Draft)
class DraftAdmin(PagesAdmin):
    list_display = ["__str__", "changed_at", "organization"]
    ordering = ["-changed_at"]
    when_empty = "You have no drafts."

    def get_queryset(self, request: HttpRequest) -> QuerySet[Draft]:
        editable = organizations(request, Role.EDITOR).values("pk")
        return super().get_queryset(request).filter(person=request.user.pk, organization__in=editable)

    def get_urls(self) -> list[URLPattern]:
        return [self.url("<int:pk>/card/", self.card_view, "inkover_agents_draft_card"), *super().get_urls()]

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        draft = self.find(request, object_id)
        return self.page(request, "draft/form", str(draft), draft=draft)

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
