"""Checking proposals, the ledger and live data against each other."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import orjson
from django.db import connection, transaction
from django.db.models import Count

from inkover_approvals.cells import Cell, Entry, replay
from inkover_staging import alterations, datasets, garbage, ledger, sql
from inkover_staging.models import OPEN, Changeset, LedgerEntry, Op, Proposal, Status, Table, Tally

APPLIED = (Status.APPROVED, Status.CORRECTED)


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
            for records in sql.batched(_histories(table), 2000):
                _check_records(findings, table, records, written)
                garbage.sweep()
        findings.problems += [*_check_applied(written), *_check_tallies()]
    return findings


def _histories(table: Table) -> Iterator[tuple[str, list[Any]]]:
    columns = ("key", "number", "changeset_id", "decision_id", "cause", "writes", "marks", "model_id", "id")
    rows = LedgerEntry.objects.filter(table=table).order_by("key", "number").values_list(*columns).iterator(2000)
    if altered := alterations.of(table.pk):
        rows = ((*r[:5], altered.writes(r[8], r[5]), altered.marks(r[8], r[6]), r[7]) for r in rows)
    return ((key, list(entries)) for key, entries in groupby(rows, lambda row: row[0]))


def _check_records(findings: Findings, table: Table, records: list[Any], written: Counter[int]) -> None:
    standing: dict[int, list[bool]] = defaultdict(list)
    by_model: dict[int, dict[str, ledger.Marks]] = defaultdict(dict)
    for key, rows in records:
        findings.entries += len(rows)
        cells = replay(Entry._make((*row[1:5], row[5] and orjson.loads(row[5]))) for row in rows)
        by_model[rows[-1][7]][key] = marks = orjson.loads(rows[-1][6] or "{}")
        if [row[1] for row in rows] != list(range(1, len(rows) + 1)):
            findings.problems.append(f"{table} {key}: its ledger entries have a gap.")
        if {name: [cell.top().value, cell.top().how] for name, cell in cells.items()} != {
            n: m[:2] for n, m in marks.items()
        }:
            findings.problems.append(f"{table} {key}: its newest ledger entry disagrees with its history.")
        for proposal, states in _applications(cells).items():
            standing[proposal] += states
    known = Proposal.objects.filter(sql.Among("id", standing)).values_list("id", "status", "changeset_id")
    for pk, status, changeset in known:
        written[changeset] += status in APPLIED
        states = standing.pop(pk)
        if len(states) > 1:
            findings.problems.append(f"Proposal {pk} was applied {len(states)} times.")
        elif status not in (APPLIED if states[0] else (Status.ROLLED_BACK,)):
            findings.problems.append(
                f"Proposal {pk} is {status}, but its write {'stands' if states[0] else 'was rolled back'}."
            )
    findings.problems += [f"The ledger names proposal {pk}, which does not exist." for pk in standing]
    for model, marks_by_key in by_model.items():
        findings.outside += _count_outside(model, marks_by_key)


def _applications(cells: dict[str, Cell]) -> dict[int, list[bool]]:
    """For each proposal, and each time that it was applied and not undone: whether it has yet to be rolled back."""
    found: dict[int, dict[int, bool]] = defaultdict(dict)
    for cell in cells.values():
        undone = {number for by, numbers in cell.lifted.items() if by < 0 for number in numbers}
        for write in cell.writes:
            if write.proposal and write.number not in undone:
                found[write.proposal][write.number] = write.number not in cell.lifted.get(
                    write.entry.changeset or 0, ()
                )
    return {proposal: list(states.values()) for proposal, states in found.items()}


def _count_outside(model_id: int, marks_by_key: dict[str, ledger.Marks]) -> int:
    if (shape := datasets.shape_for(Table.objects.get(pk=model_id).label)) is None:
        return 0
    rows, count = shape.read(marks_by_key), 0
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
    for pk in Proposal.objects.filter(op=Op.ACTION, status=Status.APPROVED, deliveries=None).values_list(
        "id", flat=True
    ):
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
