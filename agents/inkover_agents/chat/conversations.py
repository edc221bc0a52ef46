"""Conversations. Each is its person's own, so the log, which every member reads, gets no title or file of one."""

from django.db import transaction

from inkover_agents import runs
from inkover_agents.agents import find_agent
from inkover_agents.builder.conversations import builder_of, open_builder
from inkover_agents.models import ACTIVE, Agent, Conversation, Memory, Run, RunStatus
from inkover_agents.text import storable
from inkover_audit.log import Actor, EventType, attribution
from inkover_staging import access
from inkover_staging.errors import InvalidInput, NotFound
from inkover_staging.fence import refuse_inside_run
from inkover_staging.models import Organization, Role
from inkover_staging.words import shorten

DELETED = EventType("conversation.deleted", "Deleted a conversation")


def open_conversation(
    agent: Agent | str, *, actor: Actor, title: str = "", organization: Organization | str | None = None
) -> Conversation:
    agent = find_agent(agent, actor=actor, organization=organization, role=Role.EDITOR)
    if agent.outside:
        raise InvalidInput(f"{agent} runs outside Inkover, so there is no chat with it here.")
    if agent.built_in:
        return open_builder(actor=actor, organization=agent.organization)
    with transaction.atomic():
        conversation = agent.conversations.create(title=shorten(storable(title), 200), **attribution(actor))
        Memory.objects.create(conversation=conversation)
    return conversation


def require_own(conversation: Conversation, actor: Actor, role: Role = Role.VIEWER) -> None:
    if conversation.actor_id != getattr(actor, "pk", None):
        raise NotFound("There is no such conversation.")
    access.require(actor, conversation.agent.organization_id, role)


def take_turn(conversation: Conversation, text: str, *, actor: Actor, wait: bool = False) -> Run:
    """Send a message, with the files that were attached since the last one."""
    require_own(conversation, actor, Role.EDITOR)
    if not runs.check_input(text).strip() and not conversation.files.filter(unsent=True).exists():
        raise InvalidInput("Write a message, or attach a file.")
    agent = builder_of(conversation.agent.organization) if conversation.agent.built_in else conversation.agent
    return runs.start_run(agent, text, actor=actor, wait=wait, conversation=conversation)


def rename_conversation(conversation: Conversation, title: str, *, actor: Actor) -> Conversation:
    require_own(conversation, actor)
    if not (title := " ".join(storable(title).split())) or len(title) > 200:
        raise InvalidInput("A title has 1 to 200 characters.")
    conversation.title = title
    Conversation.objects.filter(pk=conversation.pk).update(title=title)
    return conversation


def delete_conversation(conversation: Conversation, *, actor: Actor) -> None:
    """Its transcript, memory and files go. Its runs stay on record, and can still be rolled back."""
    refuse_inside_run("delete a conversation")
    organization_id = conversation.agent.organization_id
    if conversation.actor_id != getattr(actor, "pk", None) and access.role_of(actor, organization_id) != Role.OWNER:
        raise NotFound("There is no such conversation.")
    access.require(actor, organization_id, Role.VIEWER)
    with transaction.atomic():
        Conversation.objects.filter(pk=conversation.pk).update(title="")  # Held first, so that no turn starts now.
        for run in conversation.runs.filter(status__in=ACTIVE):
            runs.finish(run, RunStatus.STOPPED, f"{actor.get_username()} deleted its conversation.", by=actor)
        conversation.title = ""  # The log outlives it.
        DELETED.record(conversation, actor=actor, organization_id=organization_id)
        conversation.delete()
