"""Turning log events into messages, in the event's own transaction. A message holds ids and counts, never a value."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.db.models.signals import post_save
from django.dispatch import receiver
from django.utils import timezone

from inkover_audit.models import Event
from inkover_staging import changesets
from inkover_staging.models import Changeset, Decision, Status, Webhook, WebhookMessage

Topic = Webhook.Topic
# A script may stage a thousand times. Its reviewers hear of it at most this often.
REVIEW_PAUSE = timedelta(minutes=1)

STAGED = "changeset.staged"
ENDINGS = ("run.finished", "run.stopped")
DECISIONS = {
    **dict.fromkeys(["proposals.approved", "proposals.corrected", "proposals.rejected"], Topic.DECIDED),
    **dict.fromkeys(["decision.undone", "changeset.redone"], Topic.DECIDED),
    "changeset.rolled_back": Topic.ROLLED_BACK,
}


@receiver(post_save, sender=Event)
def announce(*, instance: Event, created: bool, raw: bool, **kwargs: Any) -> None:
    if raw or not created or instance.name not in (STAGED, *ENDINGS, *DECISIONS):
        return
    webhooks = list(Webhook.objects.filter(organization=instance.organization_id).order_by("pk"))
    for topic, data in _news(instance) if webhooks else ():
        for webhook in webhooks:
            if topic in webhook.topics:
                _queue(webhook, topic, data)


def _news(event: Event) -> Iterator[tuple[str, dict[str, Any]]]:
    logged = event.data or {}
    if event.name in DECISIONS:
        decision = Decision.objects.get(pk=logged["decision"])
        counts = {name: count for name, count in logged.items() if type(count) is int and name != "decision"}
        runs = Changeset.objects.filter(pk__in=decision.covers[:1000], run_number__isnull=False).order_by("pk")
        covered = {"changesets": decision.covers, "runs": list(runs.values_list("run_number", flat=True))}
        yield DECISIONS[event.name], {"decision": decision.pk, "verb": decision.verb, **covered, "counts": counts}
        return
    changeset = Changeset.objects.get(**{"pk" if event.name == STAGED else "run_number": event.subject_id})
    counts = changesets.counts(changeset)
    about = {"changeset": changeset.pk, "run": changeset.run_number, "counts": counts}
    # Inkover's own runs tell of their proposals when they end. Others may never say that they are done.
    own_run = changeset.run_number is not None and changeset.token_id is None
    if event.name in ENDINGS:
        yield Topic.RUN_FINISHED, {**about, "status": logged["status"]}
    if (event.name in ENDINGS) == own_run and (counts if own_run else logged).get(Status.PENDING):
        yield Topic.REVIEW_NEEDED, about


def _queue(webhook: Webhook, topic: str, data: dict[str, Any]) -> None:
    due_at, same = timezone.now(), webhook.messages.filter(topic=topic, changeset_number=data.get("changeset"))
    if topic == Topic.REVIEW_NEEDED and (last := same.order_by("pk").last()):
        if same.filter(pk=last.pk, attempts=0).update(data=data):
            return
        due_at = max(due_at, min(last.due_at, due_at) + REVIEW_PAUSE)
    WebhookMessage.objects.create(
        webhook=webhook, topic=topic, changeset_number=data.get("changeset"), data=data, due_at=due_at
    )
