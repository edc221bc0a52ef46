"""Other runs' proposals for the same cells, which follow from what a person decides about a cell."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from django.db.models import QuerySet

from inkover_approvals.acts import Act
from inkover_approvals.selection import bind
from inkover_staging import ledger, sql, statuses
from inkover_staging.columns import Text
from inkover_staging.models import OPEN, Dataset, Proposal, Status, Tally
from inkover_staging.tables.carrying import withdraw_misfits
from inkover_staging.unapplied import unapplied

# A decided proposal's id, key, op and field, and the value that was decided on.
Decided = tuple[int, str, str, str, Text]


def datasets_with_open(act: Act, table_id: int, *, besides: int | None = None) -> list[Dataset]:
    """The organization's datasets on this table that have anything open. Most of the time there are none."""
    tallies = Tally.objects.filter(status__in=OPEN, count__gt=0).exclude(changeset=besides)
    on_table = act.organization.datasets.filter(table=table_id)
    return list(on_table.filter(pk__in=tallies.values("dataset_number")))


def open_on(datasets: Sequence[Dataset], keys: Iterable[str], condition: str = "TRUE", besides: int = 0) -> list[Any]:
    within = f"dataset_id IN ({', '.join(str(dataset.pk) for dataset in datasets)}) AND {condition}"
    columns = "id, key, op, field, value, status, tick, dataset_id, changeset_id"
    return unapplied(datasets[0].table_id, keys, columns, within, besides=besides)


def supersede(
    act: Act,
    datasets: Sequence[Dataset],
    changeset_id: int,
    decided: Sequence[Decided],
    *,
    shown_until: int | None,
    only_equal: bool = False,
) -> None:
    """Settle other changesets' proposals for the same things. What came after `shown_until` was not seen, and stays."""
    found = open_on(datasets, {one[1] for one in decided}, "status <> 'rejected'", besides=changeset_id)
    contested = {row[1] for row in found}
    winners = {one[1:4]: (one[0], one[4]) for one in decided if one[1] in contested}
    beaten, unseen = [], set()
    for pk, key, op, field, value, status, tick, *_ in found:
        if (winner := winners.get((key, op, field))) is None:
            continue
        shown = status != Status.OVERRULED and (shown_until is None or tick <= shown_until)
        if value == winner[1] or op == "delete" or (op == "update" and shown and not only_equal):
            beaten.append((winner[0], pk))
        elif op == "update" and not only_equal:
            unseen.add(key)
    statuses.move([pk for _, pk in beaten], Status.SUPERSEDED, decision=act.decision)
    statuses.annotate(["decided_by_id"], beaten)
    if unseen:
        resettle(act, datasets, unseen)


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


def resettle(act: Act, datasets: Sequence[Dataset], keys: Collection[str]) -> None:
    """Sort these records' open values anew into pending and overruled, after their answers have changed."""
    found = open_on(datasets, keys, "op = 'update'") if datasets else []
    waiting = defaultdict(list)
    for row in found:
        if row[5] in (Status.PENDING, Status.OVERRULED):
            waiting[row[7]].append(row)
    moves = defaultdict(list)
    for dataset in datasets:
        if (rows := waiting[dataset.pk]) and (bound := bind(dataset)):
            records = {row[1] for row in rows}
            live = bound.shape.read(records, {row[3] for row in rows} & bound.shape.columns.keys())
            heads = act.ledger.heads(bound.shape, records)
            for pk, key, _, field, value, status, *_ in rows:
                mark, now = heads.get(key, ledger.NO_HEAD)[1].get(field), live.get(key, {}).get(field)
                answered = value != now and ledger.overrules(mark, now, field in bound.registration.changing)
                if answered != (status == Status.OVERRULED):
                    moves[Status.OVERRULED if answered else Status.PENDING].append(pk)
    for status, ids in moves.items():
        statuses.move(ids, status)


def requeue(act: Act, proposals: QuerySet[Proposal]) -> int:
    """Put proposals back in the queue, as far as what people have said in the meantime allows."""
    records = defaultdict(set)
    ids = []
    for pk, table, key in proposals.values_list("id", "table_id", "key").iterator(5000):
        ids.append(pk)
        records[table].add(key)
    statuses.move(ids, Status.PENDING, decision=None, final=None, note=None, found=None)
    for table, keys in records.items():
        if table:
            withdraw_misfits(table, Proposal.objects.filter(sql.Among("id", ids)))
        datasets = datasets_with_open(act, table) if table else []
        for batch in sql.batched(keys, 5000) if datasets else ():
            resettle(act, datasets, batch)
            _drop_settled(act, datasets, batch)
    return len(ids)


def _drop_settled(act: Act, datasets: Sequence[Dataset], keys: list[str]) -> None:
    """Supersede what has been rejected in the meantime, or staged anew by its own changeset."""
    found = open_on(datasets, keys)
    rejected = {tuple(row[1:5]): row[0] for row in found if row[5] == Status.REJECTED}
    waiting = [row for row in found if row[5] in OPEN]
    newest = {(row[8], *row[1:4]): row[0] for row in waiting}
    settled = [
        (rejected.get(tuple(row[1:5])), row[0])
        for row in waiting
        if tuple(row[1:5]) in rejected or newest[row[8], *row[1:4]] != row[0]
    ]
    statuses.move([pk for _, pk in settled], Status.SUPERSEDED, decision=act.decision)
    statuses.annotate(["decided_by_id"], settled)
