"""A feed stage from start to end. The whole file is read before anything is staged, so a broken one stages nothing."""

import re
import tempfile
from collections import Counter
from contextlib import closing
from dataclasses import replace
from typing import IO, Any

from django.db import transaction

from inkover_agents.endings import Failed
from inkover_agents.feeds import fetching, reports, schema
from inkover_agents.feeds.cells import Unreadable
from inkover_agents.feeds.mapping import Fields
from inkover_agents.feeds.scratch import Scratch
from inkover_agents.models import FeedRow, Intake
from inkover_agents.runtime.context import RunContext
from inkover_agents.workflows.schema import Stage
from inkover_staging import garbage, sql
from inkover_staging.errors import InkoverError, InvalidInput, LimitReached
from inkover_staging.tables.files import Hints, open_sheet, with_hints_named
from inkover_staging.tables.sheet import MAX_RECORDS, Batch
from inkover_staging.words import shorten

BATCH = 4000
MAX_CELL_LENGTH = 2000  # In the report.
COUNTS = ("rows", "matched", "created", *FeedRow.Problem.values)

_MARKUP = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype|html|head|\?xml)", re.IGNORECASE)


def run_feed(context: RunContext, stage: Stage, step: int) -> dict[str, Any]:
    if hasattr(context, "answer_case"):  # A test case brings its own record.
        return dict.fromkeys(COUNTS, 0)
    try:
        with closing(Scratch()) as scratch:
            return _Feed(context, stage, step, scratch).run()
    except InkoverError as error:
        said = with_hints_named(str(error), lambda hint: f"`{hint}`")
        raise Failed(f"The feed {stage['name']} failed. {said}") from None


class _Feed:
    def __init__(self, context: RunContext, stage: Stage, step: int, scratch: Scratch) -> None:
        self.stage, self.step, self.scratch = stage, step, scratch
        self.plan = schema.plan(stage, context.datasets)
        datasets = {self.plan.dataset.name: self.plan.dataset}
        self.context = replace(context, blueprint=replace(context.blueprint, datasets=datasets))
        self.counts = Counter(dict.fromkeys(COUNTS, 0))

    def run(self) -> dict[str, Any]:
        with tempfile.TemporaryFile() as file:
            self.label = fetching.fetch(self.context, self.stage["source"], file)
            notes = self._read(file)
        for batch in self.scratch.batches():
            self.context.check()
            self.scratch.add_lines(self.fields.names(batch))
        self.records = self.scratch.index(self.fields.records())
        self.scratch.join(self.records)
        about = {"stage": self.stage["name"], "header": self.fields.header, "notes": notes, "counts": self.counts}
        self.intake = Intake.objects.update_or_create(run=self.context.run, step=self.step, defaults=about)[0]
        self.intake.rows.all().delete()  # A run that is resumed reads the feed again.
        for batch in self.scratch.batches():
            self.context.check()
            with transaction.atomic(), garbage.deferred():
                self._take(batch)
        return self._result()

    def _read(self, file: IO[bytes]) -> list[str]:
        if _MARKUP.match(file.read(200)):
            raise InvalidInput(
                "The source is a web page or XML, such as a login page. A feed is CSV, XLSX or JSON Lines."
            )
        file.seek(0)
        sample, read = self.context.run.options.get("sample"), 0
        hints: Any = {name: self.stage[name] for name in Hints.__annotations__ if name in self.stage}
        with open_sheet(file, short_rows=True, **hints) as sheet:
            self.fields = Fields(self.plan, self.stage, sheet.names, self.scratch, self.context.check)
            rows = (pair for batch in sheet.batches for pair in zip(batch.rows, batch.lines, strict=True))
            for pairs in sql.batched(rows, BATCH):
                self.context.check()
                batch = Batch([row for row, _ in pairs], [line for _, line in pairs])
                self.fields.observe(batch)  # A sample too goes by the conventions of the whole file.
                room = BATCH if sample is None else sample - read
                if room > 0:
                    self.scratch.keep(Batch(batch.rows[:room], batch.lines[:room]))
                read += len(pairs)
                if read > MAX_RECORDS:
                    raise LimitReached(f"The file has more than the limit of {MAX_RECORDS:,} rows.")
        tried = [f"This was a sample: the first {sample:,} of {read:,} rows."] if sample and sample < read else []
        return [*sheet.notes, *self.fields.notes(), *tried]

    def _take(self, batch: Batch) -> None:
        found, faults, changes, lines = self.scratch.found(batch), {}, [], []
        for line, row in zip(batch.lines, batch.rows, strict=True):
            own: list[Unreadable] = []
            try:
                if change := self._change(row, found.get(line), own):
                    changes.append(change)
                    lines += [line] * (1 if "op" in change else len(change["values"]))
            except Unreadable as error:
                own.append(error)
            if own:
                faults[line] = own
        outcomes = self.context.stage(self.plan.dataset.name, changes, step=self.step) if changes else []
        for line, outcome in zip(lines, outcomes, strict=True):
            if outcome.status == "invalid":
                faults.setdefault(line, []).append(Unreadable(outcome.reason))
        self.counts.update([outcome.status for outcome in outcomes if outcome.status != "invalid"])
        self.counts.update(rows=len(batch.rows), created=sum(not o.field and o.status == "pending" for o in outcomes))
        self._report(batch, faults)

    def _change(self, row: list[str], found: Any, faults: list[Unreadable]) -> dict[str, Any] | None:
        if found is None:
            self.fields.name(row)  # Only a row without a name is not found, and this raises why it has none.
        line, key, first, last, differ = found
        if key == "":
            keys = ", ".join(self.records.find(self.fields.name(row)))
            raise Unreadable(
                f"Several records have this {self._matched_on}, such as those with the keys {keys}.", "ambiguous"
            )
        if key is None and not self.stage.get("create"):
            raise Unreadable(f"No record has this {self._matched_on}.", "unmatched")
        if differ:
            raise Unreadable(
                f"Lines {first} and {last} have the same {self._matched_on}, and it comes with different values.",
                "ambiguous",
            )
        self.counts["matched"] += key is not None
        if first and first != line:
            return None  # The same row once more.
        values, reason = self.fields.values(row, faults, new=key is None), f"{self.label}, line {line}"
        if key is None:
            return None if faults else {"op": "create", "values": values, "reason": reason}
        return {"key": key, "values": values, "reason": reason} if values else None

    @property
    def _matched_on(self) -> str:
        return " and ".join(field.name for field in self.fields.match)

    def _report(self, batch: Batch, faults: dict[int, list[Unreadable]]) -> None:
        rows = []
        for line, row in zip(batch.lines, batch.rows, strict=True) if faults else ():
            if own := faults.get(line):
                cells = [shorten(cell, MAX_CELL_LENGTH) for cell in row]
                key = ", ".join(cells[field.place].strip() for field in self.fields.match)
                problem = min(fault.problem for fault in own)
                rows.append((self.intake.pk, line, problem, key, " ".join(f.reason for f in own), sql.dumps(cells)))
        sql.insert(FeedRow, ["intake_id", "line", "problem", "key", "reason", "cells"], rows)
        self.counts.update(row[2] for row in rows)
        Intake.objects.filter(pk=self.intake.pk).update(counts=self.counts)

    def _result(self) -> dict[str, Any]:
        counts, listed = self.counts, self.intake.rows.order_by("pk")
        if counts.keys() == set(COUNTS) and 0 < counts["rows"] == counts["invalid"] + counts["ambiguous"]:
            raise InvalidInput(f"None of its rows could be used. Line {listed[0].line}: {listed[0].reason}")
        unmatched = reports.bounded(listed.filter(problem="unmatched"), 20) if counts["unmatched"] else []
        return dict(counts) | ({"unmatched_rows": [row["values"] for row in unmatched]} if unmatched else {})
