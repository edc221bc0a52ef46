"""What waits for a person, and what has been decided. All of it comes from tallies and receipts."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import accumulate
from typing import Any

from django.db.models import Sum
from django.db.models.functions import TruncDate
from django.utils import timezone

from inkover_approvals.desk.scope import Scope
from inkover_approvals.models import ReceiptPage
from inkover_audit.log import Actor
from inkover_staging.models import OPEN, Changeset, Organization, Verb

DAYS = 30
LISTED = 8
# The plot's series: a verb, the outcome of its receipt that counts, and a label.
SERIES = [
    (Verb.APPROVE, "applied", "approved"),
    (Verb.CORRECT, "applied", "corrected"),
    (Verb.REJECT, "rejected", "rejected"),
    (Verb.ROLL_BACK, "restored", "rolled back"),
]


def waiting(organization: Organization, actor: Actor) -> dict[str, Any]:
    scope = Scope(organization, {})
    counts: Counter[int] = Counter()
    names, guarded = defaultdict(set), set()
    for bucket in scope.buckets:
        counts[bucket.changeset] += bucket.number
        names[bucket.changeset].add(scope.names.get(bucket.dataset, "outside actions"))
        if (dataset := scope.datasets.get(bucket.dataset)) and dataset.four_eyes:
            guarded.add(bucket.changeset)
    newest = Changeset.objects.filter(pk__in=list(counts)[:LISTED]).order_by("-pk")
    return {
        "open": {status: scope.tallied(status) for status in OPEN},
        "waiting": [
            (one, counts[one.pk], ", ".join(sorted(names[one.pk])), one.pk in guarded and one.actor_id == actor.pk)
            for one in newest
        ],
        "more_waiting": max(len(counts) - LISTED, 0),
    }


@dataclass
class Day:
    day: date
    parts: list[tuple[str, int, str, str]]  # A label, a count, and the top and height of its bar, out of 100.

    @property
    def told(self) -> str:
        counts = ", ".join(f"{count:,} {label}" for label, count, _, _ in self.parts)
        return f"{self.day.day} {self.day:%b}: {counts or 'nothing'}"


def _stack(counts: dict[str, int], top: int) -> list[tuple[str, int, str, str]]:
    ends = zip(counts.items(), accumulate(counts.values()), strict=True)
    return [(label, n, f"{100 - 100 * end / top:.2f}", f"{100 * n / top:.2f}") for (label, n), end in ends if n]


def plot(organization: Organization) -> dict[str, Any]:
    now = timezone.now()
    today = timezone.localdate() if timezone.is_aware(now) else now.date()
    pages = ReceiptPage.objects.filter(decision__organization=organization, decision__at__gt=now - timedelta(DAYS))
    rows = pages.filter(outcome__in={outcome for _, outcome, _ in SERIES}).annotate(day=TruncDate("decision__at"))
    counts = {row[:3]: row[3] for row in rows.values_list("day", "decision__verb", "outcome").annotate(Sum("count"))}
    days = [today - timedelta(back) for back in reversed(range(DAYS))]
    table = {day: {label: counts.get((day, verb, outcome), 0) for verb, outcome, label in SERIES} for day in days}
    top = max(sum(row.values()) for row in table.values())
    return {
        "days": [Day(day, _stack(row, top)) for day, row in table.items()],
        "top": top,
        "totals": {label: sum(row[label] for row in table.values()) for _, _, label in SERIES},
    }
