import hashlib
import json
from typing import Any

from django.conf import settings
from django.db import models

from inkover_agents.models.agents import Agent, AgentVersion
from inkover_agents.models.fields import VerbatimJSONField
from inkover_agents.models.runs import Run
from inkover_staging.models import Organization


class Draft(models.Model):
    """A definition and a schedule that one person is working on. It may have problems, and nothing runs it."""

    organization = models.ForeignKey(Organization, models.CASCADE, related_name="drafts")
    person = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    agent = models.ForeignKey(Agent, models.CASCADE, null=True, related_name="drafts", help_text="The one it edits.")
    base = models.ForeignKey(AgentVersion, models.CASCADE, null=True, related_name="+")
    definition = VerbatimJSONField(default=dict)
    schedule = VerbatimJSONField(null=True, help_text="cron or every, and timezone and input.")
    base_schedule = VerbatimJSONField(null=True, help_text="What the agent's schedule said at first.")
    revision = models.PositiveIntegerField(default=1, help_text="Counts its changes.")
    trial = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="+", help_text="Its latest try.")
    changed_at = models.DateTimeField("changed", auto_now=True)

    def __str__(self) -> str:
        name = self.definition.get("name")
        return name if isinstance(name, str) and name else "New agent"

    @property
    def document(self) -> dict[str, Any]:
        """What paths point into: the definition, with `schedule` as one more key."""
        return with_schedule(self.definition, self.schedule)

    @property
    def base_document(self) -> dict[str, Any]:
        return with_schedule(self.base.definition if self.base else {}, self.base_schedule)

    @property
    def digest(self) -> str:
        """Stands for exactly this draft, over exactly this base."""
        whole = [self.pk, self.base_id, self.base_schedule, self.definition, self.schedule]
        return hashlib.sha256(json.dumps(whole).encode()).hexdigest()[:32]


def with_schedule(definition: dict[str, Any], schedule: Any) -> dict[str, Any]:
    return definition | ({} if schedule is None else {"schedule": schedule})
