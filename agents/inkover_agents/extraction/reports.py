"""What became of each document and field. It is kept in the run's steps, from which the output and the page come."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from django.db.models import QuerySet

from inkover_agents.models import Run, Step, StepKind
from inkover_staging.documents import evidence
from inkover_staging.models import Document
from inkover_staging.stager import Outcome
from inkover_staging.words import shorten

if TYPE_CHECKING:
    from inkover_agents.extraction.reading import Finding
    from inkover_agents.runtime.context import RunContext

MAX_LISTED = 20
# A document is reported by the first of these that one of its values has.
_OUTCOMES = {"pending": "staged", "overruled": "staged", "invalid": "failed", "rejected": "rejected"}


def key_of(document: Document) -> str:
    return f"document {document.pk}#read"


def steps_of(run: Run) -> QuerySet[Step]:
    return run.steps.filter(kind=StepKind.STAGE, key__endswith="#read", data__isnull=False).order_by("number")


def reason(document: Document, findings: Mapping[str, "Finding"]) -> str:
    """The queue's search finds the doubtful ones by these words."""
    unsure = [name for name, one in findings.items() if one.result == "found" and not all(one.trust)]
    return f"From {document}." + f" Check by hand: {', '.join(unsure)}." * bool(unsure)


def of_document(document: Document, findings: Mapping[str, "Finding"], outcomes: list[Outcome]) -> dict[str, Any]:
    fields = {
        name: {"verdict": evidence.verdict(one.evidence), "value": one.value and shorten(one.value, 200)}
        | {part: one.evidence[part] for part in ("page", "note") if part in one.evidence}
        for name, one in findings.items()
    }
    failure = next((one.evidence["note"] for one in findings.values() if one.result == "failed"), None)
    if not findings:
        outcome, note = "unreadable", document.problem or "It was deleted."
    elif not outcomes:
        outcome, note = ("failed", failure) if failure else ("nothing", "")
    else:
        first = next((one for status in _OUTCOMES for one in outcomes if one.status == status), outcomes[0])
        outcome, note = _OUTCOMES.get(first.status, "known"), first.reason
    return evidence.named(document) | {"outcome": outcome, "note": note, "fields": fields}


def summary(context: "RunContext", plan: Mapping[str, Any]) -> dict[str, Any]:
    outcomes: Counter[str] = Counter()
    fields: dict[str, Counter[str]] = defaultdict(Counter)
    problems = []
    reports: Any = steps_of(context.run).filter(key__startswith=context.prefix).values_list("data", flat=True)
    for report in reports:
        outcomes[report["outcome"]] += 1
        for name, one in report["fields"].items():
            fields[name][one["verdict"]] += 1
        if report["outcome"] in ("failed", "unreadable"):
            problems.append({part: report[part] for part in ("document", "file", "note")})
    extras = {"skipped": plan["skipped"], "left": plan["left"], "fields": fields, "problems": problems[:MAX_LISTED]}
    return {"documents": outcomes.total(), **outcomes} | {name: part for name, part in extras.items() if part}
