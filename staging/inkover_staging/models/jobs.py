from django.db import models

from inkover_audit.models import Attributed
from inkover_staging.models.changesets import Changeset
from inkover_staging.models.ledger import Decision
from inkover_staging.models.organizations import Organization


class Job(Attributed):
    """Work that is too long for a request. It turns `done` in the transaction that does it."""

    class State(models.TextChoices):
        QUEUED = "queued"
        DONE = "done"
        FAILED = "failed"

    organization = models.ForeignKey(Organization, models.PROTECT, related_name="jobs")
    changeset = models.ForeignKey(Changeset, models.PROTECT, null=True, related_name="jobs")
    verb = models.CharField(max_length=10)
    proposals = models.JSONField(null=True, help_text="Their ids, unless it is for the whole changeset.")
    options = models.JSONField()
    total = models.PositiveIntegerField(help_text="Its proposals, the records of a release, or the bytes of a file.")
    state = models.CharField(max_length=6, choices=State, default=State.QUEUED)
    attempts = models.PositiveIntegerField(default=0)
    taken = models.BooleanField(default=False, help_text="By a worker, which may have died since.")
    sent_at = models.DateTimeField()
    decision = models.ForeignKey(Decision, models.PROTECT, null=True, related_name="+")
    result = models.JSONField(null=True, help_text="What came of a file.")
    error = models.TextField(blank=True)

    class Meta:
        indexes = [models.Index(fields=["sent_at"], condition=models.Q(state="queued"), name="inkover_job_queued")]

    def __str__(self) -> str:
        return f"Job {self.pk}"


class Chunk(models.Model):
    """Part of a file. The database is all that web processes and workers are sure to share."""

    data = models.BinaryField()

    class Meta:
        abstract = True


class JobChunk(Chunk):
    job = models.ForeignKey(Job, models.CASCADE, related_name="chunks")
