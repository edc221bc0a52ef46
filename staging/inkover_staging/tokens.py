"""API tokens. A person's token holds their role. An agent token only reads and stages, in the datasets it names."""

import hashlib
import secrets
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any

import orjson
import zstandard
from django.db import transaction
from django.db.models import Q, QuerySet
from django.dispatch import receiver
from django.utils import timezone

from inkover_audit.log import Actor, EventType
from inkover_staging import access
from inkover_staging.datasets import BoundDataset, datasets_in
from inkover_staging.documents import library
from inkover_staging.errors import InvalidInput, NotFound
from inkover_staging.fence import refuse_inside_run
from inkover_staging.models import Dataset, KeptReply, Organization, Role, Token
from inkover_staging.signals import column_renamed, dataset_deleted, record_erased
from inkover_staging.tasks import ticked
from inkover_staging.traces import Traces

DAYS, MAX_DAYS = 90, 3650
LIMIT, MAX_LIMIT = 50_000, 10_000_000
MAX_NAME_LENGTH = 80
REPLIES_KEPT_FOR = timedelta(hours=24)

CREATED = EventType("token.created", "Created an API token")
REVOKED = EventType("token.revoked", "Revoked an API token")

# By dataset: `read`, `write`, `create` and `delete` as in a definition. None is all that the dataset allows.
Rights = Mapping[str, Mapping[str, Any] | None]


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def create_token(
    *,
    actor: Actor,
    organization: Organization | str | None = None,
    name: str = "",
    days: int = DAYS,
    datasets: Rights | Iterable[str] | None = None,
    limit: int | None = None,
    documents: Iterable[str] = (),
) -> str:
    """A new token of this user, in one organization. This is the only time that it can be read.

    With `datasets` it is an agent token, which may have at most `limit` proposals waiting for review. It reads
    no documents but those of the collections under `documents`.
    """
    refuse_inside_run("create a token")
    organization = access.organization_for(actor, organization, Role.VIEWER if datasets is None else Role.EDITOR)
    if len(name := name.strip()) > MAX_NAME_LENGTH or not name.isprintable():
        raise InvalidInput(f"A token's name is one line of at most {MAX_NAME_LENGTH} characters.")
    if not 1 <= days <= MAX_DAYS:
        raise InvalidInput(f"A token lasts from 1 to {MAX_DAYS:,} days.")
    if datasets is None and limit is not None:
        raise InvalidInput("Only an agent token has a limit. Name its datasets.")
    terms = {} if datasets is None else _agent_terms(organization, name, datasets, LIMIT if limit is None else limit)
    if collections := sorted({documents} if isinstance(documents, str) else set(documents)):
        if datasets is None:
            raise InvalidInput("Only an agent token is granted documents. Name its datasets.")
        for collection in collections:
            library.dataset_of(collection, datasets_of(Token(organization=organization, datasets=terms["datasets"])))
        terms["documents"] = collections
    terms["expires_at"] = timezone.now() + timedelta(days=days)
    secret = f"ink_{secrets.token_urlsafe(32)}"
    with transaction.atomic():
        token = Token.objects.create(organization=organization, user=actor, name=name, digest=_digest(secret), **terms)
        CREATED.record(token, actor=actor, organization_id=organization.pk, **terms)
    return secret


def _agent_terms(organization: Organization, name: str, given: Rights | Iterable[str], limit: int) -> dict[str, Any]:
    rights = dict(given) if isinstance(given, Mapping) else dict.fromkeys([given] if isinstance(given, str) else given)
    if not name or "/" in name or not rights:
        raise InvalidInput("An agent token needs a name without a slash, which reviewers will see, and a dataset.")
    if not 0 <= limit <= MAX_LIMIT:
        raise InvalidInput(f"The limit must be from 0 to {MAX_LIMIT:,} changes.")
    known = datasets_in(organization)
    for dataset, narrower in rights.items():
        if dataset not in known:
            raise InvalidInput(f"There is no dataset {dataset!r}. There are: {', '.join(known) or 'none'}.")
        if unknown := set(narrower or ()) - {"read", "write", "create", "delete"}:
            raise InvalidInput(f"{dataset}: {min(unknown)!r} is no right. There are: read, write, create, delete.")
        known[dataset].narrowed(**narrower or {})
    return {"datasets": rights, "limit": limit}


def revoke_token(token: Token, *, actor: Actor) -> None:
    """One's own, or as an owner anyone's. What it staged stays for review."""
    access.require(actor, token.organization_id, Role.VIEWER if token.user_id == actor.pk else Role.OWNER)
    with transaction.atomic():
        if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
            REVOKED.record(token, actor=actor, organization_id=token.organization_id)
    token.refresh_from_db()


@receiver(column_renamed)
def follow_column(*, dataset: Dataset, old: str, new: str, **kwargs: Any) -> None:
    """A right belongs to the column, and not to whichever one takes its name later."""
    for token in Token.objects.filter(organization=dataset.organization_id, revoked_at=None):
        if rights := (token.datasets or {}).get(dataset.name):
            for right in ("read", "write"):
                if rights.get(right):
                    rights[right] = [new if name == old else name for name in rights[right]]
            token.save(update_fields=["datasets"])


@receiver(dataset_deleted)
def forget_dataset(*, dataset: Dataset, **kwargs: Any) -> None:
    for token in Token.objects.filter(organization=dataset.organization_id, revoked_at=None):
        if token.datasets and dataset.name in token.datasets:
            del token.datasets[dataset.name]
            token.save(update_fields=["datasets"])


@receiver(record_erased)
def erase_from_replies(*, dataset: BoundDataset, traces: Traces, **kwargs: Any) -> None:
    """The reply stays, or a repeat would stage again. Every reason goes: one may quote another record's value."""
    for pk, table, body in KeptReply.objects.exclude(status=0).values_list("pk", "table", "body").iterator(100):
        text = zstandard.decompress(body).decode()
        if table == dataset.row.table_id or traces.may_be_in(text):
            reply = traces.without(orjson.loads(text))
            for outcome in reply["outcomes"] if table == dataset.row.table_id else ():
                outcome["reason"] = outcome["reason"] and "Erased."
            KeptReply.objects.filter(pk=pk).update(body=zstandard.compress(orjson.dumps(reply), 1))


@receiver(ticked)
def forget_old_replies(**kwargs: Any) -> None:
    if (old := KeptReply.objects.filter(at__lt=timezone.now() - REPLIES_KEPT_FOR)).exists():
        old.delete()


def visible_to(actor: Actor) -> QuerySet[Token]:
    return Token.objects.filter(Q(user=actor.pk) | Q(organization__in=access.organizations_of(actor, Role.OWNER)))


def find_token(secret: str) -> Token | None:
    token = Token.objects.filter(digest=_digest(secret)).select_related("user", "organization").first()
    return token if token and token.state == "active" and token.user.is_active else None


def datasets_of(token: Token) -> dict[str, BoundDataset]:
    """An agent token's datasets, narrowed to its rights. What has since left a dataset is left out."""
    known, rights = datasets_in(token.organization), token.datasets or {}
    return {name: _narrowed(dataset, rights[name]) for name, dataset in known.items() if name in rights}


def dataset_of(token: Token, name: str) -> BoundDataset:
    if name not in (mine := datasets_of(token)):
        raise NotFound(f"There is no dataset {name!r:.120}. There are: {', '.join(mine) or 'none'}.")
    return mine[name]


def _narrowed(dataset: BoundDataset, rights: Mapping[str, Any] | None) -> BoundDataset:
    if rights is None:
        return dataset
    allowed = dataset.registration
    return dataset.narrowed(
        read=None if rights.get("read") is None else dataset.columns.keys() & rights["read"],
        write=[name for name in rights.get("write", ()) if name in allowed.writable],
        create=bool(rights.get("create")) and allowed.allow_create,
        delete=bool(rights.get("delete")) and allowed.allow_delete,
    )
