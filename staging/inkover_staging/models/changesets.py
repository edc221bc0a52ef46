from django.db import models
from django.db.models import Q

from inkover_audit.guards import append_only
from inkover_audit.models import Attributed
from inkover_staging.models.datasets import Dataset, Table
from inkover_staging.models.fields import UNCHECKED, KeyField
from inkover_staging.models.organizations import Organization


class Op(models.TextChoices):
    UPDATE = "update"
    CREATE = "create"
    DELETE = "delete"
    ACTION = "action"


class Status(models.TextChoices):
    PENDING = "pending"
    APPROVED = "approved"
    CORRECTED = "corrected"
    REJECTED = "rejected"
    SUPERSEDED = "superseded"
    OVERRULED = "overruled"
    STALE = "stale"
    WITHDRAWN = "withdrawn"
    ROLLED_BACK = "rolled_back"


# What a person can still decide.
OPEN = ("pending", "stale", "overruled")
# What bears on anything new.
UNAPPLIED = (*OPEN, "rejected")
# What an erasure leaves of a proposal. Only an update can have null for its value, and then it replaces another.
ERASED = Q(value=None) & (Q(seen=None) | ~Q(op="update"))


class Changeset(Attributed):
    """The proposals of one run or script. Its actor is whoever started that."""

    organization = models.ForeignKey(Organization, models.PROTECT, related_name="changesets")
    title = models.TextField()
    agent_name = models.CharField(max_length=100, blank=True, help_text="Empty for a script.")
    run_number = models.BigIntegerField(null=True, unique=True, help_text="The id of the run that owns it.")
    token = models.ForeignKey("Token", models.SET_NULL, null=True, related_name="changesets", help_text="An agent's.")
    size = models.PositiveIntegerField(default=0, help_text="Proposals staged so far.")
    limit = models.PositiveIntegerField(null=True, help_text="The most proposals that it takes.")
    last_read = models.BigIntegerField(null=True, help_text="The organization's clock at its latest reading.")
    closed_at = models.DateTimeField(null=True)
    rolled_back_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.title

    @property
    def running(self) -> bool:
        """Whether a run may still add to it. A run closes its changeset when it ends."""
        return self.run_number is not None and self.closed_at is None


@append_only(
    mutable=["status", "decision", "decided_by", "found", "final", "note"],
    erasable=["value", "seen", "reason", "evidence"],
)
class Proposal(models.Model):
    """A staged value, create, delete or outside action. Values are in their column's text form; NULL is null.

    | op     | key                        | field    | value                     | seen                    |
    | update | the record's               | column   | the new value             | the value that was read |
    | create | the record's, or `new:REF` |          | JSON: column to value     |                         |
    | delete | the record's               |          | JSON: counts of its reach | a digest of its reach   |
    | action | a digest of the call       | the tool | JSON: the arguments       | the name of its undo    |
    """

    changeset = models.ForeignKey(Changeset, related_name="proposals", **UNCHECKED)
    dataset = models.ForeignKey(Dataset, null=True, related_name="proposals", **UNCHECKED)
    table = models.ForeignKey(Table, null=True, related_name="+", **UNCHECKED)
    tick = models.BigIntegerField(help_text="The organization's clock when it was staged.")
    op = models.CharField(max_length=6, choices=Op)
    key = KeyField()
    field = KeyField(blank=True)
    value = models.TextField(null=True)
    seen = models.TextField(null=True)
    reason = models.TextField(null=True)
    confidence = models.FloatField(null=True)
    evidence = models.JSONField(null=True)
    step = models.BigIntegerField(null=True, help_text="The id of the run's step that made it.")

    status = models.CharField(max_length=11, choices=Status)
    decision = models.ForeignKey("Decision", null=True, related_name="+", **UNCHECKED)
    decided_by = models.ForeignKey(
        "self", null=True, related_name="+", help_text="The proposal whose decision superseded it.", **UNCHECKED
    )
    found = models.TextField(null=True, help_text="What stood in place of `seen` when it turned stale.")
    final = models.TextField(null=True, help_text="The value that a person typed, or the key of the created record.")
    note = models.TextField(null=True, help_text="Why it is stale, blocked or rejected.")

    class Meta:
        # None of these may mention what an approval or a rollback changes: see `inkover_staging.unapplied`.
        indexes = [
            models.Index(fields=["changeset", "table", "key"], name="inkover_proposal_record"),
            models.Index(fields=["key"], condition=Q(table__isnull=True), name="inkover_proposal_action"),
            models.Index(fields=["decided_by"], condition=Q(decided_by__isnull=False), name="inkover_proposal_rival"),
            models.Index(
                fields=["table"], condition=Q(op="create", note__isnull=False), name="inkover_proposal_left_behind"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.op} {self.key} {self.field}".rstrip()


class UnappliedRecord(models.Model):
    """A record on which a changeset has a proposal that is open or rejected."""

    pk = models.CompositePrimaryKey("table", "key", "changeset")
    table = models.ForeignKey(Table, related_name="+", **UNCHECKED)
    key = KeyField()
    changeset = models.ForeignKey(Changeset, related_name="+", **UNCHECKED)

    class Meta:
        indexes = [models.Index(fields=["changeset", "key"], name="inkover_unapplied_changeset")]


class Tally(models.Model):
    """How many proposals have each status, so that no page has to count them."""

    changeset = models.ForeignKey(Changeset, models.CASCADE, related_name="tallies", db_index=False)
    dataset_number = models.BigIntegerField(help_text="The dataset's id, or 0 for outside actions.")
    field = models.TextField(blank=True)
    status = models.CharField(max_length=11, choices=Status)
    count = models.IntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["changeset", "dataset_number", "field", "status"], name="inkover_one_tally")
        ]
        indexes = [models.Index(fields=["status", "dataset_number", "count"], name="inkover_tally_status")]


class Reading(models.Model):
    """The live values of one record, as a run or script read them."""

    changeset = models.ForeignKey(Changeset, related_name="readings", **UNCHECKED)
    table = models.ForeignKey(Table, related_name="+", **UNCHECKED)
    key = KeyField()
    tick = models.BigIntegerField()
    cells = models.TextField(help_text="JSON: column to value.")

    class Meta:
        indexes = [models.Index(fields=["changeset", "table", "key"], name="inkover_reading_record")]
