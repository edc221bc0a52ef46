"""Finding a dataset, and what may be read and written in it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from django.apps import apps
from django.db.models import QuerySet

from inkover_audit.log import Actor
from inkover_staging import access, imported, ownership, registry
from inkover_staging.columns import Column
from inkover_staging.errors import Conflict, InvalidInput, NotFound
from inkover_staging.fence import bookkeeping
from inkover_staging.models import Dataset, Organization, Role, Table
from inkover_staging.shapes import IMPORTED_APP, Shape, shape_of


@dataclass(frozen=True)
class BoundDataset:
    """A dataset's row together with its model."""

    row: Dataset
    registration: registry.Registration

    @property
    def name(self) -> str:
        return self.row.name

    @property
    def organization(self) -> Organization:
        return self.row.organization

    @property
    def four_eyes(self) -> bool:
        return self.registration.four_eyes or self.row.four_eyes

    @cached_property
    def shape(self) -> Shape:
        return shape_of(self.registration.model)

    @cached_property
    def columns(self) -> dict[str, Column]:
        """What may be shown, in order."""
        return {name: column for name, column in self.shape.shown.items() if name not in self.registration.hidden}

    @cached_property
    def writable(self) -> dict[str, Column]:
        """What may be changed. A key is not among it: only a create gives one."""
        return {name: self.columns[name] for name in self.registration.writable if name in self.shape.columns}

    @cached_property
    def business_key(self) -> list[Column]:
        """The one in code, else the one that an editor has set. It is whole, whatever an agent may read of it."""
        names = self.registration.business_key or self.row.business_key
        return [self.shape.shown[name] for name in names] if set(names) <= self.shape.shown.keys() else []

    def records(self) -> QuerySet[Any]:
        """What may be read and staged on: the organization's records that the default manager shows."""
        return self.shape.model._default_manager.filter(ownership.owned_by(self.registration, self.organization))

    def owned(self, keys: Iterable[str]) -> set[str]:
        """Those that are the organization's, whether or not the default manager shows them."""
        return self.shape.among(keys, ownership.owned_by(self.registration, self.organization))

    def narrowed(
        self,
        *,
        read: Iterable[str] | None = None,
        write: Iterable[str] = (),
        create: bool = False,
        delete: bool = False,
    ) -> "BoundDataset":
        """The same dataset with fewer rights, never more. What may be written may also be read."""
        write = tuple(write)
        read = set(self.columns) if read is None else {*read, *write}
        allowed = self.registration
        for names, known, kind in ((write, allowed.writable, "writable field"), (read, self.columns, "field")):
            if unknown := sorted(set(names) - set(known)):
                raise InvalidInput(f"{self.name} has no {kind} {unknown[0]!r}. It has: {', '.join(known) or 'none'}.")
        if (create and not allowed.allow_create) or (delete and not allowed.allow_delete):
            refused = "created" if create and not allowed.allow_create else "deleted"
            raise InvalidInput(f"Records of {self.name} may not be {refused}.")
        hidden = allowed.hidden | (set(self.columns) - read)
        rights = replace(allowed, writable=write, hidden=hidden, allow_create=create, allow_delete=delete)
        return BoundDataset(self.row, rights)


def bind(row: Dataset) -> BoundDataset:
    if row.schema:
        return BoundDataset(row, imported.registration_for(row))
    if (registration := _registrations(row.organization).get(row.name)) is None:
        raise NotFound(f"The dataset {row.name!r} is no longer registered.")
    return BoundDataset(row, registration)


def datasets_in(organization: Organization) -> dict[str, BoundDataset]:
    """Every dataset of an organization, by name. The caller has checked the actor."""
    rows, registrations, unentered = _rows(organization), _registrations(organization), {}
    for name, registration in registrations.items():
        label, row = shape_of(registration.model).table, rows.get(name)
        if row is None or (not row.schema and row.table.label != label):
            unentered[name] = label
    if unentered:
        with bookkeeping():
            _enter(organization, unentered, rows)
        rows = _rows(organization)
    return {name: bind(row) for name, row in sorted(rows.items()) if row.schema or name in registrations}


def find(
    dataset: "str | Dataset | BoundDataset",
    *,
    actor: Actor,
    organization: Organization | str | None = None,
    role: Role = Role.VIEWER,
) -> BoundDataset:
    if isinstance(dataset, Dataset | BoundDataset):
        found = dataset if isinstance(dataset, BoundDataset) else bind(dataset)
        if isinstance(organization, Organization) and organization.pk != found.row.organization_id:
            raise NotFound("There is no such dataset in this organization.")
        access.require(actor, found.row.organization_id, role)
        return found
    known = datasets_in(access.organization_for(actor, organization, role))
    if not isinstance(dataset, str) or dataset not in known:
        raise NotFound(f"There is no dataset {dataset!r}. There are: {', '.join(known) or 'none'}.")
    return known[dataset]


def require_current(dataset: BoundDataset) -> None:
    """Refuse to work from columns that have since changed. The caller holds the organization's clock."""
    known = dataset.row.schema
    if known and known != Dataset.objects.values_list("schema", flat=True).get(pk=dataset.row.pk):
        raise Conflict(f"{dataset.name} was deleted, or its columns were changed, in the meantime. Start again.")


def table_id(label: str) -> int:
    return Table.objects.get_or_create(label=label)[0].pk


def shape_for(label: str) -> Shape | None:
    """The model that the ledger calls this, if it still exists."""
    if label.startswith(f"{IMPORTED_APP}."):
        schema = Dataset.objects.filter(table__label=label).values_list("schema", flat=True).first()
        return shape_of(imported.model_for(schema)) if schema else None
    try:
        return shape_of(apps.get_model(label))
    except LookupError:
        return None


def _registrations(organization: Organization) -> dict[str, registry.Registration]:
    return {
        name: registration
        for name, registration in registry.registered().items()
        if registration.organization_field or registration.organization == organization.slug
    }


def _rows(organization: Organization) -> dict[str, Dataset]:
    return {row.name: row for row in organization.datasets.select_related("table")}


def _enter(organization: Organization, labels: dict[str, str], rows: dict[str, Dataset]) -> None:
    """Point the dataset of each name at the table with its label, making either if need be."""
    for name, label in labels.items():
        row = rows.get(name)
        if row and shape_for(row.table.label) is None and not Table.objects.filter(label=label).exists():
            Table.objects.filter(pk=row.table_id).update(label=label)  # The model was renamed: its ledger follows.
    Table.objects.bulk_create((Table(label=label) for label in labels.values()), ignore_conflicts=True)
    tables = Table.objects.in_bulk(labels.values(), field_name="label")
    Dataset.objects.bulk_create(
        (Dataset(organization=organization, name=name, table=tables[label]) for name, label in labels.items()),
        update_conflicts=True,
        unique_fields=["organization", "name"],
        update_fields=["table"],
    )
