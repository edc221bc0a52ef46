"""Opening and changing drafts. A draft changes no agent, so these work inside a run too, and are not logged."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

from django.db import transaction

from inkover_agents import yaml_io
from inkover_agents.agents import find_agent, find_version
from inkover_agents.drafts import changes, merging, paths
from inkover_agents.drafts.paths import MISSING, Document
from inkover_agents.drafts.problems import problems_of
from inkover_agents.models import Agent, AgentVersion, Draft, Schedule
from inkover_audit.log import Actor
from inkover_staging import access
from inkover_staging.errors import Conflict, InvalidInput, LimitReached, NotFound
from inkover_staging.fence import bookkeeping
from inkover_staging.models import Organization, Role

MAX_DRAFTS = 1000
MAX_PATHS = 500


def open_draft(
    agent: Agent | str | None = None,
    *,
    actor: Actor,
    organization: Organization | str | None = None,
    definition: Mapping[str, Any] | None = None,
    based_on: int | None = None,
) -> Draft:
    """A draft of a new agent, or of a change to this one. `definition` takes the place of what it would start with.

    `based_on` is the number of the version that the definition was made from, if that may no longer be the newest.
    """
    if agent is None:
        draft = Draft(organization=access.organization_for(actor, organization, Role.EDITOR), person=actor)
    else:
        draft = unsaved_draft(agent, actor=actor, organization=organization, based_on=based_on)
    if definition is not None:
        fill(draft, yaml_io.plain(definition), keep_schedule=True)
    if Draft.objects.filter(person=actor.pk).count() >= MAX_DRAFTS:
        raise LimitReached(f"You may keep {MAX_DRAFTS:,} drafts. Discard some first.")
    with bookkeeping():
        draft.save()
    return draft


def unsaved_draft(
    agent: Agent | str, *, actor: Actor, organization: Organization | str | None = None, based_on: int | None = None
) -> Draft:
    """What a draft of this agent starts as."""
    agent = find_agent(agent, actor=actor, organization=organization, role=Role.EDITOR)
    if agent.outside:
        raise InvalidInput(f"{agent} runs outside Inkover. Its rights are those of its agent token.")
    if agent.built_in:
        raise InvalidInput("The Builder ships with Inkover, and cannot be changed.")
    draft = Draft(organization=agent.organization, person=actor, agent=agent)
    rebase(draft, *changes.state_of(agent))
    if based_on is not None:
        draft.base = find_version(agent, based_on)
    fill(draft, deepcopy(draft.base_document))
    return draft


def resume_draft(agent: Agent, *, actor: Actor) -> Draft:
    """The person's latest draft of this agent, else a new one. One with no changes starts from the agent as it is."""
    access.require(actor, agent.organization_id, Role.EDITOR)
    if (draft := agent.drafts.filter(person=actor.pk).order_by("changed_at", "pk").last()) is None:
        return open_draft(agent, actor=actor)
    return draft if changes.changes_of(draft) else carry_over(draft, actor=actor)


def rebase(draft: Draft, version: AgentVersion, schedule: Schedule | None) -> None:
    draft.base, draft.base_schedule = version, changes.written(schedule)


def find_draft(draft: Draft | int, *, actor: Actor) -> Draft:
    """The draft as it is now. To anyone but its person, it does not exist."""
    pk = draft.pk if isinstance(draft, Draft) else draft
    mine = Draft.objects.filter(person=getattr(actor, "pk", None) or 0).select_related("organization", "agent", "base")
    if type(pk) is not int or (found := mine.filter(pk=pk).first()) is None:
        raise NotFound("There is no such draft.")
    access.require(actor, found.organization_id, Role.EDITOR)
    return found


@contextmanager
def held(draft: Draft | int, actor: Actor, revision: int | None = None) -> Iterator[Draft]:
    """The draft, locked. What the block changes in it is stored as its next revision."""
    pk = find_draft(draft, actor=actor).pk
    with bookkeeping(), transaction.atomic():
        Draft.objects.select_for_update().filter(pk=pk).first()
        draft = find_draft(pk, actor=actor)
        if revision not in (None, draft.revision):
            raise Conflict(f"This draft has changed since revision {revision}. Look at revision {draft.revision}.")
        before = draft.digest
        yield draft
        draft.revision += draft.digest != before
        draft.save()


def fill(draft: Draft, document: Any, *, keep_schedule: bool = False) -> None:
    if not isinstance(document, dict) or "" in document:
        raise InvalidInput("A definition is a mapping with at least a name and instructions.")
    draft.schedule = document.get("schedule", draft.schedule if keep_schedule else None)
    draft.definition = {name: part for name, part in document.items() if name != "schedule" and part is not None}


def patched(document: Document, patch: Mapping[str, Any]) -> Document:
    if not isinstance(patch, Mapping) or len(patch) > MAX_PATHS:
        raise InvalidInput(f"A patch maps at most {MAX_PATHS} paths to their new values, with null to remove one.")
    document = deepcopy(document)
    for text, value in yaml_io.plain(patch).items():
        if len(path := paths.parse(text)) > yaml_io.MAX_DEPTH:
            raise InvalidInput(f"A path has at most {yaml_io.MAX_DEPTH} parts.")
        paths.put(document, path, MISSING if value is None else value)
        if path in (("schedule", "cron"), ("schedule", "every")) and value:  # Either takes the other's place.
            paths.put(document, ("schedule", "every" if path[1] == "cron" else "cron"), MISSING)
    return yaml_io.plain(document)


def patch_draft(
    draft: Draft | int, patch: Mapping[str, Any], *, actor: Actor, revision: int | None = None, strict: bool = False
) -> Draft:
    """Set each path to its value, or with None remove it. Nothing else changes.

    With `strict`, a patch that brings a new problem, other than a part still to be filled in, is refused whole.
    """
    with held(draft, actor, revision) as draft:
        known = problems_of(draft) if strict else []
        fill(draft, patched(draft.document, patch))
        if strict and (new := [one for one in problems_of(draft) if one not in known and not one.unfilled]):
            raise InvalidInput(f"Nothing was changed. {' '.join(map(str, new[:10]))}")
    return draft


def leave_out(draft: Draft | int, path: str, *, actor: Actor, revision: int | None = None) -> Draft:
    """Take back the changes at this path and below it."""
    place = paths.parse(path)
    with held(draft, actor, revision) as draft:
        document = deepcopy(draft.document)
        if not (found := [change for change in changes.changes_of(draft) if change.place[: len(place)] == place]):
            raise InvalidInput(f"The draft changes nothing at {path}.")
        for change in found:
            merging.take(document, draft.base_document, change.place)
        fill(draft, document)
    return draft


def carry_over(draft: Draft | int, *, actor: Actor, revision: int | None = None) -> Draft:
    """Put the draft's changes on top of what others have saved. Where both changed one thing, the draft's stands.

    Nothing is saved: what it would replace of theirs now shows among its changes, and can be left out.
    """
    with held(draft, actor, revision) as draft:
        if clash := changes.clash_of(draft):
            rebase(draft, clash.version, clash.schedule)
            fill(draft, yaml_io.plain(clash.merged))
    return draft


def discard_draft(draft: Draft | int, *, actor: Actor) -> None:
    with bookkeeping():
        find_draft(draft, actor=actor).delete()
