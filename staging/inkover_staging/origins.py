"""The schedule behind a changeset. The agents app knows it, and a rollback may not import that app."""

from django.dispatch import Signal

from inkover_audit.log import Actor
from inkover_staging.models import Changeset

schedule_wanted = Signal()
pause_wanted = Signal()


def schedule_of(changeset: Changeset) -> str | None:
    """In words, the schedule that started its run, unless that is paused."""
    return next((said for _, said in schedule_wanted.send(None, changeset=changeset) if said), None)


def pause_schedule(changeset: Changeset, actor: Actor) -> None:
    """The caller has checked the actor, and holds a transaction."""
    pause_wanted.send(None, changeset=changeset, actor=actor)
