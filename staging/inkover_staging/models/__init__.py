from inkover_staging.models.changesets import (
    ERASED,
    OPEN,
    UNAPPLIED,
    Changeset,
    Op,
    Proposal,
    Reading,
    Status,
    Tally,
    UnappliedRecord,
)
from inkover_staging.models.datasets import Dataset, Table
from inkover_staging.models.documents import Document, DocumentFile, DocumentPage, Identity
from inkover_staging.models.jobs import Job, JobChunk
from inkover_staging.models.ledger import Decision, LedgerEntry, Verb
from inkover_staging.models.organizations import Membership, Organization, Role
from inkover_staging.models.outbox import Delivery
from inkover_staging.models.pulses import Pulse
from inkover_staging.models.tokens import KeptReply, Token
from inkover_staging.models.webhooks import Webhook, WebhookMessage

__all__ = [
    "ERASED",
    "OPEN",
    "UNAPPLIED",
    "Changeset",
    "Dataset",
    "Decision",
    "Delivery",
    "Document",
    "DocumentFile",
    "DocumentPage",
    "Identity",
    "Job",
    "JobChunk",
    "KeptReply",
    "LedgerEntry",
    "Membership",
    "Op",
    "Organization",
    "Proposal",
    "Pulse",
    "Reading",
    "Role",
    "Status",
    "Table",
    "Tally",
    "Token",
    "UnappliedRecord",
    "Verb",
    "Webhook",
    "WebhookMessage",
]
