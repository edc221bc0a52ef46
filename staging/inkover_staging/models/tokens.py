from django.conf import settings
from django.db import models
from django.utils import timezone

from inkover_staging.models.organizations import Organization


class Token(models.Model):
    """An API token. Only its hash is stored. One that names datasets is an agent token."""

    organization = models.ForeignKey(Organization, models.CASCADE, related_name="tokens")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="inkover_tokens")
    name = models.CharField(max_length=200, blank=True)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    datasets = models.JSONField(null=True, help_text="Its rights in each, as in an agent's definition.")
    documents = models.JSONField(default=list, help_text="The collections that an agent token may read.")
    limit = models.PositiveIntegerField(null=True, help_text="The most proposals that it may have waiting.")
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        verbose_name = "API token"

    def __str__(self) -> str:
        return self.name or f"Token {self.pk}"

    @property
    def for_agent(self) -> bool:
        return self.datasets is not None

    @property
    def state(self) -> str:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at and self.expires_at <= timezone.now() else "active"


class KeptReply(models.Model):
    """The reply to a request with an Idempotency-Key. It commits together with what the request did."""

    key = models.CharField(max_length=64, unique=True, help_text="A digest of the caller and their key.")
    request = models.CharField(max_length=64, help_text="A digest of the address and the body.")
    status = models.PositiveSmallIntegerField(default=0)
    body = models.BinaryField(help_text="Compressed JSON.")
    table = models.ForeignKey(
        "Table", models.CASCADE, null=True, related_name="+", help_text="Whose values its outcomes may quote."
    )
    at = models.DateTimeField(default=timezone.now, db_index=True)
