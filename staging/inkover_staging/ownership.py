"""Which records of a host's models belong to an organization."""

from typing import Any

from django.db import models
from django.db.models import Q, QuerySet

from inkover_staging import imported, registry
from inkover_staging.columns import Column
from inkover_staging.models import Organization
from inkover_staging.shapes import IMPORTED_APP, Shape, shape_of

NOTHING = Q(pk__in=[])


def _leads_to_organization(model: Any, path: str) -> bool:
    for hop in path.split("__"):
        model = model._meta.get_field(hop).related_model
    return model is not None and issubclass(model, Organization)


def owner_value(model: Any, path: str, organization: Organization) -> Any:
    """What the end of an `organization_field` holds for this organization: its id, or else its slug."""
    return organization.pk if _leads_to_organization(model, path) else organization.slug


def owned_by(registration: registry.Registration, organization: Organization) -> Q:
    if path := registration.organization_field:
        return Q(**{path: owner_value(registration.model, path, organization)})
    return Q() if registration.organization == organization.slug else NOTHING


def registrations_of(model: type[models.Model]) -> list[registry.Registration]:
    """The datasets that hold this model's records: its own, its proxies' and its parents'."""
    return [r for r in registry.registered().values() if issubclass(model, r.model._meta.concrete_model or r.model)]


def ownership(model: type[models.Model], organization: Organization) -> Q:
    """A filter for the organization's records of any model. An empty one means all of them.

    A model that is no dataset and does not point to an organization, such as a list of countries, is common ground.
    """
    if issubclass(model, Organization):
        return Q(pk=organization.pk)
    if registrations := registrations_of(model):
        filters = [owned_by(registration, organization) for registration in registrations]
        return Q(*filters, _connector=Q.OR) if all(filters) else Q()
    pointers = [field.name for field in model._meta.concrete_fields if field.related_model is Organization]
    return Q(**{pointers[0]: organization.pk}) if pointers else Q()


def owner_of(shape: Shape, key: str) -> Organization | None:
    """The organization of a record that is in some dataset."""
    for registration in registry.registered().values():
        if (registered := shape_of(registration.model)).table != shape.table:
            continue
        path = registration.organization_field
        for records in registered.narrow(registered.everything(), [key]):
            for value in records.values_list(path or "pk", flat=True):
                lookup = "pk" if path and _leads_to_organization(registration.model, path) else "slug"
                return Organization.objects.filter(**{lookup: value if path else registration.organization}).first()
    return None


def hidden_in(model: type[models.Model]) -> frozenset[str]:
    if model._meta.app_label == IMPORTED_APP:
        return frozenset([imported.POSITION_NAME])
    return frozenset().union(*(registration.hidden for registration in registrations_of(model)))


def choices_for(column: Column, organization: Organization) -> QuerySet[Any]:
    """The records that a relation may be set to."""
    related: Any = column.related
    limited = related._default_manager.complex_filter(column.field.get_limit_choices_to() or {})
    return limited.filter(linkable(column, organization))


def linkable(column: Column, organization: Organization) -> Q:
    """A filter for related records that are the organization's, and that would not move a record out of it."""
    condition = ownership(column.field.related_model, organization)
    for registration in registrations_of(column.field.model):
        first, _, rest = (registration.organization_field or "").partition("__")
        if first == column.name and rest:
            condition &= Q(**{rest: owner_value(column.field.related_model, rest, organization)})
    return condition


def owning_values(registration: registry.Registration, organization: Organization) -> dict[str, Any]:
    """What makes a new record the organization's, where that is clear: the first field of `organization_field`."""
    first, _, rest = (registration.organization_field or "").partition("__")
    if not first:
        return {}
    if not rest:
        return {first: owner_value(registration.model, first, organization)}
    column = shape_of(registration.model).columns[first]
    owners = shape_of(column.field.related_model).everything().filter(linkable(column, organization))
    found = list(owners.values_list(column.field.target_field.attname, flat=True)[:2])
    return {first: found[0]} if len(found) == 1 else {}


def present(column: Column, texts: set[str], records: QuerySet[Any] | None = None) -> set[str]:
    """Those of a relation's values whose record exists, among `records` if they are given."""
    target = Column(column.field.target_field, "target")
    records = shape_of(column.field.related_model).everything() if records is None else records.order_by()
    found = records.filter(target.among(texts)).values_list(target.selected, flat=True) if texts else []
    return {str(text) for text in target.encode_all(found)}
