from django.db import models

from inkover_audit.guards import append_only
from inkover_audit.models import Attributed
from inkover_staging.models.changesets import Changeset
from inkover_staging.models.datasets import Table
from inkover_staging.models.fields import UNCHECKED, KeyField
from inkover_staging.models.organizations import Organization


class Verb(models.TextChoices):
    APPROVE = "approve"
    CORRECT = "correct"
    REJECT = "reject"
    EDIT = "edit"
    RELEASE = "release"
    ROLL_BACK = "roll_back"
    REDO = "redo"
    UNDO = "undo"
    ERASE = "erase"


@append_only(erasable=["reason"])
class Decision(Attributed):
    """One act of one person. Every ledger entry, and every status that a person set, points to one."""

    organization = models.ForeignKey(Organization, models.PROTECT, related_name="decisions")
    changeset = models.ForeignKey(
        Changeset, models.PROTECT, null=True, related_name="decisions", help_text="Empty if it spans several, or none."
    )
    covers = models.JSONField(default=list, help_text="The ids of all the changesets that it spans.")
    verb = models.CharField(max_length=10, choices=Verb)
    tick = models.BigIntegerField()
    reason = models.TextField(null=True)

    class Meta:
        indexes = [models.Index(fields=["organization", "tick"], name="inkover_decision_tick")]

    def __str__(self) -> str:
        return f"{self.get_verb_display()} by {self.actor_name}"


@append_only(erasable=["writes", "marks"])
class LedgerEntry(models.Model):
    """What one decision did to one record. `inkover_staging.ledger` describes the JSON."""

    table = models.ForeignKey(Table, related_name="+", **UNCHECKED)
    key = KeyField()
    number = models.IntegerField(help_text="Counts this record's entries from 1.")
    floor = models.IntegerField(help_text="The earliest entry of this record whose writes it lifts or puts back.")
    model = models.ForeignKey(Table, related_name="+", help_text="The model that wrote the record.", **UNCHECKED)
    decision = models.ForeignKey(Decision, related_name="entries", **UNCHECKED)
    changeset = models.ForeignKey(Changeset, null=True, related_name="entries", **UNCHECKED)
    cause = models.BigIntegerField(null=True, help_text="The proposal of the create or delete that it is part of.")
    writes = models.TextField(null=True)
    marks = models.TextField(null=True)

    class Meta:
        verbose_name_plural = "ledger entries"
        constraints = [models.UniqueConstraint(fields=["table", "key", "number"], name="inkover_ledger_record")]
        indexes = [
            models.Index(fields=["changeset"], name="inkover_ledger_changeset"),
            models.Index(fields=["cause"], condition=models.Q(cause__isnull=False), name="inkover_ledger_cause"),
        ]
