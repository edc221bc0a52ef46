from django.db import models

from inkover_audit.models import Attributed
from inkover_staging.models import Changeset, Decision, Organization, Proposal
from inkover_staging.models import Job as Job


class ReceiptPage(models.Model):
    """Some items of a decision's receipt, all with one outcome."""

    decision = models.ForeignKey(Decision, models.PROTECT, related_name="receipt_pages")
    outcome = models.CharField(max_length=12)
    count = models.PositiveIntegerField()
    items = models.BinaryField(null=True, help_text="Compressed JSON. Empty where only the count is kept.")


class SpotCheck(Attributed):
    """A random sample of a changeset's pending proposals, drawn field by field."""

    changeset = models.ForeignKey(Changeset, models.PROTECT, related_name="spot_checks")
    token = models.BigIntegerField(help_text="What was staged after this could not be drawn, and is not covered.")
    strata = models.JSONField(help_text="For each field: its dataset, its population, and the ids in its sample.")
    recorded = models.JSONField(null=True, help_text="The findings that were last put in the log.")

    def __str__(self) -> str:
        return f"Spot check {self.pk} of {self.changeset}"


class Mailing(models.Model):
    """How far an organization's members have been told what happened."""

    organization = models.OneToOneField(Organization, models.CASCADE, related_name="+")
    told = models.BigIntegerField(default=0, help_text="The id of the last event that a digest covered.")
    due_at = models.DateTimeField(help_text="No digest goes out before this.")


# The admin lists models, so each page that belongs in its menu has one.


class Overview(Organization):
    class Meta:
        proxy, default_permissions, verbose_name_plural = True, (), "overview"


class Queue(Proposal):
    class Meta:
        proxy, default_permissions, verbose_name_plural = True, (), "queue"
