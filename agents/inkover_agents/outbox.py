"""Sending approved outside actions and their undos: at least once, in order, with an idempotency key."""

import json
import logging
from datetime import timedelta
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from inkover_agents import conf
from inkover_agents.text import as_text, storable
from inkover_agents.tools import catalog, host, mcp
from inkover_audit.log import EventType
from inkover_staging.errors import InkoverError, InvalidInput
from inkover_staging.fence import fenced
from inkover_staging.models import Delivery

MAX_ATTEMPTS = 10
FIRST_RETRY = timedelta(seconds=10)
# A worker that dies while sending leaves the delivery waiting, and due again after this long.
CLAIM = timedelta(minutes=5)

SENT = EventType("action.sent", "Sent an outside action or its undo")
FAILED = EventType("action.failed", "Gave up on an outside action or its undo")

State = Delivery.State
logger = logging.getLogger(__name__)


def due() -> QuerySet[Delivery]:
    waiting = Delivery.objects.filter(state=State.WAITING)
    earlier = waiting.filter(proposal=OuterRef("proposal"), pk__lt=OuterRef("pk"))
    return waiting.filter(~Exists(earlier), due_at__lte=timezone.now())


def deliver() -> None:
    while batch := list(due().select_related("proposal__changeset__organization", "undoes").order_by("pk")[:100]):
        for delivery in batch:
            # Of two workers, or a worker and a rollback that cancels it, one finds the row changed.
            same = Delivery.objects.filter(pk=delivery.pk, state=State.WAITING, attempts=delivery.attempts)
            delivery.attempts += 1
            if same.update(attempts=delivery.attempts, due_at=timezone.now() + CLAIM):
                _attempt(delivery)


def _attempt(delivery: Delivery) -> None:
    if delivery.undoes and delivery.undoes.state != State.SENT:
        _end(delivery, State.FAILED, error="The action was never confirmed, so it cannot be undone. Check it by hand.")
    elif delivery.proposal.value is None:
        _end(delivery, State.FAILED, error="Its arguments were erased.")
    elif standing := _still_standing(delivery):
        _end(delivery, State.SENT, result=standing.result, error="Its undo had failed, so it was not sent again.")
    else:
        try:
            with fenced():
                result = _send(delivery)
        except InkoverError as error:
            _retry(delivery, str(error))
        except Exception as error:  # Its message is the host's own, and may hold a key.
            logger.exception("Delivery %s failed.", delivery.pk)
            _retry(delivery, f"The tool failed with {type(error).__name__}. The worker's log has the details.")
        else:
            _end(delivery, State.SENT, result=_as_json(result))


def _still_standing(delivery: Delivery) -> Delivery | None:
    """On a redo: the earlier sending, if its undo never went through."""
    before = (
        delivery.proposal.deliveries.filter(pk__lt=delivery.pk).exclude(state=State.CANCELLED).order_by("pk").last()
    )
    failed_undo = before.undoes if before and before.state == State.FAILED and not delivery.undoes else None
    return failed_undo if failed_undo and failed_undo.state == State.SENT else None


def _send(delivery: Delivery) -> Any:
    proposal, key, undone = delivery.proposal, str(delivery.idempotency_key), delivery.undoes
    organization, arguments = proposal.changeset.organization, json.loads(proposal.value or "{}")
    tool = catalog.find(proposal.field, organization)
    if not tool.writes or tool.source == "dataset":
        raise InvalidInput(f"{tool.name} is no outside write tool.")
    if tool.source == "host":
        function = host.registered()[tool.name]
        if undone:
            return function.take_back(arguments, undone.result, key, organization)
        return function.send(arguments, key, organization)
    server_name, _, name = tool.name.partition(".")
    server = conf.current().mcp_servers[server_name]
    if not undone:
        return mcp.send(server, name, arguments, key)
    if name not in server.undo:
        raise InvalidInput(f"The tool {tool.name!r} no longer has an undo.")
    result = undone.result if isinstance(undone.result, dict) else {"result": undone.result}
    return mcp.send(server, server.undo[name], arguments | result, key, only_named=True)


def _as_json(result: Any) -> Any:
    """It has been sent by now, so a result that cannot be stored must not count as a failure."""
    try:
        text = json.dumps(result, cls=DjangoJSONEncoder, allow_nan=False, ensure_ascii=False)
        return json.loads(storable(text).replace("\\u0000", ""))
    except (TypeError, ValueError):
        return as_text(str(result))


def _retry(delivery: Delivery, error: str) -> None:
    if delivery.attempts >= MAX_ATTEMPTS:
        _end(delivery, State.FAILED, error=error)
    else:
        again = timezone.now() + FIRST_RETRY * 2 ** (delivery.attempts - 1)
        Delivery.objects.filter(pk=delivery.pk, attempts=delivery.attempts).update(due_at=again, error=storable(error))


def _end(delivery: Delivery, state: State, *, result: Any = None, error: str = "") -> None:
    proposal, error = delivery.proposal, storable(error)
    with transaction.atomic():
        if Delivery.objects.filter(pk=delivery.pk, state=State.WAITING).update(state=state, result=result, error=error):
            (SENT if state == State.SENT else FAILED).record(
                proposal.changeset,
                actor="Inkover",
                organization_id=proposal.changeset.organization_id,
                tool=proposal.seen if delivery.undoes else proposal.field,
                proposal=proposal.pk,
                decision=delivery.decision_id,
                attempts=delivery.attempts,
                error=error,
            )
