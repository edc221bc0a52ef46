"""Other runs' proposals for the same cells, which follow from what a person decides about a cell."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from django.db.models import QuerySet

from inkover_approvals.acts import Act
from inkover_approvals.selection import Open, bind
from inkover_staging import ledger, sql, statuses
from inkover_staging.changes import NEW, names_staged
from inkover_staging.columns import Text
from inkover_staging.datasets import BoundDataset
from inkover_staging.models import ERASED, OPEN, Proposal, Status, Tally, UnappliedRecord
from inkover_staging.tables.carrying import withdraw_misfits
from inkover_staging.unapplied import unapplied

FEW = 1000


class Rival(NamedTuple):
    id: int
    key: str
    op: str
    field: str
    value: Text
    status: str
    tick: int
    dataset_id: int
    changeset_id: int

    @property
    def slot(self) -> tuple[str, str, str]:
        return self.key, self.op, self.field


class Rivals:
    """What the organization's changesets, besides one, have open on a table. Most of the time that is nothing."""

    def __init__(self, act: Act, table_id: int, *, besides: int = 0) -> None:
        self.act, self.table_id, self.besides = act, table_id, besides
        self.tallies = Tally.objects.filter(status__in=OPEN, count__gt=0).exclude(changeset=besides)
        on_table = act.organization.datasets.filter(table=table_id)
        self.datasets = list(on_table.filter(pk__in=self.tallies.values("dataset_number")))

    def __bool__(self) -> bool:
        return bool(self.datasets)

    @cached_property
    def _bound(self) -> dict[int, BoundDataset | None]:
        return {dataset.pk: bind(dataset) for dataset in self.datasets}

    @cached_property
    def _few_keys(self) -> set[str] | None:
        theirs = self.tallies.filter(dataset_number__in=[dataset.pk for dataset in self.datasets]).values("changeset")
        keys = list(UnappliedRecord.objects.filter(changeset__in=theirs).values_list("key", flat=True)[: FEW + 1])
        return set(keys) if len(keys) <= FEW else None

    def on(self, keys: Collection[str], condition: str = "TRUE") -> list[Rival]:
        """Their open and rejected proposals on these records."""
        if not self:
            return []
        if len(keys) >= FEW / 2 and self._few_keys is not None:  # Then it is quicker to start from their side.
            keys = self._few_keys.intersection(keys)
        within = f"dataset_id IN ({', '.join(str(dataset.pk) for dataset in self.datasets)}) AND {condition}"
        found = unapplied(self.table_id, keys, ", ".join(Rival._fields), within, besides=self.besides)
        return list(map(Rival._make, found))

    def supersede(
        self, decided: Sequence[Open], typed: Mapping[int, Text], *, shown_until: int | None, only_equal: bool = False
    ) -> None:
        """Settle their proposals for the same things. What came after `shown_until` was not seen, and stays."""
        found = self.on({one.key for one in decided}, "status <> 'rejected'") if self else []
        contested = {rival.key for rival in found}
        winners = {(one.key, one.op, one.field): one for one in decided if one.key in contested} if found else {}
        beaten, unseen = [], set()
        for rival in found:
            if (winner := winners.get(rival.slot)) is None:
                continue
            shown = rival.status != Status.OVERRULED and (shown_until is None or rival.tick <= shown_until)
            differing_value = rival.op == "update" and not only_equal
            equal = rival.value == typed.get(winner.id, winner.value) and not self._home(rival)
            if equal or rival.op == "delete" or (differing_value and shown):
                beaten.append((winner.id, rival.id))
            elif differing_value:
                unseen.add(rival.key)
        _mark_beaten(self.act, beaten)
        if unseen:
            self.resettle(unseen)

    def _home(self, rival: Rival) -> int | None:
        """Its changeset, if its value names a staged record and so means something else in any other."""
        bound = self._bound[rival.dataset_id] if NEW in (rival.value or "") else None
        return rival.changeset_id if bound and names_staged(bound.shape, rival.op, rival.field, rival.value) else None

    def resettle(self, keys: Collection[str]) -> None:
        """Sort these records' open values anew into pending and overruled, after their answers have changed."""
        self._resettle(self.on(keys, "status <> 'rejected'"))

    def readmit(self, keys: Collection[str]) -> None:
        """For records on which proposals have come back into the queue."""
        self._resettle(found := self.on(keys))
        self._drop_settled(found)

    def _resettle(self, rivals: list[Rival]) -> None:
        waiting, moves = defaultdict(list), defaultdict(list)
        for rival in rivals:
            if rival.op == "update" and rival.status in ("pending", "overruled"):
                waiting[rival.dataset_id].append(rival)
        for dataset, found in waiting.items():
            if bound := self._bound[dataset]:
                records = {rival.key for rival in found}
                live = bound.shape.read(records, {rival.field for rival in found} & bound.shape.columns.keys())
                heads = self.act.ledger.heads(bound.shape, records)
                for pk, key, _, field, value, status, *_ in found:
                    mark, now = heads.get(key, ledger.NO_HEAD)[1].get(field), live.get(key, {}).get(field)
                    answered = value != now and ledger.overrules(mark, now, field in bound.registration.changing)
                    if answered != (status == "overruled"):
                        moves[Status.OVERRULED if answered else Status.PENDING].append(pk)
        for status, ids in moves.items():
            statuses.move(ids, status)

    def _drop_settled(self, found: list[Rival]) -> None:
        """Supersede what has been rejected in the meantime, or staged anew by its own changeset."""
        rejected = {
            (*rival.slot, rival.value, self._home(rival)): rival.id
            for rival in found
            if rival.status == Status.REJECTED
        }
        waiting = [rival for rival in found if rival.status in OPEN]
        newest = {(rival.changeset_id, *rival.slot): rival.id for rival in waiting}
        settled = [
            (rejection, rival.id)
            for rival in waiting
            if (rejection := rejected.get((*rival.slot, rival.value, self._home(rival))))
            or newest[rival.changeset_id, *rival.slot] != rival.id
        ]
        _mark_beaten(self.act, settled)


def _mark_beaten(act: Act, beaten: Sequence[tuple[int | None, int]]) -> None:
    """Each is the proposal whose decision settles it, if there is one, and the proposal that is superseded."""
    statuses.move([pk for _, pk in beaten], Status.SUPERSEDED, decision=act.decision)
    statuses.annotate(["decided_by_id"], beaten)


def any_beaten(act: Act) -> bool:
    superseded = Tally.objects.filter(status=Status.SUPERSEDED, count__gt=0)
    return superseded.filter(dataset_number__in=act.organization.datasets.values("pk")).exists()


def reopen(act: Act, ids: Sequence[int]) -> int:
    """Bring back what these proposals' decisions had superseded, unless its own changeset was rolled back."""
    beaten = Proposal.objects.filter(sql.Among("decided_by", ids), decided_by__isnull=False, status=Status.SUPERSEDED)
    found = list(beaten.values_list("id", "changeset__rolled_back_at"))
    statuses.move([pk for pk, rolled_back in found if rolled_back], Status.WITHDRAWN, decision=act.decision)
    back = [pk for pk, rolled_back in found if not rolled_back]
    return requeue(act, Proposal.objects.filter(sql.Among("id", back))) if back else 0


def supersede_again(act: Act, ids: Sequence[int]) -> None:
    reopened = Proposal.objects.filter(sql.Among("decided_by", ids), decided_by__isnull=False, status__in=OPEN)
    statuses.move(list(reopened.values_list("id", flat=True)), Status.SUPERSEDED, decision=act.decision)


def requeue(act: Act, proposals: QuerySet[Proposal]) -> int:
    """Put proposals back in the queue, as far as what people have said in the meantime allows."""
    records = defaultdict(set)
    ids, erased = [], list(proposals.filter(ERASED).values_list("id", flat=True))
    for pk, table, key in proposals.exclude(ERASED).values_list("id", "table_id", "key").iterator(5000):
        ids.append(pk)
        records[table].add(key)
    statuses.move(erased, Status.WITHDRAWN)
    statuses.move(ids, Status.PENDING, decision=None, final=None, note=None, found=None)
    for table, keys in records.items():
        if table:
            withdraw_misfits(table, Proposal.objects.filter(sql.Among("id", ids)))
            rivals = Rivals(act, table)
            for batch in sql.batched(keys, 5000):
                rivals.readmit(batch)
    return len(ids)
