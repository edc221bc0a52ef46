from django.db import models
from django.utils import timezone

from inkover_audit.models import Attributed
from inkover_staging.encryption import EncryptedField


class Connection(Attributed):
    """A model connection that a superuser added in the admin."""

    name = models.SlugField(unique=True)
    model = models.CharField(max_length=220, help_text="provider:name")
    base_url = models.CharField(max_length=500, blank=True)
    encrypted_key = EncryptedField(blank=True)
    options = models.JSONField(default=dict, help_text="Its other keys, as in the setting INKOVER_AGENTS.")

    class Meta:
        verbose_name = "model connection"

    def __str__(self) -> str:
        return self.name


class Preamble(models.Model):
    """The most tokens that a connection's server puts before a request, as far as its counts have shown."""

    name = models.TextField()
    model = models.TextField()
    tokens = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["name", "model"], name="inkover_one_preamble")]


class Probe(models.Model):
    """The latest test of a connection, stored or from the settings."""

    name = models.TextField(unique=True)
    at = models.DateTimeField(default=timezone.now)
    worked = models.BooleanField(null=True, help_text="Empty until a worker has made the call.")
    message = models.TextField(blank=True)

    def __str__(self) -> str:
        return self.name
