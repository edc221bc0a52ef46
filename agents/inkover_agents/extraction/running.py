"""An `extract` stage from start to end. A document's proposals, its mark and its step commit together, so once."""

from collections import Counter
from concurrent import futures
from itertools import islice
from typing import Any

from django.db import transaction

from inkover_agents.endings import Failed, Stopped
from inkover_agents.extraction import reading, reports, schema
from inkover_agents.extraction.marks import Marks
from inkover_agents.extraction.reading import Finding, Reader
from inkover_agents.models import StepKind
from inkover_agents.runtime.context import RunContext
from inkover_agents.tables.crews import start_on
from inkover_agents.tables.job import CONCURRENCY
from inkover_staging import changesets, effective
from inkover_staging.changes import CheckedEvidence, by_field
from inkover_staging.documents.evidence import verdict
from inkover_staging.models import OPEN, Document
from inkover_staging.stager import Outcome
from inkover_staging.words import shorten

# With this many documents failed and none read, it is not the documents that are at fault.
HOPELESS = 8

Findings = dict[str, Finding]


def run_extraction(context: RunContext, stage: dict[str, Any]) -> dict[str, Any]:
    return _Extraction(context, stage).run()


class _Extraction:
    def __init__(self, context: RunContext, stage: dict[str, Any]) -> None:
        self.context, self.stage, self.marks = context, stage, Marks(context, stage)
        self.dataset, self.wanted = context.dataset(stage["extract"]), schema.wanted(stage, context.datasets)
        self.rehearses = bool({"test", "try"} & context.run.options.keys())  # Any document is due, and gets no mark.
        self.seen: Counter[str] = Counter()

    def run(self) -> dict[str, Any]:
        library = self.context.library.only(self.stage["from"])
        documents = library.in_sight(library.documents().order_by("pk"))
        due = documents if self.rehearses else self.marks.due(documents)
        most = min(filter(None, [self.stage.get("limit"), self.context.run.options.get("sample")]), default=None)
        plan = self.context.recall("plan")
        if plan is None:
            ids = [document.pk for document in due]
            taken = ids[:most]
            data = {"documents": taken, "skipped": len(documents) - len(ids), "left": len(ids) - len(taken)}
            label = f"Stage {self.stage['name']} has {len(taken):,} of {len(documents):,} documents to read"
            plan = self.context.log(StepKind.STAGE, label, data, key="plan")
        planned = set(plan.data["documents"])
        self._work([one for one in documents if one.pk in planned and not self.context.recall(reports.key_of(one))])
        result = reports.summary(self.context, plan.data)
        if result.get("failed") == result["documents"] > 0 and not plan.data["skipped"]:
            raise Failed(f"No document gave a usable answer. {result['problems'][0]['note']}")
        return result

    def _work(self, documents: list[Document]) -> None:
        """Read several at once, and keep them in their order, so that the first of two alike is the one staged."""
        lanes, waiting = self.stage.get("concurrency", CONCURRENCY), iter(documents)
        flying: list[tuple[Document, Findings, futures.Future[None]]] = []
        halt: BaseException | None = None
        with futures.ThreadPoolExecutor(lanes, f"inkover-extract-{self.context.run.pk}") as pool:
            while True:
                for document in () if halt else islice(waiting, lanes - len(flying)):
                    findings: Findings = {}
                    flying.append((document, findings, start_on(pool, self._read, document, findings)))
                if not flying:
                    break
                document, findings, future = flying.pop(0)
                if (error := future.exception()) is None:
                    try:
                        self._keep(document, findings)
                    except (Stopped, Failed) as ending:
                        error = ending
                halt = halt or error
        if halt:
            raise halt

    def _read(self, document: Document, findings: Findings) -> None:
        self.context.check()
        if document.state != Document.State.READY:
            return
        if document.key:  # What is live now is what a proposal replaces, however long the model takes.
            for records in self.dataset.shape.narrow(self.dataset.records(), [document.key]):
                effective.view(self.dataset, records, self.context.changeset)
        reader = Reader(self.context.below(f"document {document.pk}"), self.stage, document)
        if reader.passages:
            findings |= {wanted.name: reader.read(wanted) for wanted in self.wanted}

    def _keep(self, document: Document, findings: Findings) -> None:
        with transaction.atomic():
            changesets.tick(document.organization_id)
            outcomes = self._stage(document, findings)
            report = reports.of_document(document, findings, outcomes)
            troubled = report["outcome"] == "failed" or any(f.result == reading.FAILED for f in findings.values())
            if not troubled and not self.rehearses:
                leans = any(outcome.status == "unchanged" for outcome in outcomes)
                self.marks.save(document, outcomes[0].key if outcomes else "", leans_on_others=leans)
            label = f"Stage {self.stage['name']} read document {document.pk}: {report['outcome']}"
            self.context.log(StepKind.STAGE, label, report, key=reports.key_of(document))
        self.seen[report["outcome"]] += 1
        if self.seen["failed"] >= HOPELESS and self.seen.keys() <= {"failed", "unreadable"}:
            raise Failed(f"The first {HOPELESS} documents all failed. {report['note']}")

    def _stage(self, document: Document, findings: Findings) -> list[Outcome]:
        """Not in the document changes nothing. An empty value empties a record's field, if that may be empty."""
        values = {name: finding.value for name, finding in findings.items() if finding.result == reading.FOUND}
        rivalry = ""
        if document.key:
            emptied = [name for name, finding in findings.items() if finding.result == reading.EMPTY]
            values |= {name: "" for name in emptied if self.dataset.columns[name].field.blank}
            rivalry = self._weigh(document, findings, values)
        if not values:
            return []
        reason = reports.reason(document, {name: findings[name] for name in values}) + rivalry
        evidence = CheckedEvidence(fields={name: finding.evidence for name, finding in findings.items()})
        change = {"values": values, "evidence": evidence, "reason": reason}
        if document.key:
            change["key"] = document.key
        else:
            evidence.source, change["op"] = document.digest, "create"
            if any(column.name not in values for column in self.dataset.shape.key_columns):
                change["ref"] = f"document-{document.pk:010}"  # The queue goes by it.
        step = min(step for name in values if (step := findings[name].step))
        return self.context.stage(self.dataset.name, [change], step=step)

    def _weigh(self, document: Document, findings: Findings, values: dict[str, Any]) -> str:
        """Against what this run has verified in the record's other documents.

        A value that is not verified leaves `values`. For one that is and differs, this returns a warning.
        """
        mine = self.context.changeset.proposals.filter(table=self.dataset.row.table_id, key=document.key)
        rivalry = ""
        for earlier in mine.filter(status__in=OPEN, field__in=values).order_by("pk"):
            name, found = earlier.field, by_field(earlier.evidence).get(earlier.field)
            if not isinstance(found, dict) or "file" not in found or verdict(found) != "verified":
                continue
            says = f"{found['file']} gives {name} as {shorten(earlier.value or '', 200)}."
            if verdict(findings[name].evidence) != "verified":
                findings[name].evidence["note"] = f"Not staged, since {says}"
                del values[name]
            elif self.dataset.columns[name].parse(values[name]) != earlier.value:
                rivalry += f" Check by hand: {says}"
        return rivalry
