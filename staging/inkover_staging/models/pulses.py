from django.db import models


class Pulse(models.Model):
    """When a part of the service last showed that it is alive, or a chore last had its turn."""

    name = models.CharField(max_length=100, primary_key=True)
    at = models.DateTimeField()
    fingerprint = models.CharField(max_length=16, blank=True, help_text="Of the secret key of the process.")
