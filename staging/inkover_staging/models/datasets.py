from django.db import models

from inkover_staging.models.organizations import Organization


class Table(models.Model):
    """A number for a model, so that the ledger can name it briefly and follow it through a rename."""

    label = models.CharField(max_length=255, unique=True)
    alterations = models.JSONField(default=list, help_text="How an imported file's columns were renamed and retyped.")

    def __str__(self) -> str:
        return self.label


class Dataset(models.Model):
    """One organization's handle on a registered model or an imported file."""

    organization = models.ForeignKey(Organization, models.PROTECT, related_name="datasets")
    name = models.CharField(max_length=100)
    table = models.ForeignKey(
        Table, models.PROTECT, related_name="+", help_text="Datasets over the same rows, such as a proxy's, share it."
    )
    schema = models.JSONField(null=True, editable=False, help_text="The columns of an imported file.")
    four_eyes = models.BooleanField(default=False, help_text="Whoever started a run may not decide its proposals.")
    business_key = models.JSONField(default=list, help_text="The fields that say when two records are the same.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organization", "name"], name="inkover_dataset_name")]

    def __str__(self) -> str:
        return self.name
