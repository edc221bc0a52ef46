"""Long-term notes: an agent keeps them, gets back only those that bear on its task, and people can delete them."""

import math
import re
from collections import Counter

from django.db import transaction

from inkover_agents.models import Note, Run
from inkover_agents.text import storable
from inkover_audit.log import Actor, EventType
from inkover_staging import access
from inkover_staging.errors import InvalidInput
from inkover_staging.fence import refuse_inside_run
from inkover_staging.models import Role

MAX_NOTES = 1000
MAX_NOTE_LENGTH = 500
SNIPPETS = 5

DELETED = EventType("note.deleted", "Deleted an agent's note")


def _words(text: str) -> set[str]:
    """Cut to their first letters, so that "supplier" finds "suppliers"."""
    return {word[:6] for word in re.findall(r"\w{2,}", text.casefold())}


def keep(run: Run, text: str) -> None:
    notes, text = Note.objects.filter(agent=run.agent_id), storable(text).strip()
    if notes.filter(text=text).update(run=run):
        return
    if notes.count() >= MAX_NOTES:
        raise InvalidInput(f"An agent keeps at most {MAX_NOTES:,} notes. A person has to delete some first.")
    Note.objects.create(agent_id=run.agent_id, run=run, text=text)


def search(agent_id: int, query: str) -> list[str]:
    """The notes that share the rarest words with the query. What a rolled-back run noted does not count."""
    standing = Note.objects.filter(agent=agent_id, run__changeset__rolled_back_at=None).order_by("-pk")
    wanted = _words(query)
    shared = {text: wanted & _words(text) for text in standing.values_list("text", flat=True)}
    spread = Counter(word for words in shared.values() for word in words)
    scores = {text: sum(math.log1p(len(shared) / spread[word]) for word in words) for text, words in shared.items()}
    return sorted((text for text in scores if scores[text]), key=lambda text: -scores[text])[:SNIPPETS]


def delete_note(note: Note, *, actor: Actor) -> None:
    refuse_inside_run("delete a note")
    access.require(actor, note.agent.organization_id, Role.REVIEWER)
    with transaction.atomic():
        DELETED.record(note, actor=actor, organization_id=note.agent.organization_id)
        note.delete()
