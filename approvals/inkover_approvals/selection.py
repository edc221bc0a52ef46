"""What a verb was asked to decide: a whole changeset, or some proposals."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.db.models import QuerySet

from inkover_approvals.receipts import Item
from inkover_audit.log import Actor
from inkover_staging import access, datasets, fence, sql
from inkover_staging.columns import Text
from inkover_staging.datasets import BoundDataset
from inkover_staging.errors import InvalidInput, NotAllowed, NotFound
from inkover_staging.models import OPEN, Changeset, Dataset, Organization, Proposal, Role

Target = Changeset | Proposal | QuerySet[Proposal] | Iterable[Proposal]

CHUNK = 6000


class Open(NamedTuple):
    """An open proposal, as it is read in bulk."""

    id: int
    key: str
    field: str
    value: Text
    seen: Text
    status: str
    op: str
    tick: int
    found: Text
    decision: int | None

    def item(self, dataset: str, live: Text = None, reason: str = "") -> Item:
        return Item(self.id, dataset, self.key, self.field, live, self.value, self.op, reason)


@dataclass
class Part:
    """The share of one changeset."""

    changeset: Changeset
    ids: set[int] | None = None  # None for all of it.
    keys: dict[int | None, set[str]] | None = None  # The records of those proposals, by dataset.

    def proposals(self) -> QuerySet[Proposal]:
        return (
            self.changeset.proposals.all() if self.ids is None else Proposal.objects.filter(sql.Among("id", self.ids))
        )

    def datasets(self) -> list[Dataset]:
        """Those in which it has something open."""
        tallies = self.changeset.tallies.filter(status__in=OPEN, count__gt=0)
        found = Dataset.objects.filter(pk__in=tallies.values("dataset_number")).select_related("organization")
        return [dataset for dataset in found.order_by("pk") if self.keys is None or dataset.pk in self.keys]

    def open_records(self, dataset: Dataset, *, values: bool) -> Iterator[dict[str, list[Open]]]:
        """The open values of its records, or else their creates and deletes, chosen or not, in chunks by key."""
        tallies = self.changeset.tallies.filter(dataset_number=dataset.pk, status__in=OPEN, count__gt=0)
        if not (tallies.exclude(field="") if values else tallies.filter(field="")).exists():
            return
        query = (
            f"SELECT id, key, field, value, seen, status, op, tick, found, decision_id FROM {Proposal._meta.db_table} "
            "WHERE changeset_id = %s AND table_id = %s AND dataset_id = %s AND status IN (%s, %s, %s) "
            f"AND op {'=' if values else '<>'} 'update'"
        )
        params = [self.changeset.pk, dataset.table_id, dataset.pk, *OPEN]
        if self.keys is not None:
            query, params = f"{query} AND {sql.among('key')}", [*params, sql.listed(self.keys[dataset.pk])]
        make = tuple.__new__
        for rows in sql.stream(f"{query} ORDER BY key", params, CHUNK, together=1):
            records: dict[str, list[Open]] = defaultdict(list)
            for row in rows:
                records[row[1]].append(make(Open, row))
            yield records


@dataclass
class Selection:
    organization: Organization
    parts: list[Part]  # The newest changeset first: where two disagree, its value is the one that was showing.

    @property
    def changesets(self) -> list[Changeset]:
        return [part.changeset for part in self.parts]


def select(target: Target, *, actor: Actor, verb: str, role: Role = Role.REVIEWER) -> Selection | None:
    """None if the target is empty."""
    fence.refuse_inside_run(verb)
    access.organizations_of(actor)
    if isinstance(target, Changeset):
        access.require(actor, target.organization_id, role)
        return Selection(target.organization, [Part(target)])
    ids: dict[int, set[int]] = defaultdict(set)
    keys: dict[int, Any] = defaultdict(lambda: defaultdict(set))
    for pk, changeset, dataset, key in _rows(target):
        ids[changeset].add(pk)
        keys[changeset][dataset].add(key)
    changesets = list(Changeset.objects.filter(sql.Among("id", ids)).select_related("organization").order_by("-pk"))
    organizations = {changeset.organization for changeset in changesets}
    for organization in organizations:
        access.require(actor, organization.pk, role)
    if len(organizations) > 1:
        raise InvalidInput("One decision covers one organization.")
    parts = [Part(changeset, ids[changeset.pk], keys[changeset.pk]) for changeset in changesets]
    return Selection(organizations.pop(), parts) if parts else None


def _rows(target: Any) -> Iterable[tuple[int, int, int | None, str]]:
    if isinstance(target, QuerySet) and target.model is Proposal:
        return target.values_list("id", "changeset_id", "dataset_id", "key").iterator(CHUNK)
    given = list(target) if isinstance(target, Iterable) else [target]
    if not all(isinstance(proposal, Proposal) for proposal in given):
        raise InvalidInput("Pass a changeset, a proposal, or a queryset or list of proposals.")
    return [(proposal.pk, proposal.changeset_id, proposal.dataset_id, proposal.key) for proposal in given]


def bind(dataset: Dataset) -> BoundDataset | None:
    try:
        return datasets.bind(dataset)
    except NotFound:
        return None


def require_second_person(selection: Selection, actor: Actor) -> None:
    for part in selection.parts:
        for dataset in part.datasets() if part.changeset.actor_id == actor.pk else ():
            if (bound := bind(dataset)) and bound.four_eyes:
                raise NotAllowed(f"In {dataset.name}, whoever started a run may not decide it. Ask someone else.")


def already_decided(part: Part) -> list[Item]:
    """What became of the chosen proposals that are no longer open."""
    if part.ids is None:
        return []
    closed = part.proposals().exclude(status__in=OPEN).order_by("pk")
    found = closed.values_list("id", "dataset__name", "key", "field", "value", "op", "status", "decision__actor_name")
    return [
        Item(pk, name or "", key, field, None, value, op, _what_happened(status, by), by or "")
        for pk, name, key, field, value, op, status, by in found
    ]


def _what_happened(status: str, by: str | None) -> str:
    return f"It was already {status.replace('_', ' ')}{f' by {by}' if by else ''}."


def check_token(token: Any) -> int | None:
    if token is not None and not (str(token).isascii() and str(token).isdigit() and len(str(token)) < 19):
        raise InvalidInput("That is not a token from a listing.")
    return None if token is None else int(token)
