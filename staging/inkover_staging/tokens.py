"""API tokens."""

import hashlib
import secrets

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from inkover_audit.log import Actor, EventType
from inkover_staging import access
from inkover_staging.models import Organization, Role, Token

CREATED = EventType("token.created", "Created an API token")


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def create_token(*, actor: Actor, organization: Organization | str | None = None, name: str = "") -> str:
    """A new token that acts as this user, in one organization. This is the only time that it can be read."""
    organization = access.organization_for(actor, organization, Role.VIEWER)
    secret = f"ink_{secrets.token_urlsafe(32)}"
    with transaction.atomic():
        token = Token.objects.create(organization=organization, user=actor, name=name, digest=_digest(secret))
        CREATED.record(token, actor=actor, organization_id=organization.pk)
    return secret


def find_token(secret: str) -> Token | None:
    current = Q(expires_at=None) | Q(expires_at__gt=timezone.now())
    return Token.objects.filter(current, digest=_digest(secret), revoked_at=None).select_related("user").first()
