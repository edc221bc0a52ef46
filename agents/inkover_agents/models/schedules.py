from django.conf import settings
from django.db import models
from django.utils import timezone
from simple_history.models import HistoricalRecords

from inkover_agents.models.agents import Agent
from inkover_agents.models.runs import Run
from inkover_staging.models import Organization


class Schedule(models.Model):
    organization = models.ForeignKey(Organization, models.PROTECT, related_name="schedules")
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="schedules")
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+", help_text="Whose rights its runs have."
    )
    input = models.TextField(blank=True)
    cron = models.CharField(max_length=200, blank=True)
    every = models.DurationField(null=True)
    timezone = models.CharField("time zone", max_length=64)
    anchor = models.DateTimeField(help_text="From when an interval counts.")
    max_failures = models.PositiveIntegerField(default=3)
    max_backlog = models.PositiveIntegerField(default=10_000)

    next_at = models.DateTimeField(null=True, db_index=True, help_text="Empty while it is paused.")
    paused = models.TextField(blank=True, help_text="Why it is paused.")
    resumed_at = models.DateTimeField(help_text="Failures count from here.")
    history = HistoricalRecords(excluded_fields=["next_at"])

    def __str__(self) -> str:
        return f"Schedule {self.pk} of {self.agent}"


class Slot(models.Model):
    """A time at which a schedule was due, and what came of it."""

    schedule = models.ForeignKey(Schedule, models.CASCADE, related_name="slots", db_index=False)
    due_at = models.DateTimeField()
    at = models.DateTimeField(default=timezone.now)
    run = models.OneToOneField(Run, models.PROTECT, null=True, related_name="slot")
    note = models.TextField(blank=True, help_text="Why it has no run.")
    failed = models.BooleanField(default=False, help_text="Whether its run could not start.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["schedule", "due_at"], name="inkover_one_slot")]
