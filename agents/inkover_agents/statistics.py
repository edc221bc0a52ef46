"""How an agent fares in review, from the tallies alone."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from django.db.models import Count, Sum

from inkover_agents.models import Agent, Run
from inkover_agents.models.fields import MICRO
from inkover_staging.models import Dataset, Tally

VERSIONS = 10
DECIDED = ("approved", "corrected", "rejected", "rolled_back")


@dataclass
class Rate:
    counts: Counter[str] = field(default_factory=Counter)

    @property
    def accepted(self) -> int:
        """Approved as the agent proposed it, and not rolled back."""
        return self.counts["approved"]

    @property
    def decided(self) -> int:
        return sum(self.counts[status] for status in DECIDED)

    @property
    def percent(self) -> float | None:
        return 100 * self.accepted / self.decided if self.decided else None


@dataclass
class Standing(Rate):
    """Of one version."""

    version: int = 0
    runs: int = 0
    tokens: int = 0
    cost: float | None = None
    fields: dict[str, Rate] = field(default_factory=dict)

    @property
    def tokens_each(self) -> float | None:
        return self.tokens / self.accepted if self.accepted else None

    @property
    def cost_each(self) -> float | None:
        return self.cost / self.accepted if self.accepted and self.cost is not None else None


def acceptance(agent: Agent) -> list[Standing]:
    """For its latest versions that have run, newest first. Test runs do not count."""
    runs = Run.objects.filter(agent=agent).exclude(options__has_key="test")
    used = runs.values_list("version__number").annotate(Count("pk"), Sum("tokens"), Sum("micros"))
    standings = {
        number: Standing(version=number, runs=count, tokens=tokens, cost=None if micros is None else micros / MICRO)
        for number, count, tokens, micros in used.order_by("-version__number")[:VERSIONS]
    }
    names = dict(Dataset.objects.filter(organization=agent.organization_id).values_list("pk", "name"))
    for number, standing in standings.items():
        own = Tally.objects.filter(changeset__in=runs.filter(version__number=number).values("changeset"), count__gt=0)
        rates: dict[str, Rate] = defaultdict(Rate)
        for dataset, name, status, count in own.values_list("dataset_number", "field", "status").annotate(Sum("count")):
            rates[f"{names.get(dataset, 'actions')}: {name or 'whole records'}"].counts[status] += count
            standing.counts[status] += count
        standing.fields = dict(sorted(rates.items()))
    return list(standings.values())
