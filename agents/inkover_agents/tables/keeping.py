"""Turning answers into proposals. They, their marks and the end of their questions commit together, so once."""

from collections import Counter
from typing import Any

from inkover_agents import evidence
from inkover_agents.models import Errand, Pass, Question
from inkover_agents.tables import marks
from inkover_agents.tables.asking import Findings, Questions
from inkover_agents.tables.job import Job, Shown
from inkover_agents.tables.wire import Finding
from inkover_agents.text import storable
from inkover_staging import sql

PAGE = 2000


def change_of(job: Job, finding: Finding, shown: Shown) -> dict[str, Any]:
    """All of a change but its key."""
    change = {"values": finding.values, "reason": finding.reason, "confidence": finding.confidence}
    sources = [value for name, value in shown.items() if name != job.word("rejected")]
    return change | ({"evidence": evidence.check(finding.quote, sources)} if finding.quote else {})


def keep(job: Job, pass_id: int, questions: Questions, findings: Findings) -> None:
    """The caller holds a transaction, the organization's clock, and these questions."""
    changes = {number: change_of(job, finding, questions[number]) for number, finding in findings.items()}
    errands = Errand.objects.filter(within=pass_id, question__in=list(findings), error=None)
    outcomes: Counter[str] = Counter()
    done = failed = 0
    # Any number of records may share a question. Each page takes its errands out of the query.
    while page := list(errands.order_by("question", "pk").values_list("pk", "question", "key", "state")[:PAGE]):
        errors = {key: findings[number].error for _, number, key, _ in page if findings[number].error}
        by_step: dict[int | None, list[dict[str, Any]]] = {}
        for _, number, key, _ in page:
            if findings[number].values:
                by_step.setdefault(findings[number].step, []).append({"key": key} | changes[number])
        for step, staged in by_step.items():
            for outcome in job.context.stage(job.dataset.name, staged, step=step):
                outcomes[outcome.status] += 1
                errors |= {outcome.key: outcome.reason} if outcome.status == "invalid" else {}
        good = [errand for errand in page if errand[2] not in errors]
        marks.save(job, [(key, marks.with_proposals(state, findings[n].texts)) for _, n, key, state in good])
        Errand.objects.filter(sql.Among("id", [errand[0] for errand in good])).delete()
        for error in set(errors.values()):
            ids = [pk for pk, _, key, _ in page if errors.get(key) == error]
            Errand.objects.filter(sql.Among("id", ids)).update(error=storable(error or ""))
        done, failed = done + len(good), failed + len(errors)
        if len(page) < PAGE:
            break
    Question.objects.filter(within=pass_id, number__in=list(findings)).delete()
    row = Pass.objects.get(pk=pass_id)
    row.done, row.failed, row.answered = row.done + done, row.failed + failed, row.answered + len(findings)
    row.outcomes = dict(outcomes + Counter(row.outcomes))
    row.save(update_fields=["done", "failed", "answered", "outcomes"])
