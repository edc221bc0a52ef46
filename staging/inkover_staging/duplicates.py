"""A dataset's business key: the fields that say when two records are the same, whatever their keys.

Staging turns away a create that exists, waits or was rejected. Approving looks again, since data moves in between.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from django.db.models import Q
from django.db.models.functions import Lower, Trim

from inkover_staging import sql
from inkover_staging.changes import NEW, Change, digest
from inkover_staging.columns import Column
from inkover_staging.datasets import BoundDataset
from inkover_staging.models import Changeset, Identity, Proposal, Status
from inkover_staging.shapes import Row

# A rollback keeps a new record that a person has corrected or edited.
_APPLIED = (Status.APPROVED, Status.CORRECTED, Status.ROLLED_BACK)


class Refusal(NamedTuple):
    status: str
    reason: str


def identity_of(columns: Sequence[Column], values: Row) -> str | None:
    """Letter case and spacing do not count. As in SQL, a key with an empty part equals no other."""
    parts = []
    for column in columns:
        text = values.get(column.name) or ""
        if not (text := " ".join(text.lower().split()) if column.is_text else text) or (
            column.related and text.startswith(NEW)
        ):
            return None
        parts.append(text)
    return digest(sql.dumps(parts)) if parts else None


def existing(dataset: BoundDataset, rows: Sequence[Row]) -> dict[str | None, str]:
    """The keys of the live records that have these rows' identities, by identity."""
    columns = dataset.business_key
    if not (rows := [row for row in rows if identity_of(columns, row)]):
        return {}
    records = dataset.records()
    for number, column in enumerate(columns):
        texts = {row[column.name] or "" for row in rows}
        if column.is_text:  # SQLite, and PostgreSQL in the C locale, lower only ASCII.
            spaced = texts | {" ".join(text.split()) for text in texts}
            forms = {form.strip() for text in spaced for form in (text, text.upper(), text.title(), text.lower())}
            lowered = {*map(str.lower, forms), *(form.encode().lower().decode() for form in forms)}
            records = records.alias(**{f"inkover_{number}": Lower(Trim(column.field.attname))})
            records = records.filter(Q(sql.Among(f"inkover_{number}", lowered)) | column.among(texts))
        else:
            records = records.filter(column.among(texts))
    found = dataset.shape.rows(records.order_by("pk"), [column.name for column in columns])
    return {identity: key for key, row in reversed(found.items()) if (identity := identity_of(columns, row))}


def clashes(dataset: BoundDataset, rows: Sequence[Row]) -> list[str | None]:
    """For each row that is about to be created, why it would be a duplicate."""
    if not dataset.business_key:
        return [None] * len(rows)
    taken = {identity: _exists(dataset, key) for identity, key in existing(dataset, rows).items()}
    found = []
    for row in rows:
        found.append(taken.get(identity := identity_of(dataset.business_key, row)))
        if identity:
            taken.setdefault(identity, f"An earlier new record has the same {_spelled(dataset)}.")
    return found


def _spelled(dataset: BoundDataset) -> str:
    return " and ".join(column.name for column in dataset.business_key)


def _exists(dataset: BoundDataset, key: str) -> str:
    return f"{dataset.name} already has a record with this {_spelled(dataset)}: its key is {key!r}."


class Twins:
    """What is known of the identities of one batch of creates."""

    def __init__(self, changeset: Changeset, dataset: BoundDataset, creates: Sequence[Change]) -> None:
        self.changeset, self.dataset = changeset, dataset
        self.live = existing(dataset, [change.values for change in creates]) if dataset.business_key else {}
        self.earlier: dict[str, dict[tuple[int, str], Refusal]] = defaultdict(dict)
        self.rows: list[tuple[Any, ...]] = []
        if wanted := {one for change in creates for one in self._identities(change.values, change.source)}:
            self._look_up(wanted, {change.source for change in creates})

    def _identities(self, values: Row, source: str | None) -> list[str]:
        return [one for one in (identity_of(self.dataset.business_key, values), source) if one]

    def _look_up(self, wanted: set[str], sources: set[str | None]) -> None:
        known = defaultdict(set)
        identities = Identity.objects.filter(sql.Among("digest", wanted), dataset=self.dataset.row.pk)
        for identity, changeset, key in identities.values_list("digest", "changeset", "key"):
            known[changeset, key].add(identity)
        creates = Proposal.objects.filter(
            sql.Among("changeset_id", {changeset for changeset, _ in known}),
            sql.Among("key", {key for _, key in known}),
            table=self.dataset.row.table_id,
            op="create",
            status__in=[Status.PENDING, Status.REJECTED, *_APPLIED],
        )
        rows = list(creates.values_list("changeset", "key", "status", "final", "note")) if known else []
        made = self.dataset.shape.read([row[3] for row in rows if row[2] in _APPLIED and row[3]], ())
        for changeset, key, status, final, note in rows:
            for identity in known.get((changeset, key), ()):
                if status == Status.PENDING:
                    self.earlier[identity][changeset, key] = _waiting(changeset, key)
                elif final in made:  # Also if a person has since corrected its business key.
                    why = f"It was approved before, and is the record with the key {final!r}."
                    self.earlier[identity][0, key] = Refusal("unchanged", why)
                elif status == Status.REJECTED and identity not in sources:  # A document may be read better later.
                    why = f"A person has rejected a record with this {_spelled(self.dataset)}"
                    self.earlier[identity][0, key] = Refusal("rejected", f"{why}{f': {note}' if note else '.'}")

    def refusal(self, key: str, values: Row, source: str | None = None) -> Refusal | None:
        for identity in self._identities(values, source):
            if identity in self.live:
                return Refusal("unchanged", _exists(self.dataset, self.live[identity]))
            for whose, refusal in self.earlier.get(identity, {}).items():
                if whose != (self.changeset.pk, key):
                    return refusal
        return None

    def add(self, key: str, values: Row, source: str | None = None) -> None:
        for identity in self._identities(values, source):
            if (whose := (self.changeset.pk, key)) not in self.earlier[identity]:
                self.earlier[identity][whose] = _waiting(*whose)
                self.rows.append((self.dataset.row.pk, identity, *whose))

    def drop(self, key: str, values: Row) -> None:
        """This changeset's create no longer has these values."""
        if identity := identity_of(self.dataset.business_key, values):
            self.earlier[identity].pop((self.changeset.pk, key), None)
            row = (self.dataset.row.pk, identity, self.changeset.pk, key)
            self.rows = [other for other in self.rows if other != row]
            Identity.objects.filter(dataset=row[0], digest=identity, changeset=row[2], key=key).delete()

    def save(self) -> None:
        sql.insert(Identity, ["dataset_id", "digest", "changeset_id", "key"], self.rows)


def _waiting(changeset: int, key: str) -> Refusal:
    return Refusal("unchanged", f"The same record already waits for review: {key!r} in changeset {changeset}.")
