"""The work of an agent that runs elsewhere and holds an agent token. It is a run, so it shows, stops and rolls back.

No worker has such a run. It ends when its agent says so, when a person stops it, or after a quiet hour.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import uuid4

from django.db import transaction
from django.db.models import Q, Sum
from django.dispatch import receiver
from django.utils import timezone

from inkover_agents import leases, runs
from inkover_agents.agents import keep_agent
from inkover_agents.models import ACTIVE, Agent, AgentVersion, Run, RunStatus
from inkover_audit.log import attribution
from inkover_staging import access, changesets, tokens
from inkover_staging.errors import ChangesetClosed, Conflict, LimitReached
from inkover_staging.models import Changeset, Role, Status, Tally, Token
from inkover_staging.tasks import ticked

QUIET_FOR = timedelta(hours=1)
WENT_QUIET = "Its agent made no call for an hour."
# Keeps the sweeper of leases away, which would hand the run to a worker.
NEVER = datetime(9000, 1, 1, tzinfo=UTC)


def agent_name(token: Token) -> str:
    return f"{token.name}{Agent.OUTSIDE}"


def admit(token: Token) -> None:
    access.require(token.user, token.organization_id, Role.EDITOR)
    if reason := runs.switched_off(token.organization_id, [agent_name(token)]):
        raise Conflict(reason)


def open_run(token: Token, title: str = "") -> Run:
    admit(token)
    name, now = agent_name(token), timezone.now()
    with transaction.atomic():
        version = _version(token)
        changeset = changesets.open_changeset(
            title=runs.title_of(name, title),
            actor=token.user,
            organization=token.organization,
            limit=token.limit,
            agent_name=name,
        )
        run = Run.objects.create(
            organization=token.organization, agent=version.agent, version=version, changeset=changeset, input=title,
            uses_model=False, status=RunStatus.RUNNING, lease=uuid4(), started_at=now, leased_at=now, due_at=NEVER,
            **attribution(token.user),
        )  # fmt: skip
        changeset.run_number, changeset.token = run.pk, token
        changeset.save(update_fields=["run_number", "token"])
        runs.STARTED.record(run, actor=token.user, organization_id=run.organization_id, token=token.pk)
    return run


def _version(token: Token) -> AgentVersion:
    """The token's rights, written as a definition, so that a run shows what it was allowed."""
    rights = {
        name: {
            "read": list(dataset.columns),
            "write": list(dataset.registration.writable),
            "create": dataset.registration.allow_create,
            "delete": dataset.registration.allow_delete,
        }
        for name, dataset in tokens.datasets_of(token).items()
    }
    definition = {
        "name": agent_name(token),
        "instructions": "It runs outside Inkover, and reads and stages with an agent token.",
        "datasets": rights,
        "limits": {"changes": token.limit},
    }
    return keep_agent(token.organization, definition, by=token.user).version


def runs_of(token: Token) -> Any:
    found = Run.objects.filter(changeset__token=token).order_by("-pk")
    return found.select_related("organization", "changeset", "actor")


def resume(token: Token, changeset: Changeset) -> Run:
    """The run of one of the token's changesets, if it may go on."""
    admit(token)
    run = runs_of(token).get(changeset=changeset)
    if run.changeset.closed_at:
        reason = run.reason or leases.closed_reason(bool(run.changeset.rolled_back_at))
        raise ChangesetClosed(f"This run has ended. {reason}")
    touch(run)
    return run


def touch(run: Run) -> None:
    if run.leased_at is None or timezone.now() - run.leased_at > QUIET_FOR / 60:
        Run.objects.filter(pk=run.pk).update(leased_at=timezone.now())


@contextmanager
def within_limit(token: Token) -> Iterator[None]:
    """Around a staging. The limit covers all that the token has waiting, so a new run does not get round it."""
    with transaction.atomic():
        yield
        waiting = Tally.objects.filter(changeset__token=token, status__in=[Status.PENDING, Status.STALE])
        if (waiting.aggregate(total=Sum("count"))["total"] or 0) > (token.limit or 0):
            raise LimitReached(
                f"This would pass the limit of {token.limit:,} changes that wait for review, so none of it was staged."
            )


def end(run: Run, summary: str = "") -> None:
    if run.changeset.rolled_back_at:
        runs.finish(run, RunStatus.STOPPED, leases.closed_reason(True))
    else:
        runs.finish(run, RunStatus.SUCCEEDED, output=summary or None)
    run.refresh_from_db()


@receiver(ticked)
def sweep(**kwargs: Any) -> None:
    going = Run.objects.filter(status__in=ACTIVE, due_at=NEVER).select_related("changeset")
    for run in going.filter(changeset__closed_at__isnull=False):
        end(run)
    for run in going.filter(Q(changeset__token=None) | Q(changeset__token__revoked_at__isnull=False)):
        runs.finish(run, RunStatus.STOPPED, "Its token was revoked.")
    for run in going.filter(leased_at__lt=timezone.now() - QUIET_FOR):
        runs.finish(run, RunStatus.SUCCEEDED, WENT_QUIET)
