import uuid

from django.db import models
from django.utils import timezone

from inkover_staging.models.changesets import Proposal
from inkover_staging.models.ledger import Decision


class Delivery(models.Model):
    """An approved outside action, or its undo. It commits with its decision and is sent afterwards, at least once.

    The deliveries of one proposal are sent in the order of their ids.
    """

    class State(models.TextChoices):
        WAITING = "waiting"
        SENT = "sent"
        FAILED = "failed"
        CANCELLED = "cancelled"

    proposal = models.ForeignKey(Proposal, models.PROTECT, related_name="deliveries")
    decision = models.ForeignKey(Decision, models.PROTECT, related_name="deliveries")
    undoes = models.ForeignKey("self", models.PROTECT, null=True, related_name="+")
    idempotency_key = models.UUIDField(default=uuid.uuid4, unique=True)
    state = models.CharField(max_length=10, choices=State, default=State.WAITING)
    attempts = models.PositiveIntegerField(default=0, help_text="Raised before each attempt to send it.")
    due_at = models.DateTimeField(default=timezone.now)
    result = models.JSONField(null=True)
    error = models.TextField(blank=True)

    class Meta:
        verbose_name_plural = "deliveries"
        indexes = [models.Index(fields=["due_at"], condition=models.Q(state="waiting"), name="inkover_delivery_due")]
