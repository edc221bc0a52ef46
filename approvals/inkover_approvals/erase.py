"""Erasing one record's values from Inkover's history. Who did what, and when, stays."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError

from inkover_approvals.acts import Act, decide
from inkover_approvals.answers import Named
from inkover_approvals.erasing import texts, values
from inkover_audit.log import Actor
from inkover_staging import datasets, sql, statuses
from inkover_staging.datasets import BoundDataset
from inkover_staging.errors import InvalidInput, NotAllowed, NotFound
from inkover_staging.models import OPEN, LedgerEntry, Op, Organization, Reading, Role, Status, Verb
from inkover_staging.signals import record_erased
from inkover_staging.traces import Traces

MIN_ALSO, MAX_ALSO = 3, 100


@dataclass(frozen=True)
class Erasure:
    cleared: dict[str, int]  # How many rows of each kind lost something.
    shared: set[str]  # Values that other records have too, and that were not searched for.
    left: dict[str, int]  # By table and column: rows that still quote a value, and are not an erasure's to change.


def erase(
    dataset: Named, key: Any, *, actor: Actor, also: Iterable[str] = (), organization: Organization | str | None = None
) -> Erasure:
    """For the operator. It cannot be taken back, and what it erases rolls back as blocked. Live data is untouched.

    Beside all that is kept under the record's key, it clears any text that quotes one of its values, or one of `also`.
    """
    bound = datasets.find(dataset, actor=actor, organization=organization, role=Role.OWNER)
    if not getattr(actor, "is_superuser", False):
        raise NotAllowed("Only a superuser may erase history.")
    try:
        key, also = bound.shape.parse_key(key), _checked([also] if isinstance(also, str) else list(also))
    except ValidationError as error:
        raise NotFound(f"{bound.name} has no such record. {' '.join(error.messages)}") from None
    found: dict[str, Any] = {}

    def work(act: Act) -> None:
        if not sql.on_postgres():
            sql.fetch("PRAGMA secure_delete = ON")  # Or the values would stay in the file's free pages.
        live = bound.shape.read([key], (), within=bound.shape.locked())
        if live and not bound.owned([key]):
            raise NotFound(f"{bound.name} has no record with the key {key!r:.80}.")
        telling, shared = values.telling_and_shared(bound, key)
        found.update(traces=Traces([*telling, *also]), shared=shared - set(also))
        _clear(act, bound, key, found["traces"])
        if not (live or found["traces"].cleared):
            raise NotFound(f"{bound.name} has no record with the key {key!r:.80}, and no history of one.")
        act.happened = True

    decide(Verb.ERASE, work, actor=actor, organization=bound.organization, reason=f"{bound.name} {key}")
    return Erasure(dict(found["traces"].cleared), found["shared"], found["traces"].left())


def _checked(also: list[Any]) -> list[str]:
    if len(also) > MAX_ALSO or not all(
        isinstance(t, str) and len(t.strip()) >= MIN_ALSO and "\0" not in t for t in also
    ):
        raise InvalidInput(f"`also` takes at most {MAX_ALSO} texts, each of at least {MIN_ALSO} characters.")
    return [text.strip() for text in also]


def _clear(act: Act, dataset: BoundDataset, key: str, traces: Traces) -> None:
    proposals, table = values.proposals_of(dataset, key), dataset.row.table_id
    entries, readings = LedgerEntry.objects.filter(table=table, key=key), Reading.objects.filter(table=table, key=key)
    ids = set(proposals.values_list("id", flat=True))
    changesets = {*proposals.values_list("changeset", flat=True), *readings.values_list("changeset", flat=True)}
    texts.clear_reasons(act, proposals, traces)
    waiting = proposals.filter(status__in=OPEN)
    act.receipt.withdrawn = statuses.move_all(waiting, Status.WITHDRAWN, decision=act.decision)
    proposals.exclude(op=Op.CREATE).update(final=None)
    traces.count(proposals, proposals.update(value=None, seen=None, reason=None, evidence=None, found=None, note=None))
    traces.count(entries, entries.update(writes=None, marks=None))
    traces.count(readings, readings.delete()[0])
    for rows in values.history_rows(dataset.shape, key):
        traces.count(rows, rows.delete()[0])
        if hasattr(rows.model, "history_change_reason"):  # Inkover puts a changeset's title there.
            stamped = rows.model._base_manager.filter(history_change_reason__startswith="Inkover")
            traces.scrub(stamped, "history_change_reason")
    texts.clear_receipts(act, ids | texts.clear_actions(act, traces), (dataset.name, key), traces)
    record_erased.send(None, dataset=dataset, key=key, changesets=changesets, traces=traces)
    texts.clear_mentions(act, traces)  # Last, since stopping a run adds to the log.
