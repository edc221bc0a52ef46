from typing import Any

from django.db import models
from simple_history.models import HistoricalRecords

from inkover_agents.models.fields import VerbatimJSONField
from inkover_audit.guards import append_only
from inkover_audit.models import Attributed
from inkover_staging.models import Organization


class SavedAgents(models.Manager["Agent"]):
    def get_queryset(self) -> models.QuerySet["Agent"]:
        return super().get_queryset().exclude(name=Agent.STAND_IN)


class Agent(models.Model):
    # Ends the name of one that stands for an agent token. No definition can have such a name.
    OUTSIDE = " (outside)"
    # Ships with Inkover. No definition can have this name either.
    BUILDER = "Builder (built in)"
    EDITABLE = ~models.Q(name__endswith=OUTSIDE) & ~models.Q(name=BUILDER)
    # Owns the runs that try drafts, with a version for each try. It has no live version, and no list shows it.
    STAND_IN = "a draft (tried)"

    organization = models.ForeignKey(Organization, models.PROTECT, related_name="agents")
    name = models.CharField(max_length=100)
    live = models.ForeignKey(
        "AgentVersion", models.PROTECT, null=True, related_name="+", help_text="The version that new runs use."
    )
    history = HistoricalRecords()

    with_stand_ins = models.Manager["Agent"]()  # The default, so that a dump holds them.
    objects = SavedAgents()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organization", "name"], name="inkover_agent_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def outside(self) -> bool:
        return self.name.endswith(self.OUTSIDE)

    @property
    def built_in(self) -> bool:
        return self.name == self.BUILDER

    @property
    def works_on_drafts(self) -> bool:
        return self.name in (self.BUILDER, self.STAND_IN)

    @property
    def editable(self) -> bool:
        return not (self.outside or self.built_in)

    @property
    def version(self) -> "AgentVersion":
        assert self.live is not None  # It is empty only inside the transaction that creates the agent.
        return self.live


@append_only(erasable=["written"], mutable=["redacted"])
class AgentVersion(Attributed):
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="versions", db_index=False)
    number = models.PositiveIntegerField()
    written = VerbatimJSONField(null=True, help_text="The definition, without defaults. Empty after an erasure.")
    redacted = VerbatimJSONField(null=True, help_text="What an erasure left of it.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "number"], name="inkover_agent_version")]

    def __str__(self) -> str:
        return f"{self.definition['name']}, version {self.number}"

    @property
    def definition(self) -> Any:
        return self.redacted if self.written is None else self.written
