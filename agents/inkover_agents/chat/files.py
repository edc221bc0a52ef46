"""Attachments. Each becomes a text file in its conversation's workspace; the upload itself is not kept."""

import json
from itertools import count
from pathlib import PurePosixPath, PureWindowsPath
from typing import IO

from django.db import transaction

from inkover_agents import blueprints
from inkover_agents.chat.conversations import require_own
from inkover_agents.models import Agent, Conversation, WorkspaceFile
from inkover_agents.tools.abilities import ATTACHMENTS
from inkover_audit.log import Actor
from inkover_staging.errors import InvalidInput, LimitReached, NotFound
from inkover_staging.models import Role

MAX_BYTES = 20_000_000
MAX_NAME_LENGTH = 200
# The file tools take some other endings, such as .pdf, for media. Those get .txt added.
_TEXT_ENDINGS = {".txt", ".md", ".csv", ".tsv", ".json", ".jsonl", ".yaml", ".yml", ".xml", ".html", ".log"}


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise LimitReached(f"An attachment may be at most {MAX_BYTES // 10**6} MB.")


def attach_file(conversation: Conversation, file: IO[bytes], *, actor: Actor, name: str = "") -> WorkspaceFile:
    """The next message tells the agent of it. It never replaces a file: a name that is taken gets a number."""
    require_own(conversation, actor, Role.EDITOR)
    _require_reader(Agent.objects.select_related("live", "organization").get(pk=conversation.agent_id))
    name = "".join(filter(str.isprintable, PureWindowsPath(name or str(getattr(file, "name", ""))).name)).strip()
    if not name.strip(".") or len(name) > MAX_NAME_LENGTH:
        raise InvalidInput(f"An attachment needs a name of at most {MAX_NAME_LENGTH} characters.")
    text = _text_of(file, name)
    with transaction.atomic():
        if not Conversation.objects.select_for_update().filter(pk=conversation.pk).exists():
            raise NotFound("This conversation has been deleted.")
        taken = set(conversation.files.values_list("path", flat=True))
        if len(taken) >= WorkspaceFile.MOST:
            raise LimitReached(f"{WorkspaceFile.FULL} Remove one first.")
        data = {"content": text, "encoding": "utf-8"}
        return conversation.files.create(path=_free_path(name, taken), data=data, size=len(text), unsent=True)


def remove_file(file: WorkspaceFile, *, actor: Actor) -> None:
    if file.conversation is None:
        raise NotFound("There is no such file.")
    require_own(file.conversation, actor)
    file.delete()


def can_read(agent: Agent) -> bool:
    """Only a tool loop has tools, and the Builder has only its own."""
    workflow = agent.version.definition.get("workflow")
    return not agent.built_in and (workflow is None or any("loop" in stage for stage in workflow))


def _require_reader(agent: Agent) -> None:
    if not can_read(agent):
        raise InvalidInput(f"{agent} has no way to read a file. Import a table as a dataset instead.")
    blueprint = blueprints.draw(agent.version.definition, agent.organization)
    blueprint.abilities |= {ATTACHMENTS}
    blueprints.refuse_leaks(blueprint)


def _text_of(file: IO[bytes], name: str) -> str:
    check_size(len(content := file.read(MAX_BYTES + 1)))
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise InvalidInput(f"{name} is not text in UTF-8 or UTF-16.")
    if not text.strip():
        raise InvalidInput(f"{name} holds no text.")
    if len(text) > WorkspaceFile.MAX_CHARACTERS:
        raise LimitReached(
            f"{name} has over {WorkspaceFile.MAX_CHARACTERS:,} characters. Import a large table as a dataset instead."
        )
    return text


def _free_path(name: str, taken: set[str]) -> str:
    path = PurePosixPath("/", name if PurePosixPath(name).suffix.lower() in _TEXT_ENDINGS else f"{name}.txt")
    numbered = (str(path if number == 1 else path.with_stem(f"{path.stem} ({number})")) for number in count(1))
    return next(one for one in numbered if one not in taken)
