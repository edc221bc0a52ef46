"""Conversations. `start_run(..., conversation=)` takes a turn in one."""

from django.db import transaction

from inkover_agents import runs
from inkover_agents.agents import find_agent
from inkover_agents.models import ACTIVE, Agent, Conversation, Memory, RunStatus
from inkover_agents.text import shorten, storable
from inkover_audit.log import Actor, EventType, attribution
from inkover_staging import access
from inkover_staging.errors import NotFound
from inkover_staging.fence import refuse_inside_run
from inkover_staging.models import Organization, Role

DELETED = EventType("conversation.deleted", "Deleted a conversation")


def open_conversation(
    agent: Agent | str, *, actor: Actor, title: str = "", organization: Organization | str | None = None
) -> Conversation:
    agent = find_agent(agent, actor=actor, organization=organization, role=Role.EDITOR)
    with transaction.atomic():
        conversation = agent.conversations.create(title=shorten(storable(title), 200), **attribution(actor))
        Memory.objects.create(conversation=conversation)
    return conversation


def delete_conversation(conversation: Conversation, *, actor: Actor) -> None:
    """Its transcript, memory and files go. Its runs stay on record, and can still be rolled back."""
    refuse_inside_run("delete a conversation")
    organization_id = conversation.agent.organization_id
    if conversation.actor_id != getattr(actor, "pk", None) and access.role_of(actor, organization_id) != Role.OWNER:
        raise NotFound("There is no such conversation.")
    access.require(actor, organization_id, Role.VIEWER)
    with transaction.atomic():
        for run in conversation.runs.filter(status__in=ACTIVE):
            runs.finish(run, RunStatus.STOPPED, f"{actor.get_username()} deleted its conversation.", by=actor)
        conversation.title = ""  # The log outlives it.
        DELETED.record(conversation, actor=actor, organization_id=organization_id)
        conversation.delete()
