"""Starting, stopping and ending runs."""

import logging
from datetime import timedelta
from functools import partial
from typing import Any
from uuid import UUID

from celery import current_app
from django.db import IntegrityError, transaction
from django.db.models import Q
from django.utils import timezone

from inkover_agents import blueprints, budgets, conf
from inkover_agents.agents import find_agent
from inkover_agents.models import ACTIVE, Agent, AgentVersion, ChatMessage, Conversation, Draft, Run, RunStatus, Switch
from inkover_agents.tables import scope
from inkover_agents.text import as_text, storable
from inkover_audit.log import Actor, EventType, attribution
from inkover_staging import access, changesets
from inkover_staging.errors import Conflict, InvalidInput, NotFound
from inkover_staging.fence import refuse_inside_run
from inkover_staging.models import Changeset, Organization, Role
from inkover_staging.words import shorten

MAX_INPUT_LENGTH = 200_000
# A queued run that no worker has taken by then is sent again.
RESEND_AFTER = timedelta(seconds=20)

STARTED = EventType("run.started", "Started a run")
STOPPED = EventType("run.stopped", "Stopped a run")
FINISHED = EventType("run.finished", "A run ended")
# Webhooks and mail tell of the two above. Work on a draft is nobody's news.
DRAFTED = EventType("draft.run_ended", "A try or a turn of the Builder ended")

logger = logging.getLogger(__name__)


def start_run(
    agent: Agent | str,
    input: str = "",
    *,
    actor: Actor,
    wait: bool = False,
    organization: Organization | str | None = None,
    conversation: Conversation | None = None,
    sample: int | None = None,
    retry: int | None = None,
    afresh: bool = False,
) -> Run:
    """Queue a run for a worker. With `wait`, do it in this process instead, and return when it has ended.

    Its table stages take only a `sample` of so many records, or those that failed in the run with the id `retry`.
    With `afresh` they take unchanged records too.
    """
    refuse_inside_run("start a run")
    agent = find_agent(agent, actor=actor, organization=organization, role=Role.EDITOR)
    options = scope.options(agent, sample=sample, retry=retry, afresh=afresh)
    input = check_input(input) or (agent.runs.get(pk=retry).input if retry else "")
    return launch(agent, agent.version, input, options, actor=actor, wait=wait, conversation=conversation)


def check_input(input: Any) -> str:
    input = "" if input is None else input
    if not isinstance(input, str) or len(input) > MAX_INPUT_LENGTH or storable(input) != input:
        raise InvalidInput(f"input must be text of at most {MAX_INPUT_LENGTH:,} characters, with no NUL.")
    return input


def launch(
    agent: Agent,
    version: AgentVersion,
    input: str,
    options: dict[str, Any],
    *,
    actor: Actor,
    wait: bool,
    conversation: Conversation | None = None,
) -> Run:
    """Start any version. The caller has checked the actor."""
    refuse_inside_run("start a run")
    if conversation and (conversation.actor_id, conversation.agent_id) != (actor.pk, agent.pk):
        raise NotFound(f"You have no such conversation with {agent}.")
    if agent.built_in and not (conversation and Draft.objects.filter(pk=conversation.draft_id or 0).exists()):
        raise Conflict("The Builder works on a draft, and has none here. Start a new conversation on its page.")
    blueprint = blueprints.draw(version.definition, agent.organization)
    if reason := switched_off(agent.organization_id, [member.name for member in blueprint.team()]):
        raise Conflict(reason)
    if wait:  # Otherwise it is the worker's settings that count.
        budgets.check_models(blueprint, agent.organization, conf.current())
    with transaction.atomic():
        options = options | (_begin_turn(conversation, input) if conversation else {})
        run = _create(agent, blueprint, input, actor, conversation, version=version, options=options)
        if not wait:
            transaction.on_commit(partial(send, run.pk))
    if wait:
        from inkover_agents.runtime import runner  # Only a process that runs agents pays for the runtime.

        runner.execute_here(run)
    return run


def title_of(agent_name: str, input: str) -> str:
    """For a run's changeset."""
    return f"{agent_name}: {shorten(' '.join(input.split()), 80)}" if input.strip() else agent_name


def _create(
    agent: Agent,
    blueprint: blueprints.Blueprint,
    input: str,
    actor: Actor,
    conversation: Conversation | None,
    **more: Any,
) -> Run:
    changeset = changesets.open_changeset(
        title=title_of(agent.name, input),
        actor=actor,
        organization=agent.organization,
        limit=blueprint.definition.limits.changes,
        agent_name=agent.name,
    )
    try:
        run = Run.objects.create(
            organization=agent.organization,
            agent=agent,
            specialists={member.name: member.version_id for member in blueprint.team() if member.version_id},
            changeset=changeset,
            conversation=conversation,
            input=input,
            uses_model=blueprint.uses_model,
            due_at=timezone.now() + RESEND_AFTER,
            **more,
            **attribution(actor),
        )
    except IntegrityError:
        raise Conflict("The last turn of this conversation is still going. Wait for it, or stop it.") from None
    changeset.run_number = run.pk
    Changeset.objects.filter(pk=changeset.pk).update(run_number=run.pk)
    if conversation:
        conversation.transcript.create(run=run, role="user", text=input)
    STARTED.record(run, actor=actor, organization_id=run.organization_id, version=run.version.number)
    return run


def _begin_turn(conversation: Conversation, input: str) -> dict[str, Any]:
    """The turn's options: whether there are files, and those that came with this message."""
    row = Conversation.objects.filter(pk=conversation.pk)
    draft = Draft.objects.filter(pk=conversation.draft_id).first() if conversation.draft_id else None
    # This also holds it, against a file that is being attached.
    if not row.update(used_at=timezone.now(), seen=draft and draft.document):
        raise NotFound("This conversation has been deleted.")
    unsent = conversation.files.filter(unsent=True)
    attached = list(unsent.order_by("pk").values_list("path", flat=True))
    unsent.update(unsent=False)
    row.filter(title="").update(title=shorten(" ".join(input.split()) or ", ".join(p[1:] for p in attached), 60))
    return {"files": True, "attached": attached} if conversation.files.exists() else {}


def send(run_id: int) -> None:
    """Tell a worker. If the broker is down, the run stays queued and the sweeper sends it later."""
    try:
        current_app.send_task("inkover.run", [run_id], retry=False, ignore_result=True)
    except Exception as error:
        why = type(error).__name__
        logger.warning("Run %s stays queued: the broker did not take it (%s).", run_id, why, extra={"run": run_id})


def switched_off(organization_id: int, agent_names: list[str]) -> str | None:
    """Why these agents may not run now, if a stop switch is on."""
    wide = Q(agent=None) & (Q(organization=None) | Q(organization=organization_id))
    switch = Switch.objects.filter(wide | Q(organization=organization_id, agent__name__in=agent_names)).first()
    return f"{switch.actor_name} has stopped {switch}." if switch else None


def stop_run(run: Run, *, actor: Actor) -> Run:
    """End it now: it stages nothing more, and what it staged stays for review. Stopping it again does nothing."""
    access.require(actor, run.organization_id, Role.REVIEWER)
    finish(run, RunStatus.STOPPED, f"{actor.get_username()} stopped it.", by=actor)
    run.refresh_from_db()
    return run


def finish(
    run: Run, status: RunStatus, reason: str = "", output: Any = None, *, lease: UUID | None = None, by: Actor = None
) -> bool:
    """End a run and close its changeset, unless it has ended or `lease` is no longer the one that holds it."""
    reason = shorten(storable(reason), 2000)
    with transaction.atomic():
        changesets.close(run.changeset_id)  # First, since staging too takes the changeset before the run.
        mine = Run.objects.filter(pk=run.pk, status__in=ACTIVE, **({"lease": lease} if lease else {}))
        if not mine.update(status=status, reason=reason, output=output, saying="", finished_at=timezone.now()):
            transaction.set_rollback(True)
            return False
        if run.conversation_id and Conversation.objects.filter(pk=run.conversation_id).exists():
            said = as_text(output) if status == RunStatus.SUCCEEDED else reason
            ChatMessage.objects.create(conversation_id=run.conversation_id, run=run, role="agent", text=said)
        event = DRAFTED if run.agent.works_on_drafts else STOPPED if by else FINISHED
        event.record(run, actor=by or "Inkover", organization_id=run.organization_id, status=status, reason=reason)
    logger.info("Run %s has ended: %s.", run.pk, status, extra={"run": run.pk})
    return True
