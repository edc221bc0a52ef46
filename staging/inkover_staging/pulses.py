"""Signs of life, kept in the database since that is the one thing that all processes are sure to share."""

import logging
import threading
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from celery import signals
from django.db import Error, connection
from django.dispatch import receiver
from django.utils import timezone
from django.utils.crypto import salted_hmac

from inkover_staging.models import Pulse
from inkover_staging.tasks import TICK_SECONDS, ticked

SILENCE = timedelta(seconds=6 * TICK_SECONDS)
SCHEDULER = "scheduler"
# One task of each lane. However a project routes them, some worker has to take each.
TASKS = ("inkover.run", "inkover.decide", "inkover.tick")

logger = logging.getLogger(__name__)

_stopping = threading.Event()


def fingerprint(key: str | None = None) -> str:
    """Tells two secret keys apart, and gives neither away."""
    return salted_hmac("inkover.fingerprint", "", key, algorithm="sha256").hexdigest()[:16]


def beat(names: Iterable[str]) -> None:
    rows = [Pulse(name, timezone.now(), fingerprint()) for name in names]
    Pulse.objects.bulk_create(rows, update_conflicts=True, unique_fields=["name"], update_fields=["at", "fingerprint"])


def alive() -> dict[str, str]:
    """What has been heard from lately, with the fingerprint of its key."""
    return dict(Pulse.objects.filter(at__gt=timezone.now() - SILENCE).values_list("name", "fingerprint"))


def take_turn(chore: str, every: timedelta) -> bool:
    """True once in each period, however many workers ask."""
    now = timezone.now()
    last, first = Pulse.objects.get_or_create(name=chore, defaults={"at": now})
    return first or (last.at <= now - every and bool(Pulse.objects.filter(name=chore, at=last.at).update(at=now)))


@receiver(ticked)
def note_tick(**kwargs: Any) -> None:
    beat([SCHEDULER])


@signals.worker_ready.connect
def start_beating(sender: Any, **kwargs: Any) -> None:
    """From a thread, so that a worker whose every slot is busy still counts as alive."""
    queues = sender.app.amqp.queues.consume_from
    served = [task for task in TASKS if sender.app.amqp.router.route({}, task)["queue"].name in queues]
    threading.Thread(target=_keep_beating, args=[served], name="inkover-pulse", daemon=True).start()


@signals.worker_shutting_down.connect
def stop_beating(**kwargs: Any) -> None:
    _stopping.set()


def _keep_beating(tasks: list[str]) -> None:
    while tasks and not _stopping.is_set():
        try:
            beat(tasks)
        except Error as error:
            logger.warning("This worker's pulse was not stored: %s", str(error).partition("\n")[0])
        finally:
            connection.close()
        _stopping.wait(2 * TICK_SECONDS)
