"""Going through the table once, to find the records that are due and the distinct questions among them."""

import hashlib
import json
from collections.abc import Iterator

from django.db import transaction

from inkover_agents.feeds import reports
from inkover_agents.models import Errand, Pass, Question
from inkover_agents.tables import marks
from inkover_agents.tables.job import Job
from inkover_staging import changesets, effective, readings, sql
from inkover_staging.effective import Record


class Planner:
    def __init__(self, job: Job, row: Pass) -> None:
        self.job, self.row, self.options = job, row, job.context.run.options
        self.limit = min(filter(None, [job.stage.get("limit"), self.options.get("sample")]), default=None)
        self.afresh = bool(self.options.get("afresh")) or not job.stage.get("incremental", True)
        self.numbers: dict[bytes, int] = {}  # Of questions, by their digest.
        self.beyond = 0

    def plan(self) -> None:
        job, row = self.job, self.row
        for model in (Question, Errand):  # Of a worker that died while planning.
            model.objects.filter(within=row.pk).delete()
        row.records = row.questions = row.skipped = 0
        token = changesets.current_token(job.context.run.organization_id)
        for page in self._pages():
            job.context.check()
            self._take(page, token)
            if row.records == self.limit and "sample" not in self.options:
                break
        row.planned = True
        if self.beyond and "sample" in self.options:
            rest = {"records": self.beyond, "questions": len(self.numbers) - row.questions}
            row.rest = {name: min(count, job.stage.get("limit", count)) for name, count in rest.items()}
        row.save()

    def _pages(self) -> Iterator[list[Record]]:
        job, keys = self.job, self._keys()
        for records in [job.records()] if keys is None else job.dataset.shape.narrow(job.records(), keys):
            yield from effective.pages(job.dataset, records)

    def _keys(self) -> list[str] | None:
        """Of the only records that it may take, if it may not take all."""
        job = self.job
        if "retry" in self.options:
            tried = Errand.objects.filter(within__run=self.options["retry"], within__stage=job.name)
            failed = tried.filter(within__table=job.dataset.row.table_id).exclude(error=None)
            return sorted(set(failed.values_list("key", flat=True)))
        if "changed_by" in job.stage:
            steps = reports.steps_of(job.context.run, job.stage["changed_by"])
            return sorted({key for key, _, _ in job.context.staged_by(steps)})
        return None

    def _take(self, page: list[Record], token: int) -> None:
        job, row = self.job, self.row
        known = marks.load(job, [record.key_text for record in page])
        questions, errands, baselines, read = [], [], [], {}
        for record, found in zip(page, job.look_up(page), strict=True):
            state, then = marks.state_of(job, record, found), known.get(record.key_text)
            if not marks.is_due(record, state, then, afresh=self.afresh):
                row.skipped += 1
                if marks.is_outdated(record, state, then):
                    baselines.append((record.key_text, state.dump()))
                continue
            shown = json.dumps(job.show(record, found), separators=(",", ":"))
            digest = hashlib.blake2b(shown.encode(), digest_size=16).digest()
            number = self.numbers.setdefault(digest, len(self.numbers))
            if row.records == self.limit:
                self.beyond += 1
                continue
            if number == row.questions:
                questions.append((row.pk, number, shown))
                row.questions += 1
            errands.append((row.pk, number, record.key_text, state.dump()))
            read[record.key_text] = record.live_text
            row.records += 1
        with transaction.atomic():
            if read:
                readings.remember(job.context.changeset.pk, job.dataset.row.table_id, read, token)
            job.context.check()
            sql.insert(Question, ["within_id", "number", "shown"], questions)
            sql.insert(Errand, ["within_id", "question", "key", "state"], errands)
            marks.save(job, baselines)
            row.save(update_fields=["records", "questions", "skipped"])
