"""The Builder's page: the chat page, with the draft beside it."""

import json
from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from inkover_agents import conf
from inkover_agents.admin.base import number_in
from inkover_agents.admin.chat import ChatAdmin
from inkover_agents.builder import conversations, tools
from inkover_agents.drafts import verbs
from inkover_agents.models import Agent, AgentVersion, Builder, Conversation, Draft, RunStatus
from inkover_agents.tools.records import can_write
from inkover_staging.admin.base import organizations
from inkover_staging.admin.pages import chosen_organization, holds
from inkover_staging.datasets import datasets_in
from inkover_staging.models import Organization, Role

SUGGESTED = 3


@admin.register(Builder)
class BuilderAdmin(ChatAdmin):
    template = "chat/builder"
    built_in = True

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        """About a new agent, `?agent=` or `?draft=`. Nothing is stored until the first message."""
        if (number := number_in(request.GET, "draft")) is not None:
            draft = verbs.find_draft(number, actor=request.user)
            if going := self.get_queryset(request).filter(draft=draft).order_by("pk").last():
                return self.page_of(going)
            return self._blank(request, draft.organization, draft, {"draft": draft.pk})
        if (number := number_in(request.GET, "agent")) is not None:
            agents = Agent.objects.filter(Agent.EDITABLE, organization__in=organizations(request))
            agent = get_object_or_404(agents, pk=number)
            draft = verbs.unsaved_draft(agent, actor=request.user)
            return self._blank(request, agent.organization, draft, {"agent": agent.name})
        organization, choices = chosen_organization(request)
        datasets = datasets_in(organization)
        newest = sorted(filter(can_write, datasets.values()), key=lambda dataset: -dataset.row.pk)[:SUGGESTED]
        ideas = [f"Clean up a column of {dataset.name}" for dataset in newest]
        return self._blank(request, organization, None, {}, organizations=choices, choices=ideas)

    def _blank(
        self, request: HttpRequest, organization: Organization, draft: Draft | None, about: dict[str, Any], **more: Any
    ) -> HttpResponse:
        version = AgentVersion(written=conversations.definition_for(organization))
        builder = Agent(organization=organization, name=Agent.BUILDER, live=version)
        opening = json.dumps(about | {"organization": organization.slug})
        return self._show(request, builder, None, draft, opening=opening, **more)

    def change_view(self, request: HttpRequest, object_id: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        conversation = self.find(request, object_id)
        builder, last = conversation.agent, conversation.runs.order_by("pk").last()
        builder.version.written = conversations.definition_for(builder.organization)  # What its next turn runs.
        draft = conversation.draft if holds(request, builder.organization_id, Role.EDITOR) else None
        choices = tools.choices_of(last) if last and last.status == RunStatus.SUCCEEDED else []
        return self._show(request, builder, conversation, draft, choices=choices)

    def _show(
        self, request: HttpRequest, builder: Agent, conversation: Conversation | None, draft: Draft | None, **more: Any
    ) -> HttpResponse:
        organization = builder.organization
        connected = conf.has_model(organization=organization.slug)
        return self.show(
            request, builder, conversation, draft=draft, organization=organization, connected=connected, **more
        )
