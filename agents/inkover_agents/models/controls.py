from django.db import models
from django.db.models.functions import Coalesce

from inkover_agents.models.agents import Agent
from inkover_audit.models import Attributed
from inkover_staging.models import Organization


class Switch(Attributed):
    """While it exists, nothing runs for its agent, or else its organization, or else anyone."""

    organization = models.ForeignKey(Organization, models.CASCADE, null=True, related_name="+")
    agent = models.ForeignKey(Agent, models.CASCADE, null=True, related_name="+")

    class Meta:
        verbose_name = "stop switch"
        verbose_name_plural = "stop switches"
        constraints = [
            models.UniqueConstraint(Coalesce("organization", 0), Coalesce("agent", 0), name="inkover_one_switch")
        ]

    def __str__(self) -> str:
        if self.agent:
            return f"the agent {self.agent}"
        return f"every agent of {self.organization}" if self.organization else "every agent"


class Budget(models.Model):
    """What an organization's runs may use in one day, in UTC."""

    organization = models.OneToOneField(Organization, models.CASCADE, related_name="budget")
    tokens = models.BigIntegerField(null=True)
    micros = models.BigIntegerField(null=True)

    class Meta:
        verbose_name_plural = "budgets and stop switches"

    def __str__(self) -> str:
        return f"The daily budget of {self.organization}"


class Spend(models.Model):
    organization = models.ForeignKey(Organization, models.CASCADE, related_name="spending", db_index=False)
    day = models.DateField()
    tokens = models.BigIntegerField(default=0)
    micros = models.BigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organization", "day"], name="inkover_daily_spend")]
