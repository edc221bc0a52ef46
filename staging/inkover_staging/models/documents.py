from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper

from inkover_audit.models import Attributed
from inkover_staging.models.datasets import Dataset
from inkover_staging.models.fields import UNCHECKED, KeyField
from inkover_staging.models.organizations import Organization


class Document(Attributed):
    """A file that values are taken from. Evidence names it by number and holds its own quote, so it may be deleted."""

    class State(models.TextChoices):
        READY = "ready", "Ready"
        NO_TEXT = "no_text", "No text"
        ENCRYPTED = "encrypted", "Encrypted"
        BROKEN = "broken", "Broken"
        REFUSED = "refused", "Refused"  # A record's own file that an upload would not have been allowed to be.

    organization = models.ForeignKey(Organization, models.PROTECT, related_name="documents", db_index=False)
    collection = KeyField(help_text="For a record's documents: DATASET/attachments, or DATASET/FIELD.")
    dataset = models.ForeignKey(Dataset, models.PROTECT, null=True, related_name="+")
    key = KeyField(blank=True, help_text="The record that it is attached to.")
    version = models.TextField(blank=True, help_text="For a copy of a FileField's file: its path, size and time.")

    name = models.CharField(max_length=255)
    kind = models.CharField(max_length=4, blank=True, help_text="pdf, docx, html or text.")
    size = models.PositiveIntegerField()
    digest = models.CharField(max_length=64)
    state = models.CharField(max_length=9, choices=State)
    problem = models.TextField(blank=True, help_text="Why it, or some of its pages, cannot be read.")
    page_count = models.PositiveIntegerField(default=0)
    scanned = models.JSONField(default=list, help_text="The numbers of the pages that are pictures without text.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["organization", "collection", "key", "digest"], name="inkover_one_document")
        ]

    def __str__(self) -> str:
        return self.name


class DocumentFile(models.Model):
    """The bytes. In the database, every process reaches them, and a backup holds them together with their evidence."""

    document = models.OneToOneField(Document, models.CASCADE, primary_key=True, related_name="file")
    content = models.BinaryField()


class TermsField(models.TextField):
    def db_type(self, connection: BaseDatabaseWrapper) -> str:
        return "tsvector" if connection.vendor == "postgresql" else "text"


class DocumentPage(models.Model):
    document = models.ForeignKey(Document, models.CASCADE, related_name="pages", db_index=False, db_constraint=False)
    number = models.PositiveIntegerField()
    text = models.TextField()
    terms = TermsField(help_text="What the full-text index holds of it.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["document", "number"], name="inkover_page_number")]


class Identity(models.Model):
    """What a staged create is known by, whatever its key: a digest of its business key, or of its document."""

    dataset = models.ForeignKey(Dataset, related_name="+", **UNCHECKED)
    digest = KeyField()
    changeset = models.ForeignKey("Changeset", related_name="+", **UNCHECKED)
    key = KeyField(help_text="The proposal's.")

    class Meta:
        indexes = [models.Index(fields=["dataset", "digest"], name="inkover_identity")]
