"""Adding, testing and deleting webhooks. These are for an organization's owners."""

import base64
import secrets
from collections.abc import Iterable

from django.db import transaction

from inkover_audit.log import Actor, EventType, attribution
from inkover_staging import access, encryption
from inkover_staging.errors import InvalidInput, LimitReached
from inkover_staging.fence import refuse_inside_run
from inkover_staging.models import Organization, Role, Webhook, WebhookMessage
from inkover_staging.webhooks import addresses

MAX_WEBHOOKS = 50

CREATED = EventType("webhook.created", "Added a webhook")
DELETED = EventType("webhook.deleted", "Deleted a webhook")


def create_webhook(
    url: str, *, actor: Actor, topics: Iterable[str] | None = None, organization: Organization | str | None = None
) -> Webhook:
    """Without `topics` it gets them all. Its `secret` signs what it is sent."""
    refuse_inside_run("add a webhook")
    organization = access.organization_for(actor, organization, Role.OWNER)
    addresses.check(url := url.strip())
    chosen = sorted(set(Webhook.Topic.values if topics is None else topics))
    if not chosen or set(chosen) - set(Webhook.Topic.values):
        raise InvalidInput(f"Choose topics among: {', '.join(Webhook.Topic.values)}.")
    if organization.webhooks.count() >= MAX_WEBHOOKS:
        raise LimitReached(f"An organization may have at most {MAX_WEBHOOKS} webhooks.")
    secret = encryption.encrypt(f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}")
    with transaction.atomic():
        webhook = organization.webhooks.create(url=url, topics=chosen, encrypted_secret=secret, **attribution(actor))
        CREATED.record(webhook, actor=actor, organization_id=organization.pk, topics=chosen)
    return webhook


def delete_webhook(webhook: Webhook, *, actor: Actor) -> None:
    """What it has not been sent yet is dropped."""
    refuse_inside_run("delete a webhook")
    access.require(actor, webhook.organization_id, Role.OWNER)
    with transaction.atomic():
        DELETED.record(webhook, actor=actor, organization_id=webhook.organization_id)
        webhook.delete()


def ping_webhook(webhook: Webhook, *, actor: Actor) -> WebhookMessage:
    refuse_inside_run("test a webhook")
    access.require(actor, webhook.organization_id, Role.OWNER)
    return webhook.messages.create(topic="ping", data={})
