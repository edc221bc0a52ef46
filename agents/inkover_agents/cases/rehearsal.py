"""Running an agent on one test case. It sees the case's record in place of its table, and stages nothing."""

from collections.abc import Collection
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import QuerySet

from inkover_agents.blueprints import Blueprint
from inkover_agents.runtime.context import RunContext
from inkover_agents.tables.asking import Asker, Findings
from inkover_agents.tables.job import Job
from inkover_agents.text import as_text
from inkover_staging import effective, stage
from inkover_staging.changes import ChangeParser, explain
from inkover_staging.datasets import BoundDataset
from inkover_staging.errors import InvalidInput
from inkover_staging.shapes import Row
from inkover_staging.stager import Outcome


@dataclass
class Script:
    """What a case gives the agent, and what the agent would have staged."""

    input: str = ""
    dataset: str | None = None
    key: str = ""
    row: Row = field(default_factory=dict)
    values: Row = field(default_factory=dict)  # For the case's record.
    others: int = 0  # Changes to anything else.
    failure: str | None = None


@dataclass
class Rehearsal(RunContext):
    script: Script = field(default_factory=Script)

    @property
    def input(self) -> str:
        return self.script.input

    def dataset(self, name: str | None = None) -> BoundDataset:
        bound = super().dataset(name)
        return _stand_in(bound, self.script) if bound.name == self.script.dataset else bound

    def record(self, dataset: BoundDataset) -> effective.Record:
        row = {name: self.script.row[name] for name in dataset.columns}
        return effective.Record(dataset, self.script.key, row, {}, {}, [], False)

    def answer_case(self, job: Job) -> dict[str, Any]:
        """In place of a table stage's pass."""
        if job.dataset.name != self.script.dataset:
            return {"records": 0}
        record, findings = self.record(job.dataset), Findings()
        Asker(job).answer({0: job.show(record, job.look_up([record])[0])}, findings)
        self.script.values |= findings[0].texts
        self.script.failure = findings[0].error
        return {"records": 1} | ({"failed": 1} if findings[0].error else {"pending": len(findings[0].texts)})

    def _staging(self, verb: Any, *args: Any, **kwargs: Any) -> Any:
        self.check(may_drain=False)
        if verb is not stage.stage:
            self.script.others += 1
            return Outcome("pending", "", "", args[0])
        dataset, changes = args
        return [outcome for given in changes for outcome in self._note(dataset, ChangeParser(dataset).parse(given))]

    def _note(self, dataset: BoundDataset, change: Any) -> list[Outcome]:
        script, outcomes = self.script, []
        own = (dataset.name, change.key, change.op) == (script.dataset, script.key, "update")
        live = script.row if own else {}
        if not own and not change.error and change.op == "update" and not change.key.startswith("new:"):
            live = dataset.shape.read([change.key], dataset.writable, within=dataset.records()).get(change.key, {})
        for name, value in (change.values if change.op == "update" and change.values else {"": None}).items():
            problem = change.error or (change.errors or {}).get(name)
            status = "invalid" if problem else "unchanged" if name in live and live[name] == value else "pending"
            if own and not problem:
                script.values[name] = value
            elif status == "pending":
                script.others += 1
            outcomes.append(Outcome(status, problem or "", change.key, name))
        return outcomes


def _stand_in(dataset: BoundDataset, script: Script) -> BoundDataset:
    """The dataset, if the case's record were its only one and met every filter."""

    def rows(records: QuerySet[Any], names: Collection[str] | None = None) -> dict[str, Row]:
        key = dataset.shape.meta.pk
        conditions: list[Any] = records.query.where.children  # Paging asks for the keys after the last one.
        later = any(getattr(part, "lookup_name", "") == "gt" and getattr(part.lhs, "target", key) == key
                    for part in conditions)  # fmt: skip
        return {} if later else {script.key: {name: script.row[name] for name in names or () if name in script.row}}

    stand_in, shape = replace(dataset), copy(dataset.shape)
    vars(shape)["rows"] = rows
    vars(stand_in)["shape"] = shape
    return stand_in


def script_for(body: dict[str, Any], dataset: BoundDataset | None, blueprint: Blueprint) -> Script:
    """Raises InvalidInput if the record does not fit this version of the agent."""
    script = Script(body.get("input", ""))
    if dataset is None:
        return script
    script.dataset, given = dataset.name, body["record"]
    try:
        for name, column in dataset.columns.items():
            blank = "[]" if column.many else "" if column.is_text else None
            script.row[name] = column.parse(given[name], validate=False) if name in given else blank
    except ValidationError as error:
        raise InvalidInput(f"{name}: {explain(error)}") from None
    # A key that no record has, where the key says nothing, so that no answer or rejection gives the case away.
    parts = [script.row.get(column.name) or _spare_key(column) for column in dataset.shape.key_columns]
    script.key = parts[0] if len(parts) == 1 else as_text(parts)
    if blueprint.definition.workflow is None:
        script.input = f"{script.input}\n\nWork only on the record of {dataset.name} with the key {script.key}.".strip()
    return script


def _spare_key(column: Any) -> str:
    return "00000000-0000-0000-0000-000000000000" if column.field.get_internal_type() == "UUIDField" else "0"
