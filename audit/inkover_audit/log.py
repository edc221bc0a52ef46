"""Writing to the event log."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Model

from inkover_audit.models import Event

# A user of the host's own user model, which may be any class.
Actor = Any

LABELS: dict[str, str] = {}


def attribution(actor: Actor | str) -> dict[str, Any]:
    """The fields of an `Attributed` row. A string names a part of Inkover itself, such as the scheduler."""
    if isinstance(actor, str):
        return {"actor_id": None, "actor_name": actor}
    return {"actor_id": actor.pk, "actor_name": actor.get_username()}


@dataclass(frozen=True)
class EventType:
    """A registered event name. Declare each one once, beside the verb that records it."""

    name: str
    label: str

    def __post_init__(self) -> None:
        LABELS[self.name] = self.label

    def record(self, subject: Model, /, *, actor: Actor | str, organization_id: int | None, **data: Any) -> Event:
        return Event.objects.create(
            name=self.name,
            organization_id=organization_id,
            subject_type=subject._meta.label_lower,
            subject_id=str(subject.pk),
            subject_name=str(subject),
            data=data,
            **attribution(actor),
        )
