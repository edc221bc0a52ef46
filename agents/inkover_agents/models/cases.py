from django.db import models

from inkover_agents.models.agents import Agent, AgentVersion
from inkover_agents.models.fields import VerbatimJSONField
from inkover_agents.models.runs import Run
from inkover_audit.models import Attributed
from inkover_staging.models import Table
from inkover_staging.models.fields import UNCHECKED


class Case(Attributed):
    """Something that an agent is given, and what it should make of it. A changed case is a new row."""

    agent = models.ForeignKey(Agent, models.PROTECT, related_name="cases", db_index=False)
    name = models.CharField(max_length=200)
    body = VerbatimJSONField(help_text="As it is written in YAML, without its name.")
    table = models.ForeignKey(Table, null=True, related_name="+", **UNCHECKED)
    key = models.TextField(null=True, help_text="The record whose review it was made from.")

    class Meta:
        verbose_name = "test case"
        constraints = [models.UniqueConstraint(fields=["agent", "name"], name="inkover_case_name")]

    def __str__(self) -> str:
        return self.name


class Verdict(models.TextChoices):
    PASSED = "passed"
    FAILED = "failed"
    ERROR = "error"  # The agent did not get as far as an answer, so nothing is known.


class CaseResult(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, related_name="case_results", db_index=False)
    case = models.ForeignKey(Case, models.CASCADE, related_name="results")
    version = models.ForeignKey(AgentVersion, models.CASCADE, related_name="+")
    verdict = models.CharField(max_length=6, choices=Verdict)
    detail = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "case", "version"], name="inkover_one_result")]
