"""The chat page. It only shows: its script sends, attaches, renames and deletes through the REST API."""

import json
from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import URLPattern, reverse

from inkover_agents import blueprints, runs
from inkover_agents.admin import panels
from inkover_agents.admin.base import PagesAdmin, number_in
from inkover_agents.chat import files, transcript
from inkover_agents.models import Agent, Conversation
from inkover_agents.text import storable
from inkover_staging.admin.base import organizations
from inkover_staging.admin.pages import holds
from inkover_staging.errors import InkoverError
from inkover_staging.models import Role

LISTED = 25


@admin.register(Conversation)
class ChatAdmin(PagesAdmin):
    organization_path = "agent__organization"
    template = "chat/page"
    built_in = False  # Whether it holds the conversations with the Builder, or all the others.

    def get_queryset(self, request: HttpRequest) -> QuerySet[Conversation]:
        mine, builders = super().get_queryset(request).filter(actor=request.user.pk), Q(agent__name=Agent.BUILDER)
        return mine.filter(builders if self.built_in else ~builders)

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("", self.changelist_view, "changelist"),
            self.route("<int:object_id>/", self.change_view, "change"),
        ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        """Choosing an agent, and then the page of a conversation that its first message or file will open."""
        if not organizations(request).exists():
            raise Http404
        agents = Agent.objects.filter(organization__in=organizations(request, Role.EDITOR))
        agents = agents.filter(Agent.EDITABLE).select_related("live", "organization")
        if (chosen := number_in(request.GET, "agent")) is not None:
            agent = get_object_or_404(agents, pk=chosen)
            opening = json.dumps({"agent": agent.name, "organization": agent.organization.slug})
            return self.show(request, agent, None, opening=opening)
        choices = list(agents.order_by("organization__name", "name"))
        several = len({agent.organization_id for agent in choices}) > 1
        context = {"agents": choices, "several": several, "can_send": organizations(request, Role.EDITOR).exists()}
        return self.page(request, self.template, "Chat", **context, **self.sidebar(request))

    def change_view(self, request: HttpRequest, object_id: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        conversation = self.find(request, object_id)
        return self.show(request, conversation.agent, conversation)

    def show(self, request: HttpRequest, agent: Agent, conversation: Conversation | None, **more: Any) -> HttpResponse:
        return self.page(
            request,
            self.template,
            (conversation and conversation.title) or ("Builder" if self.built_in else "New conversation"),
            agent=agent,
            conversation=conversation,
            **_contents(request, conversation) if conversation else {},
            trouble=_trouble(agent),
            can_send=holds(request, agent.organization_id, Role.EDITOR),
            can_decide=holds(request, agent.organization_id, Role.REVIEWER),
            can_attach=files.can_read(agent),
            limits={"bytes": files.MAX_BYTES, "megabytes": files.MAX_BYTES // 10**6},
            **self.sidebar(request),
            **more,
        )

    def sidebar(self, request: HttpRequest) -> dict[str, Any]:
        found = self.get_queryset(request).select_related("agent").order_by("-used_at", "-pk")
        if words := storable(request.GET.get("q", "")).strip():
            found = found.filter(title__icontains=words) | found.filter(agent__name__icontains=words)
        skipped = min(number_in(request.GET, "skip") or 0, 10**9)
        listed = list(found[skipped : skipped + LISTED + 1])
        return {
            "listed": listed[:LISTED],
            "older": skipped + LISTED if len(listed) > LISTED else None,
            "words": words,
            "own_agent": self.built_in,
            "home": reverse(
                f"admin:inkover_agents_{self.opts.model_name}_changelist", current_app=self.admin_site.name
            ),
        }


def _contents(request: HttpRequest, conversation: Conversation) -> dict[str, Any]:
    """Earlier turns and the list of files come only when they are asked for."""
    turns, earlier = transcript.page(conversation, number_in(request.GET, "before"))
    held = conversation.files.defer("data").order_by("pk")
    return {
        "turns": turns,
        "earlier": earlier,
        "file_count": held.count(),
        "unsent": held.filter(unsent=True),
        "files": held if "files" in request.GET else (),
    }


def _trouble(agent: Agent) -> str:
    """Why a message would get no answer."""
    try:
        blueprint = blueprints.draw(agent.version.definition, agent.organization)
    except InkoverError as error:
        return f"This agent cannot run. {error}"
    return runs.switched_off(agent.organization_id, [agent.name]) or panels.missing_model(blueprint, agent)
