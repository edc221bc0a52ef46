"""What a table run keeps: its work, so that any worker can take some, and its marks, so that the next can skip it."""

from django.db import models
from django.utils import timezone

from inkover_agents.models.agents import Agent
from inkover_agents.models.fields import VerbatimJSONField
from inkover_agents.models.runs import Run
from inkover_staging.models import Changeset, Table
from inkover_staging.models.fields import UNCHECKED, KeyField


class Pass(models.Model):
    """One stage's way through a table, in one run."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="passes", db_index=False)
    key = models.TextField(help_text="Starts the keys of its steps.")
    stage = models.CharField(max_length=100)
    table = models.ForeignKey(Table, related_name="+", **UNCHECKED)
    recipe = models.CharField(max_length=16, help_text="A digest of all in the definition that shapes an answer.")
    planned = models.BooleanField(default=False)
    finished = models.BooleanField(default=False)
    size = models.PositiveIntegerField(null=True, help_text="Questions in a batch, once that is settled.")
    probed = models.BooleanField(default=False, help_text="Whether the size was tried, so that later runs can use it.")

    skipped = models.PositiveIntegerField(default=0, help_text="Records that are unchanged, or that people answered.")
    records = models.PositiveIntegerField(default=0, help_text="Records that it has to do.")
    done = models.PositiveIntegerField(default=0)
    failed = models.PositiveIntegerField(default=0)
    questions = models.PositiveIntegerField(default=0, help_text="Distinct inputs among its records.")
    answered = models.PositiveIntegerField(default=0)
    outcomes = models.JSONField(default=dict, help_text="How many values came to each status.")
    rest = models.JSONField(default=dict, help_text="What lies past its limit, and an estimate of what that takes.")
    start = models.JSONField(default=dict, help_text="The clock and the counters from which its pace is measured.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "key"], name="inkover_pass_once")]
        indexes = [
            models.Index(fields=["recipe"], condition=models.Q(probed=True), name="inkover_pass_probed"),
            models.Index(fields=["run"], condition=models.Q(finished=False), name="inkover_pass_open"),
        ]


class Question(models.Model):
    """An input that has yet to be answered, for all the records that share it."""

    within = models.ForeignKey(Pass, related_name="+", **UNCHECKED)
    number = models.PositiveIntegerField()
    shown = VerbatimJSONField(help_text="What the model is given.")
    crew = models.BigIntegerField(null=True, help_text="The crew that is asking it.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["within", "number"], name="inkover_question_number")]


class Errand(models.Model):
    """A record that waits for its question's answer. It stays only if it has failed."""

    within = models.ForeignKey(Pass, related_name="errands", **UNCHECKED)
    question = models.PositiveIntegerField()
    key = KeyField()
    state = models.TextField(help_text="What its mark will say of its inputs.")
    error = models.TextField(null=True)

    class Meta:
        indexes = [models.Index(fields=["within", "question"], name="inkover_errand_question")]


class Crew(models.Model):
    """One worker's share in a pass. When its heartbeat stops, the others take its questions."""

    within = models.ForeignKey(Pass, related_name="crews", **UNCHECKED)
    calls = models.PositiveIntegerField(default=0, help_text="Batches in flight.")
    seen_at = models.DateTimeField(default=timezone.now)


class Mark(models.Model):
    """That a stage has done a record, with digests of what it read. It counts unless its changeset is rolled back."""

    agent = models.ForeignKey(Agent, related_name="+", **UNCHECKED)
    stage = KeyField()
    table = models.ForeignKey(Table, related_name="+", **UNCHECKED)
    key = KeyField()
    changeset = models.ForeignKey(Changeset, related_name="+", **UNCHECKED)
    state = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "stage", "table", "key"], name="inkover_one_mark")]
