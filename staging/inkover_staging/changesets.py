"""Opening and closing changesets, and the clock that orders what happens to them."""

from django.db import connection, transaction
from django.db.models import Sum
from django.utils import timezone

from inkover_audit.log import Actor, EventType, attribution
from inkover_staging import access
from inkover_staging.errors import InvalidInput
from inkover_staging.models import Changeset, Organization, Role

OPENED = EventType("changeset.opened", "Opened a changeset")
CLOSED = EventType("changeset.closed", "Closed a changeset")


def open_changeset(
    *,
    title: str,
    actor: Actor,
    organization: Organization | str | None = None,
    limit: int | None = None,
    agent_name: str = "",
) -> Changeset:
    organization = access.organization_for(actor, organization, Role.EDITOR)
    if not isinstance(title, str) or not title.strip() or "\0" in title:
        raise InvalidInput("A changeset needs a title.")
    with transaction.atomic():
        changeset = Changeset.objects.create(
            organization=organization, title=title, limit=limit, agent_name=agent_name, **attribution(actor)
        )
        OPENED.record(changeset, actor=actor, organization_id=organization.pk)
    return changeset


def close_changeset(changeset: Changeset, *, actor: Actor) -> None:
    access.require(actor, changeset.organization_id, Role.EDITOR)
    with transaction.atomic():
        if close(changeset.pk):
            CLOSED.record(changeset, actor=actor, organization_id=changeset.organization_id)


def close(changeset_id: int) -> bool:
    """Take no more proposals. A run that finds its changeset closed stops."""
    return bool(Changeset.objects.filter(pk=changeset_id, closed_at=None).update(closed_at=timezone.now()))


def counts(changeset: Changeset) -> dict[str, int]:
    """How many of its proposals have each status."""
    return dict(changeset.tallies.filter(count__gt=0).values_list("status").annotate(Sum("count")).order_by("status"))


def tick(organization_id: int) -> int:
    """Advance the organization's clock, and hold it until this transaction ends.

    Every staging and decision starts here, so they take turns and their ticks are in commit order.
    """
    with connection.cursor() as cursor:
        cursor.execute(
            f"UPDATE {Organization._meta.db_table} SET clock = clock + 1 WHERE id = %s RETURNING clock",
            [organization_id],
        )
        return cursor.fetchall()[0][0]


def current_token(organization_id: int) -> int:
    """Read this before a listing, and list only `tick <= token`. A decision with it covers just that."""
    return Organization.objects.values_list("clock", flat=True).get(pk=organization_id)
