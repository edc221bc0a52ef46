"""Sending messages after their commit, at least once, signed as the Standard Webhooks specification says."""

import base64
import hmac
import json
import time
from datetime import timedelta
from typing import Any

from celery import shared_task
from django.db import transaction
from django.db.models import F, QuerySet
from django.dispatch import receiver
from django.utils import timezone

from inkover_audit.log import EventType
from inkover_staging.errors import InvalidInput
from inkover_staging.models import Webhook, WebhookMessage
from inkover_staging.tasks import ticked
from inkover_staging.webhooks import addresses

TIMEOUT_SECONDS = 10
RETRY_SECONDS = (5, 60, 300, 1800, 2 * 3600, 5 * 3600, 10 * 3600, 24 * 3600)
# A worker that dies while sending leaves the message waiting, and due again after this long.
CLAIM = timedelta(minutes=2)
KEPT_FOR = timedelta(days=30)

GAVE_UP = EventType("webhook.failed", "Gave up on a webhook's message")

State = WebhookMessage.State


def due() -> QuerySet[WebhookMessage]:
    return WebhookMessage.objects.filter(state=State.WAITING, due_at__lte=timezone.now())


@receiver(ticked)
def sweep(**kwargs: Any) -> None:
    if due().exists():
        send_due.delay()  # Not here: a slow receiver would hold up the tick.
    if (old := WebhookMessage.objects.filter(at__lt=timezone.now() - KEPT_FOR)).exists():
        old.delete()


@shared_task(name="inkover.send_webhooks", ignore_result=True)
def send_due() -> None:
    import httpx  # Web processes import this module too.

    with httpx.Client(timeout=TIMEOUT_SECONDS, follow_redirects=False) as client:
        while message := due().order_by("pk").first():
            # Of two workers, one finds the row changed.
            if due().filter(pk=message.pk).update(attempts=F("attempts") + 1, due_at=timezone.now() + CLAIM):
                claimed = WebhookMessage.objects.select_related("webhook__organization").filter(pk=message.pk)
                for current in claimed:  # Its counts may have been brought up to date, or its webhook deleted.
                    _settle(current, _post(client, current))


def signature(webhook: Webhook, signed: bytes) -> str:
    key = base64.b64decode(webhook.secret.removeprefix("whsec_"))
    return f"v1,{base64.b64encode(hmac.digest(key, signed, 'sha256')).decode()}"


def _post(client: Any, message: WebhookMessage) -> str:
    """What went wrong, if anything. The receiver's reply is never read."""
    import httpx

    webhook, name, now = message.webhook, f"msg_{message.uuid.hex}", str(int(time.time()))
    data = {"organization": webhook.organization.slug, **message.data}
    body = json.dumps({"type": message.topic, "timestamp": message.at.isoformat(), "data": data})
    headers = {
        "content-type": "application/json",
        "user-agent": "Inkover",
        "webhook-id": name,
        "webhook-timestamp": now,
    }
    try:
        headers["webhook-signature"] = signature(webhook, f"{name}.{now}.{body}".encode())
        addresses.check(webhook.url)  # The operator may have changed their mind.
        client.cookies.clear()  # One organization's receiver may share its host with another's.
        with client.stream("POST", webhook.url, content=body, headers=headers) as response:
            return "" if response.is_success else f"It answered {response.status_code}."
    except InvalidInput as error:
        return str(error)
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:  # Its message may quote the address.
        return f"It could not be reached: {type(error).__name__}."


def _settle(message: WebhookMessage, error: str) -> None:
    now, row = timezone.now(), WebhookMessage.objects.filter(pk=message.pk)
    with transaction.atomic():
        if not error:
            row.update(state=State.SENT, due_at=now, error="")
        elif message.attempts > len(RETRY_SECONDS):
            row.update(state=State.FAILED, due_at=now, error=error)
            about = {"topic": message.topic, "attempts": message.attempts, "error": error}
            GAVE_UP.record(message.webhook, actor="Inkover", organization_id=message.webhook.organization_id, **about)
        else:
            row.update(due_at=now + timedelta(seconds=RETRY_SECONDS[message.attempts - 1]), error=error)
        if error.startswith("It could not"):  # A receiver that is down must not cost a timeout for each message.
            due().filter(webhook=message.webhook).update(due_at=now + timedelta(seconds=RETRY_SECONDS[1]))
