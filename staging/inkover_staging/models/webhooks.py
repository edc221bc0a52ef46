import uuid
from urllib.parse import urlsplit

from django.db import models
from django.utils import timezone

from inkover_audit.models import Attributed
from inkover_staging import encryption
from inkover_staging.models.organizations import Organization


class Webhook(Attributed):
    class Topic(models.TextChoices):
        RUN_FINISHED = "run.finished", "A run finished"
        REVIEW_NEEDED = "review.needed", "Proposals need review"
        DECIDED = "proposals.decided", "Proposals were decided"
        ROLLED_BACK = "changeset.rolled_back", "A changeset was rolled back"

    organization = models.ForeignKey(Organization, models.CASCADE, related_name="webhooks")
    url = models.TextField()
    topics = models.JSONField()
    encrypted_secret = encryption.EncryptedField()

    @property
    def secret(self) -> str:
        return encryption.decrypt(self.encrypted_secret, "Its signing secret", "add the webhook again")

    def __str__(self) -> str:
        """This goes into the log, and the rest of an address may be a credential."""
        return f"Webhook {self.pk} to {urlsplit(self.url).hostname}"


class WebhookMessage(models.Model):
    """It commits with the event that it tells of, and is sent afterwards, at least once."""

    class State(models.TextChoices):
        WAITING = "waiting"
        SENT = "sent"
        FAILED = "failed"

    # No constraint, or a webhook that is deleted during a decision would fail that decision at its commit.
    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="messages", db_index=False, db_constraint=False)
    uuid = models.UUIDField(default=uuid.uuid4)
    topic = models.CharField(max_length=30)
    changeset_number = models.BigIntegerField(null=True)
    data = models.JSONField(help_text="Ids and counts, never a record's values.")
    at = models.DateTimeField(default=timezone.now, db_index=True)
    state = models.CharField(max_length=7, choices=State, default=State.WAITING)
    attempts = models.PositiveIntegerField(default=0, help_text="Raised before each attempt to send it.")
    due_at = models.DateTimeField(default=timezone.now)
    error = models.TextField(blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["webhook", "changeset_number"], name="inkover_message_webhook"),
            models.Index(fields=["due_at"], condition=models.Q(state="waiting"), name="inkover_message_due"),
        ]
