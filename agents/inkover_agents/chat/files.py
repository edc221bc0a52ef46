"""Attachments. Each becomes a text file in its conversation's workspace; the upload itself is not kept."""

from collections.abc import Generator
from contextlib import closing
from itertools import count
from pathlib import PurePosixPath, PureWindowsPath
from typing import IO

from django.db import transaction

from inkover_agents import blueprints
from inkover_agents.chat.conversations import require_own
from inkover_agents.models import Agent, Conversation, WorkspaceFile
from inkover_agents.tools.abilities import ATTACHMENTS
from inkover_audit.log import Actor
from inkover_staging.documents import formats
from inkover_staging.errors import InkoverError, InvalidInput, LimitReached, NotFound
from inkover_staging.models import Role
from inkover_staging.tables.files import ZIP

MAX_BYTES = 20_000_000
MAX_NAME_LENGTH = 200
SCANNED = ": a scan, whose text could not be read"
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
        text = _read(content, name)
    except (formats.Unreadable, InkoverError) as error:
        raise InvalidInput(f"{name} cannot be read. {error}") from None
    if not text.strip():
        raise InvalidInput(f"{name} holds no text, or only pictures of text.")
    if len(text) > WorkspaceFile.MAX_CHARACTERS:
        raise LimitReached(
            f"{name} has over {WorkspaceFile.MAX_CHARACTERS:,} characters. Import a large table as a dataset instead."
        )
    return text


def _read(content: bytes, name: str) -> str:
    if content.startswith(b"%PDF-") or name.lower().endswith(".pdf"):
        pages = _within_limit(formats.pages_of("pdf", content))
        marked = (f"[Page {number}{SCANNED * page.scanned}]\n{page.text}" for number, page in enumerate(pages, 1))
        return "\n\n".join(marked) if any(page.text.strip() for page in pages) else ""
    if name.lower().endswith(".docx"):
        return "\n".join(page.text for page in _within_limit(formats.pages_of("docx", content)))
    if content.startswith(ZIP):
        raise InvalidInput("It is a workbook or an archive. A workbook is imported as a dataset, or saved as CSV.")
    return formats.decoded(content, html=formats.KINDS.get(PurePosixPath(name).suffix.lower()) == "html")


def _within_limit(pages: Generator[formats.Page, None, None]) -> list[formats.Page]:
    """Reading stops at the first page that is too much."""
    read, size = [], 0
    with closing(pages):
        for page in pages:
            read.append(page)
            if (size := size + len(page.text)) > WorkspaceFile.MAX_CHARACTERS:
                break
    return read


def _free_path(name: str, taken: set[str]) -> str:
    path = PurePosixPath("/", name if PurePosixPath(name).suffix.lower() in _TEXT_ENDINGS else f"{name}.txt")
    numbered = (str(path if number == 1 else path.with_stem(f"{path.stem} ({number})")) for number in count(1))
    return next(one for one in numbered if one not in taken)
