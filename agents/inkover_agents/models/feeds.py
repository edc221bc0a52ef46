"""Files that were uploaded for feeds, and what came of each reading of a feed."""

from django.db import models

from inkover_agents.models.fields import VerbatimJSONField
from inkover_agents.models.runs import Run
from inkover_audit.models import Attributed
from inkover_staging.models import Organization
from inkover_staging.models.fields import UNCHECKED
from inkover_staging.models.jobs import Chunk


class FeedFile(Attributed):
    organization = models.ForeignKey(Organization, models.CASCADE, related_name="feed_files", db_index=False)
    name = models.CharField(max_length=200)
    size = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organization", "name"], name="inkover_feed_file_name")]

    def __str__(self) -> str:
        return self.name


class FeedChunk(Chunk):
    file = models.ForeignKey(FeedFile, models.CASCADE, related_name="chunks")


class Intake(models.Model):
    """One feed stage's reading of its source, in one run."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="intakes", db_index=False)
    step = models.BigIntegerField(help_text="The step that its proposals name.")
    stage = models.CharField(max_length=100)
    header = VerbatimJSONField(default=list)
    notes = VerbatimJSONField(default=list)
    counts = VerbatimJSONField(default=dict)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "step"], name="inkover_intake_once")]


class FeedRow(models.Model):
    """A row of a feed that was left out, wholly or in part."""

    class Problem(models.TextChoices):
        UNMATCHED = "unmatched"
        AMBIGUOUS = "ambiguous"
        INVALID = "invalid"

    intake = models.ForeignKey(Intake, related_name="rows", **UNCHECKED)
    line = models.PositiveIntegerField()
    problem = models.CharField(max_length=9, choices=Problem)
    key = models.TextField(help_text="What it has in the columns that are matched on.")
    reason = models.TextField()
    cells = VerbatimJSONField(help_text="In the order of the header.")

    class Meta:
        indexes = [models.Index(fields=["intake", "id"], name="inkover_feed_row")]

    @property
    def values(self) -> dict[str, str]:
        return dict(zip(self.intake.header, self.cells, strict=True))
