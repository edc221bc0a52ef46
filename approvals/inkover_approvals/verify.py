"""Checking proposals, the ledger and live data against each other."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import orjson
from django.db import connection, transaction
from django.db.models import Count

from inkover_approvals.cells import Cell, Entry, replay
from inkover_staging import alterations, datasets, garbage, ledger, sql, statuses
from inkover_staging.models import (
    OPEN,
    UNAPPLIED,
    Changeset,
    LedgerEntry,
    Op,
    Proposal,
    Status,
    Table,
    Tally,
    UnappliedRecord,
)

APPLIED, ROLLED_BACK = {Status.APPROVED.value, Status.CORRECTED.value}, {Status.ROLLED_BACK.value}
ENTRIES_AT_ONCE = 5000

History = tuple[list[Entry], int]  # A record's entries, and the id of the model that wrote the last.
Applications = dict[int, list[bool]]  # By proposal.


@dataclass
class Findings:
    problems: list[str] = field(default_factory=list)
    entries: int = 0
    # Cells and records that other code has changed since the ledger's last word. That is no fault.
    outside: int = 0


def verify() -> Findings:
    """For the operator: it covers every organization, and names keys but no values."""
    findings, nested = Findings(), connection.in_atomic_block
    written: Counter[int] = Counter()
    with transaction.atomic(), garbage.deferred():
        if sql.on_postgres() and not nested:
            sql.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        for table in Table.objects.all():
            for histories in _histories(table):
                _check_records(findings, table, histories, written)
                garbage.sweep()
        findings.problems += [*_check_applied(written), *_check_tallies(), *_check_unapplied()]
    return findings


def _histories(table: Table) -> Iterator[dict[str, History]]:
    """Whole histories, by key, some thousands of entries at a time."""
    query = (
        f"SELECT key, id, model_id, number, changeset_id, decision_id, cause, writes FROM {ledger.TABLE} "
        "WHERE table_id = %s ORDER BY key, number"
    )
    altered, make = alterations.of(table.pk), tuple.__new__
    for rows in sql.stream(query, [table.pk], ENTRIES_AT_ONCE, together=0):
        entries, models = defaultdict(list), {}
        for key, pk, model, number, changeset, decision, cause, stored in rows:
            models[key] = model
            writes = altered.writes(pk, stored) if altered else stored
            entries[key].append(make(Entry, (number, changeset, decision, cause, writes and orjson.loads(writes))))
        yield {key: (entries[key], models[key]) for key in entries}


def _check_records(findings: Findings, table: Table, histories: dict[str, History], written: Counter[int]) -> None:
    heads, applications = ledger.heads(table.pk, histories), defaultdict[int, list[bool]](list)
    by_model: dict[int, dict[str, ledger.Marks]] = defaultdict(dict)
    for key, (entries, model) in histories.items():
        findings.entries += len(entries)
        by_model[model][key] = marks = heads[key][1]
        if (entries[0].number, entries[-1].number) != (1, len(entries)):  # A constraint keeps them distinct.
            findings.problems.append(f"{table} {key}: its ledger entries have a gap.")
        cells = replay(entries)
        tops = {name: [(top := cell.top()).value, top.how] for name, cell in cells.items()}
        if tops != {name: mark[:2] for name, mark in marks.items()}:
            findings.problems.append(f"{table} {key}: its newest ledger entry disagrees with its history.")
        for (proposal, _), stands in _applications(cells).items():
            applications[proposal].append(stands)
    findings.problems += _check_statuses(applications, written)
    for model, marks_by_key in by_model.items():
        findings.outside += _count_outside(model, marks_by_key)


def _applications(cells: dict[str, Cell]) -> dict[tuple[int, int], bool]:
    """By proposal and entry, each time that one was applied and not undone: whether it has yet to be rolled back."""
    found = {}
    for cell in cells.values():
        undone = [number for by, numbers in cell.lifted.items() if by < 0 for number in numbers] if cell.lifted else ()
        for write in cell.writes:
            if write.proposal and write.number not in undone:
                rolled_back = cell.lifted.get(write.entry.changeset or 0, ())
                found[write.proposal, write.number] = write.number not in rolled_back
    return found


def _check_statuses(applications: Applications, written: Counter[int]) -> Iterator[str]:
    """It also counts, by changeset, the applied proposals that it meets."""
    wanted = f"SELECT value FROM {sql.members('bigint')}"
    query = f"SELECT id, status, changeset_id FROM {statuses.TABLE} WHERE id IN ({wanted})"
    for pk, status, changeset in sql.fetch(query, [sql.listed(applications)]):
        written[changeset] += status in APPLIED
        stands, *again = applications.pop(pk)
        if again:
            yield f"Proposal {pk} was applied {1 + len(again)} times."
        elif status not in (APPLIED if stands else ROLLED_BACK):
            yield f"Proposal {pk} is {status}, but its write {'stands' if stands else 'was rolled back'}."
    yield from (f"The ledger names proposal {pk}, which does not exist." for pk in applications)


def _count_outside(model_id: int, marks_by_key: dict[str, ledger.Marks]) -> int:
    if (shape := datasets.shape_for(Table.objects.get(pk=model_id).label)) is None:
        return 0
    marked = {name for marks in marks_by_key.values() for name in marks}
    rows, count = shape.read(marks_by_key, marked & shape.columns.keys()), 0
    for key, marks in marks_by_key.items():
        if (row := rows.get(key)) is None:
            count += bool(marks) and marks.get(ledger.EXISTS, [ledger.PRESENT])[0] is not None
        else:
            count += sum(row.get(name, mark[0]) != mark[0] for name, mark in marks.items())
    return count


def _check_applied(written: Counter[int]) -> Iterator[str]:
    erased = LedgerEntry.objects.filter(writes=None).exclude(changeset=None).values("changeset_id")
    applied = Proposal.objects.filter(status__in=APPLIED).exclude(op=Op.ACTION)
    partly_erased = set(erased.values_list("changeset_id", flat=True))
    for changeset, count in applied.values_list("changeset_id").annotate(Count("id")).order_by():
        if count > written[changeset] and changeset not in partly_erased:
            yield f"Changeset {changeset}: {count - written[changeset]} applied proposals are not in the ledger."
    unsent = Proposal.objects.filter(op=Op.ACTION, status=Status.APPROVED, deliveries=None)
    for pk in unsent.values_list("id", flat=True):
        yield f"Proposal {pk} is an approved outside action that is not in the outbox."


def _check_tallies() -> Iterator[str]:
    counted = Proposal.objects.values_list("changeset_id", "dataset_id", "field", "status").annotate(n=Count("id"))
    real = {(changeset, dataset or 0, name, status): n for changeset, dataset, name, status, n in counted.order_by()}
    tallies = Tally.objects.exclude(count=0).values_list("changeset_id", "dataset_number", "field", "status", "count")
    for changeset in sorted({bucket[0] for bucket, _ in real.items() ^ {(row[:4], row[4]) for row in tallies}}):
        yield f"Changeset {changeset}: its tallies disagree with its proposals."
    rolled_back = set(Changeset.objects.exclude(rolled_back_at=None).values_list("id", flat=True))
    for changeset in sorted({bucket[0] for bucket in real if bucket[3] in OPEN} & rolled_back):
        yield f"Changeset {changeset} was rolled back, but still has open proposals."


def _check_unapplied() -> Iterator[str]:
    record = ("changeset", "table", "key")
    real = Proposal.objects.filter(status__in=UNAPPLIED, table__isnull=False).values_list(*record)
    listed = UnappliedRecord.objects.exclude(changeset=0).values_list(*record)  # Without the ballast.
    for changeset in sorted({row[0] for row in (*real.difference(listed), *listed.difference(real))}):
        yield f"Changeset {changeset}: its list of unapplied records disagrees with its proposals."
