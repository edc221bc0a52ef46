from django.conf import settings
from django.db import models
from simple_history.models import HistoricalRecords


class Organization(models.Model):
    DEFAULT = "default"

    slug = models.SlugField(unique=True)
    name = models.CharField(max_length=200)
    clock = models.BigIntegerField(default=0, editable=False, help_text="Counts stagings and decisions as they commit.")

    def __str__(self) -> str:
        return self.name


class Role(models.TextChoices):
    """Each role holds the rights of those before it."""

    VIEWER = "viewer"
    REVIEWER = "reviewer"
    EDITOR = "editor"
    OWNER = "owner"


class Membership(models.Model):
    organization = models.ForeignKey(Organization, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="inkover_memberships")
    role = models.CharField(max_length=20, choices=Role)
    history = HistoricalRecords()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organization", "user"], name="inkover_one_role_each")]

    def __str__(self) -> str:
        return f"{self.user} as {self.role} in {self.organization}"
