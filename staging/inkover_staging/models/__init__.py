from inkover_staging.models.changesets import OPEN, Changeset, Op, Proposal, Reading, Status, Tally
from inkover_staging.models.datasets import Dataset, Table
from inkover_staging.models.ledger import Decision, LedgerEntry, Verb
from inkover_staging.models.organizations import Membership, Organization, Role, Token
from inkover_staging.models.outbox import Delivery

__all__ = [
    "OPEN",
    "Changeset",
    "Dataset",
    "Decision",
    "Delivery",
    "LedgerEntry",
    "Membership",
    "Op",
    "Organization",
    "Proposal",
    "Reading",
    "Role",
    "Status",
    "Table",
    "Tally",
    "Token",
    "Verb",
]
