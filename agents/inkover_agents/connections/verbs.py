"""Adding, changing, testing and deleting model connections. These are for superusers: they serve every organization."""

import logging
import re
from functools import partial
from typing import Any

from celery import current_app
from django.db import IntegrityError, transaction
from django.utils import timezone
from django.views.decorators.debug import sensitive_variables

from inkover_agents import conf
from inkover_agents.models import Connection, Probe
from inkover_agents.schemas import fault
from inkover_audit.log import Actor, EventType, attribution
from inkover_staging import access, encryption
from inkover_staging.errors import Conflict, InvalidInput, NotAllowed, NotFound
from inkover_staging.fence import refuse_inside_run
from inkover_staging.webhooks import addresses

MAX_KEY_LENGTH = 8000

SAVED = EventType("connection.saved", "Saved a model connection")
TESTED = EventType("connection.tested", "Tested a model connection")
DELETED = EventType("connection.deleted", "Deleted a model connection")

logger = logging.getLogger(__name__)


def _require_superuser(actor: Actor) -> None:
    refuse_inside_run("manage model connections")
    access.organizations_of(actor)  # It refuses a missing or inactive actor.
    if not getattr(actor, "is_superuser", False):
        raise NotAllowed("Only a superuser may manage model connections.")


@sensitive_variables()
def save_connection(
    name: str,
    model: str,
    *,
    actor: Actor,
    base_url: str = "",
    api_key: str | None = None,
    replacing: Connection | None = None,
    **options: Any,
) -> Connection:
    """An `api_key` of None keeps the stored one, but only for as long as it would go to the same place."""
    _require_superuser(actor)
    base_url = base_url.strip().rstrip("/")
    _check(name, model, base_url, options)
    with transaction.atomic():
        row = _locked(replacing) if replacing else Connection()
        if name != row.name and name in conf.current().declared:
            raise Conflict(f"The operator's settings already have a connection called {name!r}.")
        row.encrypted_key = _key_for(row, model, base_url, api_key)
        Probe.objects.filter(name__in=[name, row.name]).delete()
        vars(row).update(name=name, model=model, base_url=base_url, options=options, at=timezone.now())
        vars(row).update(attribution(actor))
        try:
            row.save()
        except IntegrityError:
            raise Conflict(f"There is already a connection called {name!r}.") from None
        about = {"model": model, "host": addresses.host_of(base_url), "new_key": bool(api_key)}
        SAVED.record(row, actor=actor, organization_id=None, **about)
    return row


def _locked(connection: Connection) -> Connection:
    if (row := Connection.objects.select_for_update().filter(pk=connection.pk).first()) is None:
        raise NotFound("That connection has been deleted.")
    return row


def _check(name: str, model: str, base_url: str, options: dict[str, Any]) -> None:
    if not re.fullmatch(r"[-\w]{1,50}", name, re.ASCII):
        raise InvalidInput("A name is up to 50 letters, digits, - and _.")
    if not re.fullmatch(rf"({'|'.join(conf.PROVIDERS)}):[!-~]{{1,200}}", model):
        raise InvalidInput("Write the model as openai:NAME or anthropic:NAME, with no space in the name.")
    if base_url and (len(base_url) > 500 or "?" in base_url or not addresses.is_plain(base_url)):
        raise InvalidInput("An address is a plain http or https URL, with no user name, query or space.")
    if message := fault({"model": model, **options}, conf.CONNECTION):
        raise InvalidInput(message)


@sensitive_variables()
def _key_for(row: Connection, model: str, base_url: str, typed: str | None) -> str:
    if typed is None:
        moved = (row.model.partition(":")[0], row.base_url) != (model.partition(":")[0], base_url)
        if row.encrypted_key and moved:
            raise InvalidInput("The stored key is not sent to another address or provider. Type the key again.")
        encrypted = row.encrypted_key
    elif not (typed.isascii() and typed.strip().isprintable()) or len(typed) > MAX_KEY_LENGTH:
        raise InvalidInput("The API key is too long, or has a character that no key has.")
    else:
        encrypted = encryption.encrypt(typed.strip())
    if not encrypted and not base_url:
        raise InvalidInput("Give the provider's API key, or the address of a server that needs none.")
    return encrypted


def delete_connection(connection: Connection, *, actor: Actor) -> None:
    _require_superuser(actor)
    with transaction.atomic():
        row = _locked(connection)
        DELETED.record(row, actor=actor, organization_id=None)
        Probe.objects.filter(name=row.name).delete()
        row.delete()


def probe_connection(name: str, *, actor: Actor) -> Probe:
    """Ask a worker to make one small call. It is workers whose network and keys count."""
    _require_superuser(actor)
    if name not in conf.current().models:
        raise NotFound(f"There is no model connection {name!r}.")
    with transaction.atomic():
        Probe.objects.filter(name=name).delete()  # A late answer to an earlier test finds no row.
        probe = Probe.objects.get_or_create(name=name)[0]
        TESTED.record(probe, actor=actor, organization_id=None)
        transaction.on_commit(partial(_send, probe.pk))
    return probe


def _send(probe_id: int) -> None:
    try:
        current_app.send_task("inkover.probe", [probe_id], retry=False, ignore_result=True)
    except Exception as error:
        logger.warning("The broker did not take a connection's test (%s).", type(error).__name__)
        said = "The test could not be handed to a worker: the broker cannot be reached."
        Probe.objects.filter(pk=probe_id).update(worked=False, message=said)
