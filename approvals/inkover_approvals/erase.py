"""Erasing one record's values from Inkover's history. Who did what, and when, stays."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError
from django.db import connection

from inkover_approvals.acts import Act, decide
from inkover_approvals.answers import Named
from inkover_approvals.erasing import texts
from inkover_approvals.erasing.search import Search
from inkover_audit.log import Actor
from inkover_staging import datasets, fence, sql, statuses
from inkover_staging.errors import Conflict, InvalidInput, NotAllowed, NotFound
from inkover_staging.models import OPEN, Op, Organization, Role, Status, Verb
from inkover_staging.signals import record_erased

MIN_ALSO, MAX_ALSO = 3, 100
ATTEMPTS = 3


@dataclass(frozen=True)
class Erasure:
    cleared: dict[str, int]  # How many rows of each kind lost something.
    shared: set[str]  # Values that other records have too, and that were not searched for.
    left: dict[str, int]  # By table and column: rows that still quote a value, and are not an erasure's to change.


class _Outdated(Exception):
    """The record changed between the search and the erasure's turn."""


def erase(
    dataset: Named,
    key: Any,
    *,
    actor: Actor,
    also: Iterable[str] = (),
    organization: Organization | str | None = None,
    dry_run: bool = False,
) -> Erasure:
    """For the operator. It cannot be taken back, and what it erases rolls back as blocked. Live data is untouched.

    Beside all that is kept under the record's key, it clears any text that quotes one of its values, or one of `also`.
    With `dry_run`, it only says what would go.
    """
    fence.refuse_inside_run("erase")
    bound = datasets.find(dataset, actor=actor, organization=organization, role=Role.OWNER)
    if not getattr(actor, "is_superuser", False):
        raise NotAllowed("Only a superuser may erase history.")
    try:
        key, also = bound.shape.parse_key(key), _checked([also] if isinstance(also, str) else list(also))
    except ValidationError as error:
        raise NotFound(f"{bound.name} has no such record. {' '.join(error.messages)}") from None
    for _ in range(ATTEMPTS):
        with suppress(_Outdated):
            return _erase_found(Search(bound, key, also), actor, dry_run)
    raise Conflict(f"{bound.name} {key!r:.80} keeps changing, so nothing was erased. Stop what writes to it first.")


def _erase_found(search: Search, actor: Actor, dry_run: bool) -> Erasure:
    dataset, key, traces = search.trail.dataset, search.trail.key, search.traces
    left: dict[str, int] = {}

    def work(act: Act) -> None:
        nonlocal left
        traces.cleared.clear()  # A decision that meets a lock starts again.
        if not sql.on_postgres():
            sql.fetch("PRAGMA secure_delete = ON")  # Or the values would stay in the file's free pages.
        live = dataset.shape.read([key], (), within=dataset.shape.locked())
        if live and not dataset.owned([key]):
            raise NotFound(f"{dataset.name} has no record with the key {key!r:.80}.")
        if search.outdated():
            raise _Outdated
        _clear(act, search)
        if not (live or traces.cleared):
            raise NotFound(f"{dataset.name} has no record with the key {key!r:.80}, and no history of one.")
        left, act.happened = traces.left(), not dry_run

    decide(Verb.ERASE, work, actor=actor, organization=dataset.organization, reason=f"{dataset.name} {key}")
    if not (dry_run or sql.on_postgres() or connection.in_atomic_block):
        _empty_write_ahead_log()
    return Erasure(dict(traces.cleared), search.shared, left)


def _checked(also: list[Any]) -> list[str]:
    if len(also) > MAX_ALSO or not all(
        isinstance(t, str) and len(t.strip()) >= MIN_ALSO and "\0" not in t for t in also
    ):
        raise InvalidInput(f"`also` takes at most {MAX_ALSO} texts, each of at least {MIN_ALSO} characters.")
    return [text.strip() for text in also]


def _clear(act: Act, search: Search) -> None:
    trail, traces = search.trail, search.traces
    proposals, readings = trail.proposals(), trail.readings()
    ids = set(proposals.values_list("id", flat=True))
    changesets = {*proposals.values_list("changeset", flat=True), *readings.values_list("changeset", flat=True)}
    texts.clear_reasons(act, search)
    waiting = proposals.filter(status__in=OPEN)
    act.receipt.withdrawn = statuses.move_all(waiting, Status.WITHDRAWN, decision=act.decision)
    proposals.exclude(op=Op.CREATE).update(final=None)
    traces.count(proposals, proposals.update(value=None, seen=None, reason=None, evidence=None, found=None, note=None))
    traces.count(trail.entries, trail.entries.update(writes=None, marks=None))
    traces.count(readings, readings.delete()[0])
    for rows in trail.history_rows():
        traces.count(rows, rows.delete()[0])
    texts.clear_host_logs(search)
    texts.clear_receipts(search, ids | texts.clear_strays(act, traces))
    record_erased.send(None, dataset=trail.dataset, key=trail.key, changesets=changesets, traces=traces)
    texts.clear_mentions(act, traces)  # Last, since stopping a run adds to the log.


def _empty_write_ahead_log() -> None:
    """SQLite keeps old versions of pages there. Writers wait while this waits for readers, so it soon gives up."""
    [(patience,)] = sql.fetch("PRAGMA busy_timeout")
    sql.fetch("PRAGMA busy_timeout = 2000")
    try:
        sql.fetch("PRAGMA wal_checkpoint(TRUNCATE)")
    finally:
        sql.fetch(f"PRAGMA busy_timeout = {patience}")
