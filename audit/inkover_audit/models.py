from django.conf import settings
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.utils import timezone

from inkover_audit.guards import append_only


class Attributed(models.Model):
    """Who did it, and when. The row outlives the user, so it keeps the name too."""

    actor = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.DO_NOTHING, null=True, db_constraint=False, related_name="+", editable=False
    )
    actor_name = models.TextField(editable=False)
    at = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        abstract = True


@append_only(erasable=["subject_name", "data"])
class Event(Attributed):
    organization_id = models.BigIntegerField(null=True, help_text="Empty for what concerns every organization.")
    name = models.CharField(max_length=60)
    subject_type = models.CharField(max_length=100)
    subject_id = models.CharField(max_length=100)
    subject_name = models.TextField(null=True)
    data = models.JSONField(null=True, encoder=DjangoJSONEncoder)

    class Meta:
        indexes = [
            models.Index(fields=["organization_id", "-id"], name="inkover_event_organization"),
            models.Index(fields=["subject_type", "subject_id"], name="inkover_event_subject"),
        ]

    def __str__(self) -> str:
        return f"{self.name}: {self.subject_name or 'Erased'}"
