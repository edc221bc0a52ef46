from django.db import models

from inkover_audit.models import Attributed
from inkover_staging.models import Changeset, Decision, Organization


class ReceiptPage(models.Model):
    """Some items of a decision's receipt, all with one outcome."""

    decision = models.ForeignKey(Decision, models.PROTECT, related_name="receipt_pages")
    outcome = models.CharField(max_length=12)
    count = models.PositiveIntegerField()
    items = models.BinaryField(null=True, help_text="Compressed JSON. Empty where only the count is kept.")


class Job(Attributed):
    """A decision that is too large to make within a request. It turns `done` in the decision's own transaction."""

    class State(models.TextChoices):
        QUEUED = "queued"
        DONE = "done"
        FAILED = "failed"

    organization = models.ForeignKey(Organization, models.PROTECT, related_name="jobs")
    changeset = models.ForeignKey(Changeset, models.PROTECT, null=True, related_name="jobs")
    verb = models.CharField(max_length=10)
    proposals = models.JSONField(null=True, help_text="Their ids, unless it is for the whole changeset.")
    options = models.JSONField()
    total = models.PositiveIntegerField()
    state = models.CharField(max_length=6, choices=State, default=State.QUEUED)
    attempts = models.PositiveIntegerField(default=0)
    sent_at = models.DateTimeField()
    decision = models.ForeignKey(Decision, models.PROTECT, null=True, related_name="+")
    error = models.TextField(blank=True)

    class Meta:
        indexes = [models.Index(fields=["sent_at"], condition=models.Q(state="queued"), name="inkover_job_queued")]

    def __str__(self) -> str:
        return f"Job {self.pk}"
