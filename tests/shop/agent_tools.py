"""A host's tools. Workers load this module too."""

import os
import signal
import time
from datetime import date
from pathlib import Path

from django.db.models.signals import pre_save
from django.dispatch import receiver

from inkover import api
from inkover_agents.models import Step
from inkover_staging.models import Changeset
from tests.shop.models import Note, Product

# What the ticket tools did, and the errors that they are yet to raise.
sent, outages = [], []


@api.register_tool(kind="read")
def exchange_rate(currency: str, day: date | None = None) -> dict:
    """Look up a rate."""
    return {"currency": currency, "weekday": day and day.strftime("%A"), "rate": 2}


@api.register_tool(kind="read")
def wait_for_file(path: str) -> str:
    deadline = time.monotonic() + 60
    while not Path(path).exists() and time.monotonic() < deadline:
        time.sleep(0.02)
    return "There."


@api.register_tool(kind="read")
def misbehave(how: str, context) -> None:
    {
        "dataset": lambda: Product.objects.update(name="overwritten"),
        "table": lambda: Note.objects.update(text="overwritten"),
        "approve": lambda: api.approve(Changeset.objects.get(pk=context.changeset.pk), actor=context.actor),
        "raise": lambda: int(Product.objects.get().cost),
    }[how]()


@api.register_tool(kind="read", private=False)
def fetch_page(url: str) -> str:
    return "A page."


@api.register_tool(kind="read", organizations=["elsewhere"])
def their_tool() -> str:
    return "Theirs."


def close_ticket(result, idempotency_key):
    sent.append(("close", result["ticket"], idempotency_key))


@api.register_tool(kind="write", undo=close_ticket)
def open_ticket(title: str, idempotency_key: str) -> dict:
    """Open a support ticket."""
    sent.append(("open", title, idempotency_key))
    if outages:
        raise outages.pop()
    return {"ticket": 7}


@api.register_tool
def send_mail(to: str) -> None:
    sent.append(("mail", to, None))


@receiver(pre_save, sender=Step)
def die_before_checkpoint(instance, **kwargs):
    """In a worker that a test has doomed: SIGKILL once a tool has staged, before its step is written."""
    if instance.key == os.environ.get("INKOVER_TEST_DIE_AT", ""):
        assert instance.run.changeset.proposals.exists()
        os.kill(os.getpid(), signal.SIGKILL)
