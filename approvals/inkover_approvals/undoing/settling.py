"""From plans for single records to steps that can all be taken: whatever is in the way is held, and planned again."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import starmap
from typing import Any

from django.db import transaction

from inkover_approvals.undoing import referrers
from inkover_approvals.undoing.misfits import misfits
from inkover_approvals.undoing.planner import plan
from inkover_approvals.undoing.plans import Hold, Order, Plan, Reconsider
from inkover_approvals.undoing.records import Record
from inkover_approvals.writing import obstacles, paths, writer
from inkover_approvals.writing.steps import Step, Trouble
from inkover_staging import ledger, sql
from inkover_staging.columns import ManyColumn, Text
from inkover_staging.models import Organization

Settled = list[tuple[Record, Plan, Step | None]]


class _Everything(dict[Any, Hold]):
    """Holds all of a record."""

    def __init__(self, reason: str) -> None:
        super().__init__(all=Hold("blocked", reason))

    def get(self, key: Any, default: Any = None) -> Hold:
        return self["all"]


def first_plan(record: Record, order: Order, holds: Any = None) -> Plan:
    if record.shape is None:
        holds = _Everything(f"Its table, {record.label}, no longer exists.")
    elif record.foreign:
        holds = _Everything("The record is no longer this organization's.")
    return plan(
        record.entries, record.head, record.row, record.shape.columns if record.shape else {}, order, holds or {}
    )


class Settler:
    def __init__(
        self,
        plans: dict[Record, Plan],
        order: Order,
        organization: Organization,
        *,
        write: bool,
        later: sql.Backlog | None = None,
    ) -> None:
        self.later = later
        self.plans, self.order, self.organization, self.write = plans, order, organization, write
        self.causes: dict[int, Hold] = {}
        self.cells: dict[Record, dict[str, Hold]] = defaultdict(dict)
        self.dirty: set[Record] = set()

    def settle(self) -> Settled:
        while True:
            steps = {record: _step(record, planned) for record, planned in self.plans.items() if planned.op}
            self._attempt({step: record for record, step in steps.items()})
            if not self.dirty:
                return [(record, planned, steps.get(record)) for record, planned in self.plans.items()]
            for record, planned in self.plans.items():
                if record in self.dirty or not self.causes.keys().isdisjoint(planned.causes):
                    self.plans[record] = first_plan(record, self.order, self.causes | self.cells[record])
            self.dirty = set()

    def _attempt(self, records: dict[Step, Record]) -> None:
        for record, planned in self.plans.items():
            if planned.causes and (record.shape is None or record.foreign):
                planned.holds = dict.fromkeys(planned.causes, Hold("blocked", f"Its {record.label} cannot be reached."))
            for cause, hold in (planned.holds or {}).items():
                self._hold_cause(record, cause, hold)
        for step, trouble in misfits(records):
            self._hold(records[step], step, trouble)
        if self.dirty:
            return
        steps = list(records)
        staying, after = referrers.check(steps, self.organization, loose=not self.order.redo)
        for step, reason in staying.items():
            self._hold(records[step], step, Trouble(reason), "kept")
        if self.dirty:
            return
        survey = self._survey(steps, records)
        if self.write and not self.dirty:
            self._write(steps, records, {step: after[step] + survey.after[step] for step in [*after, *survey.after]})

    def _survey(self, steps: list[Step], records: dict[Step, Record]) -> obstacles.Survey:
        """A restore that is ticked goes ahead without the optional links whose other end is gone."""
        survey = obstacles.survey(steps, self.organization, lock=self.write, foresee=True)
        optional = {
            s for s, names in survey.missing.items() if s.op == "restore" and all(_is_optional(s, n) for n in names)
        }
        if ticked := [
            s for s in optional if any(cause in self.order.ticked for cause in self.plans[records[s]].causes)
        ]:
            for step in ticked:
                step.values = step.values | dict(_without(step, survey.missing[step]))
                step.after = step.values
            survey = obstacles.survey(steps, self.organization, lock=self.write, foresee=True)
        for step, trouble in survey.troubles.items():
            self._hold(records[step], step, trouble, tickable=step in optional and step not in ticked)
        return survey

    def _write(self, steps: list[Step], records: dict[Step, Record], after: dict[Step, list[Step]]) -> None:
        """What the database or the model's own code refuses could not be foreseen. It is held, and all starts again."""
        if self.order.tentative and any(starmap(paths.runs_host_code, {(step.shape, step.op) for step in steps})):
            raise Reconsider
        rest = None if self.later is None else sql.Backlog()
        with transaction.atomic() if steps else nullcontext():
            if troubles := writer.write(steps, after, rest):
                transaction.set_rollback(True)
            elif rest and self.later is not None:
                self.later += rest
        for step, trouble in troubles.items():
            self._hold(records[step], step, trouble)

    def _hold(
        self, record: Record, step: Step, trouble: Trouble, outcome: str = "blocked", tickable: bool = False
    ) -> None:
        hold = Hold(outcome, trouble.reason, None, tickable)
        if step.op == "update":
            names = [name for name in trouble.columns if name in step.values] or step.values
            self.cells[record] |= dict.fromkeys(names, hold)
            self.dirty.add(record)
            return
        planned = self.plans[record]
        if not any(write.proposal and not name for write, name, *_ in planned.lines) and outcome == "blocked":
            hold = hold._replace(reason=f"Its {step.shape.meta.verbose_name} {step.key} cannot: {trouble.reason}")
        for cause in planned.causes:
            self._hold_cause(record, cause, hold)

    def _hold_cause(self, record: Record, cause: int, hold: Hold) -> None:
        if cause not in self.causes:
            self.causes[cause] = hold
            self.dirty.add(record)


def _step(record: Record, planned: Plan) -> Step:
    assert record.shape is not None
    row, marks = record.row or {}, planned.draft.marks
    loose = [
        n
        for n, mark in marks.items()
        if mark[1] == ledger.DERIVED and n not in planned.values and mark[0] == row.get(n)
    ]
    return Step(planned.op, record.shape, record.key, planned.values, loose, record.row, None, planned.follows)


def _is_optional(step: Step, name: str) -> bool:
    return name in step.shape.columns and (step.shape.columns[name].many or step.shape.columns[name].field.null)


def _without(step: Step, missing: dict[str, set[str]]) -> Sequence[tuple[str, Text]]:
    columns = [step.shape.columns[name] for name in missing]
    return [
        (c.name, c.join(set(c.targets(step.values[c.name])) - missing[c.name]) if isinstance(c, ManyColumn) else None)
        for c in columns
    ]
