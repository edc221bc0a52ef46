from django.db import models
from django.utils import timezone

from inkover_agents.models.agents import Agent
from inkover_agents.models.fields import VerbatimJSONField
from inkover_audit.models import Attributed


class Conversation(Attributed):
    """One person's turns with an agent. Each turn is a run."""

    agent = models.ForeignKey(Agent, models.PROTECT, related_name="conversations")
    title = models.CharField(max_length=200, blank=True)
    used_at = models.DateTimeField(default=timezone.now, help_text="When its last turn began.")
    draft = models.ForeignKey("Draft", models.SET_NULL, null=True, related_name="+", help_text="With the Builder.")
    seen = VerbatimJSONField(null=True, help_text="The draft as the Builder knows it in this turn.")

    class Meta:
        verbose_name_plural = "chat"

    def __str__(self) -> str:
        return self.title or f"Conversation {self.pk}"


class Builder(Conversation):
    """The Builder's place in the admin's menu."""

    class Meta:
        proxy = True
        verbose_name_plural = "builder"


class ChatMessage(models.Model):
    """The transcript, for people. No model reads it, and no summary shortens it."""

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="transcript")
    run = models.ForeignKey("Run", models.PROTECT, related_name="+")
    role = models.CharField(max_length=5, choices=[("user", "user"), ("agent", "agent")])
    text = models.TextField()
    at = models.DateTimeField(default=timezone.now)


class Memory(models.Model):
    """What the model is given of a conversation. Its messages are in the step log, and are not copied."""

    conversation = models.OneToOneField(Conversation, models.CASCADE, related_name="memory")
    run_number = models.BigIntegerField(default=0, help_text="The turn that left it.")
    state = VerbatimJSONField(default=dict, help_text="The summary, note and to-do list, and the window's step ids.")


class WorkspaceFile(models.Model):
    """A file of a conversation, or of a run that has none."""

    MOST, MAX_CHARACTERS = 200, 1_000_000
    FULL = f"A workspace holds {MOST} files of {MAX_CHARACTERS:,} characters each."

    conversation = models.ForeignKey(Conversation, models.CASCADE, null=True, related_name="files", db_index=False)
    run = models.ForeignKey("Run", models.CASCADE, null=True, related_name="files", db_index=False)
    path = models.CharField(max_length=500)
    data = VerbatimJSONField()
    size = models.PositiveIntegerField(default=0, help_text="In characters.")
    unsent = models.BooleanField(default=False, help_text="A person attached it, and has sent no message since.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["conversation", "path"], name="inkover_conversation_file"),
            models.UniqueConstraint(fields=["run", "path"], name="inkover_run_file"),
        ]

    @property
    def name(self) -> str:
        return self.path.removeprefix("/")


class Note(models.Model):
    """Something that an agent keeps for its later runs."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="notes")
    run = models.ForeignKey("Run", models.PROTECT, related_name="+")
    text = models.TextField()
    at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Note {self.pk} of {self.agent}"
