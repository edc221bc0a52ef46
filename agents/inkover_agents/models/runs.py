from django.db import models
from django.db.models import Q
from django.utils import timezone

from inkover_agents.models.agents import Agent, AgentVersion
from inkover_agents.models.fields import MICRO, VerbatimJSONField
from inkover_agents.models.memory import Conversation
from inkover_audit.guards import append_only
from inkover_audit.models import Attributed
from inkover_staging.models import Changeset, Organization
from inkover_staging.models.fields import UNCHECKED


class RunStatus(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    DECLINED = "declined"
    STOPPED = "stopped"
    FAILED = "failed"


ACTIVE = ("queued", "running")


class Run(Attributed):
    """One execution of an agent, with the rights of its actor. This row is the truth, not the broker."""

    organization = models.ForeignKey(Organization, models.PROTECT, related_name="runs")
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="runs")
    version = models.ForeignKey(AgentVersion, models.PROTECT, related_name="runs")
    specialists = models.JSONField(default=dict, help_text="The id of the version of each, by name.")
    changeset = models.OneToOneField(Changeset, models.PROTECT, related_name="+")
    conversation = models.ForeignKey(Conversation, models.SET_NULL, null=True, related_name="runs")
    input = models.TextField(blank=True)
    options = models.JSONField(default=dict, help_text="Which records it takes, or which versions it tests.")
    uses_model = models.BooleanField(default=True)

    status = models.CharField(max_length=9, choices=RunStatus, default=RunStatus.QUEUED)
    reason = models.TextField(blank=True, help_text="Why it declined, stopped or failed.")
    output = VerbatimJSONField(null=True)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    pruned_at = models.DateTimeField(null=True, help_text="When retention took the last of its steps' data.")

    # A call in flight counts with the most that it can use, until its answer says what it did use.
    model_calls = models.PositiveIntegerField(default=0, help_text="What the limit on steps counts.")
    tokens = models.BigIntegerField(default=0)
    micros = models.BigIntegerField(null=True, help_text="Its cost. Empty until it calls a model with a known price.")
    seconds = models.FloatField(default=0, help_text="Time spent under earlier leases.")
    logged = models.PositiveIntegerField(default=0, help_text="The number of its last step.")
    saying = models.TextField(blank=True, help_text="In a chat, what the model has written since that step.")

    lease = models.UUIDField(null=True)
    leased_at = models.DateTimeField(null=True)
    due_at = models.DateTimeField(default=timezone.now, help_text="When the sweeper next looks at it.")
    missed = models.PositiveSmallIntegerField(default=0, help_text="Sweeps in a row that found its lease expired.")
    crashes = models.PositiveSmallIntegerField(default=0)

    class Meta:
        indexes = [models.Index(fields=["due_at"], condition=Q(status__in=ACTIVE), name="inkover_run_due")]
        constraints = [
            models.UniqueConstraint(fields=["conversation"], condition=Q(status__in=ACTIVE), name="inkover_one_turn")
        ]

    def __str__(self) -> str:
        return f"Run {self.pk} of {self.agent}"

    @property
    def active(self) -> bool:
        return self.status in ACTIVE

    @property
    def cost(self) -> float | None:
        return None if self.micros is None else self.micros / MICRO


class StepKind(models.TextChoices):
    PROMPT = "prompt"
    MODEL = "model"
    RETRY = "retry"
    FEEDBACK = "feedback"
    SUMMARY = "summary"
    TOOL_CALL = "tool_call"
    TOOL_RESULT = "tool_result"
    SPECIALIST_STARTED = "specialist_started"
    SPECIALIST_FINISHED = "specialist_finished"
    STAGE = "stage"


@append_only(erasable=["data", "progress"])
class Step(models.Model):
    """One entry in a run's log. The log is also its checkpoint: a resumed run takes from it what it has done."""

    run = models.ForeignKey(Run, related_name="steps", **UNCHECKED)
    number = models.PositiveIntegerField(help_text="Counts a run's steps in commit order.")
    key = models.TextField(null=True, help_text="Its place in the run, by which a resumed run finds it.")
    at = models.DateTimeField(default=timezone.now)
    agent_name = models.CharField(max_length=100)
    kind = models.CharField(max_length=20, choices=StepKind)
    label = models.CharField(max_length=200, help_text="Never holds data.")
    tokens = models.PositiveIntegerField(default=0)
    progress = VerbatimJSONField(null=True, help_text="What the event stream adds to the label.")
    data = VerbatimJSONField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["run", "number"], name="inkover_step_number"),
            models.UniqueConstraint(fields=["run", "key"], name="inkover_step_once"),
        ]

    def __str__(self) -> str:
        return self.label
