"""Files that people upload for feeds. A stage names one as its `source`, and the next upload replaces it."""

from typing import IO

from django.db import transaction

from inkover_agents.feeds import sources
from inkover_agents.models import FeedFile
from inkover_audit.log import Actor, EventType, attribution
from inkover_staging import access, chunks
from inkover_staging.errors import Conflict, InvalidInput
from inkover_staging.fence import refuse_inside_run
from inkover_staging.models import Organization, Role
from inkover_staging.tables.files import Source, opened

MAX_BYTES = 200_000_000

UPLOADED = EventType("feed_file.uploaded", "Uploaded a feed's file")
DELETED = EventType("feed_file.deleted", "Deleted a feed's file")


def upload_feed_file(
    file: Source, *, name: str, actor: Actor, organization: Organization | str | None = None
) -> FeedFile:
    refuse_inside_run("upload a feed's file")
    organization = access.organization_for(actor, organization, Role.EDITOR)
    if not sources.is_upload(name):
        raise InvalidInput("A feed file's name is up to 200 letters, digits, spaces, dots, hyphens and brackets.")
    with opened(file) as stream, transaction.atomic():
        Organization.objects.select_for_update(no_key=True).get(pk=organization.pk)  # Two uploads take turns.
        organization.feed_files.filter(name=name).delete()
        kept = organization.feed_files.create(name=name, size=0, **attribution(actor))
        kept.size = chunks.keep(stream, kept.chunks, limit=MAX_BYTES)
        if not kept.size:
            raise InvalidInput("The file is empty.")
        kept.save(update_fields=["size"])
        UPLOADED.record(kept, actor=actor, organization_id=organization.pk, size=kept.size)
    return kept


def delete_feed_file(file: FeedFile, *, actor: Actor) -> None:
    refuse_inside_run("delete a feed's file")
    access.require(actor, file.organization_id, Role.EDITOR)
    with transaction.atomic():
        DELETED.record(file, actor=actor, organization_id=file.organization_id)
        file.delete()


def copy(organization: Organization, name: str, into: IO[bytes]) -> None:
    if (kept := organization.feed_files.filter(name=name).first()) is None:
        raise InvalidInput(f"No file has been uploaded as {name!r} yet. Upload it on the agent's page.")
    chunks.copy(kept.chunks, into)
    if into.tell() != kept.size:
        raise Conflict(f"{name!r} was replaced while it was read. Run again.")
