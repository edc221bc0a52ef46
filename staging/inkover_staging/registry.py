"""The host's models that agents may work on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from django.core.exceptions import FieldDoesNotExist, ImproperlyConfigured
from django.core.validators import slug_re
from django.db import models
from django.dispatch import Signal

from inkover_staging.errors import InkoverError

IMPORTED_PREFIX = "inkover_data_"

# Sent with `registration` for each newly registered model.
dataset_registered = Signal()


class InvalidRegistration(InkoverError, ImproperlyConfigured):
    pass


@dataclass(frozen=True)
class Registration:
    name: str
    model: type[models.Model]
    writable: tuple[str, ...]
    hidden: frozenset[str] = field(default_factory=frozenset)
    changing: frozenset[str] = field(default_factory=frozenset)
    business_key: tuple[str, ...] = ()
    allow_create: bool = False
    allow_delete: bool = False
    four_eyes: bool = False
    organization: str = "default"
    organization_field: str | None = None


_registered: dict[str, Registration] = {}
_live_tables: set[str] = set()


def register(
    model: type[models.Model],
    *,
    name: str | None = None,
    writable: Iterable[str] = (),
    hidden: Iterable[str] = (),
    changing: Iterable[str] = (),
    business_key: Iterable[str] = (),
    allow_create: bool = False,
    allow_delete: bool = False,
    four_eyes: bool = False,
    organization: str = "default",
    organization_field: str | None = None,
) -> None:
    """Make a model a dataset. It belongs to `organization`, unless `organization_field` says whose each record is."""
    if not (isinstance(model, type) and issubclass(model, models.Model)) or model._meta.abstract:
        raise InvalidRegistration(f"{model!r} is not a concrete Django model.")
    name = name or str(model._meta.model_name)
    if not slug_re.match(name) or len(name) > 100:
        raise InvalidRegistration(f"The dataset name {name!r} may hold only letters, digits, - and _, up to 100.")
    if name in _registered:
        raise InvalidRegistration(f"The dataset {name!r} is already registered.")
    registration = Registration(
        name=name,
        model=model,
        writable=_field_names(model, "writable", writable),
        hidden=frozenset(_field_names(model, "hidden", hidden)),
        changing=frozenset(_field_names(model, "changing", changing)),
        business_key=_field_names(model, "business_key", business_key),
        allow_create=allow_create,
        allow_delete=allow_delete,
        four_eyes=four_eyes,
        organization=organization,
        organization_field=organization_field,
    )
    _validate(registration)
    _registered[name] = registration
    _live_tables.update(table.lower() for table in _tables_of(model))
    dataset_registered.send(model, registration=registration)


def registered() -> Mapping[str, Registration]:
    return _registered


def holds_live_data(db_table: str) -> bool:
    return db_table in _live_tables or db_table.startswith(IMPORTED_PREFIX)


def _tables_of(model: type[models.Model]) -> list[str]:
    links: list[Any] = [field.remote_field.through for field in model._meta.many_to_many]
    return [related._meta.db_table for related in (model, *model._meta.get_parent_list(), *links)]


def _field_names(model: type[models.Model], option: str, names: Iterable[str]) -> tuple[str, ...]:
    if isinstance(names, str):
        raise InvalidRegistration(f"{model._meta.label}: {option} takes a list of field names, not one string.")
    try:
        return tuple(dict.fromkeys(model._meta.get_field(name).name for name in names))
    except FieldDoesNotExist as error:
        raise InvalidRegistration(f"{error}, which {option} lists.") from None


def _validate(registration: Registration) -> None:
    meta = registration.model._meta
    for name in registration.writable:
        if why := _why_not_writable(registration, meta.get_field(name)):
            raise InvalidRegistration(f"{meta.label}.{name} cannot be writable: {why}.")
    if keys := registration.hidden & {field.name for field in meta.pk_fields}:
        raise InvalidRegistration(f"{meta.label}.{min(keys)} cannot be hidden: records are named by their key.")
    if others := registration.changing - set(registration.writable):
        raise InvalidRegistration(f"{meta.label}.{min(others)} is listed as changing, but not as writable.")
    for name in registration.business_key:
        if name not in registration.writable or not can_identify(meta.get_field(name)):
            raise InvalidRegistration(f"{meta.label}.{name} is in business_key, so it must be writable, and one value.")
    model: Any = registration.model
    for hop in registration.organization_field.split("__") if registration.organization_field else ():
        if model is None:
            raise InvalidRegistration(f"{meta.label}: organization_field goes on after a field that is no relation.")
        step = model._meta.get_field(_field_names(model, "organization_field", [hop])[0])
        if step.many_to_many or step.one_to_many:
            raise InvalidRegistration(f"{meta.label}: organization_field must lead to one organization, not to many.")
        model = step.related_model


def can_identify(field: Any) -> bool:
    return not field.many_to_many and not isinstance(field, models.JSONField)


def _why_not_writable(registration: Registration, field: Any) -> str | None:
    if not isinstance(field, models.Field) or not (field.concrete or field.many_to_many):
        return "it is not stored in this model"
    if isinstance(field, models.FileField):
        return "a file cannot be staged or restored"
    if field.generated:
        return "the database generates it"
    if isinstance(field, models.AutoField) or getattr(field.remote_field, "parent_link", False):
        return "the database numbers it"
    if getattr(field, "auto_now", False) or getattr(field, "auto_now_add", False):
        return "Django sets it on save"
    if isinstance(field, models.ManyToManyField) and not field.remote_field.through._meta.auto_created:  # type: ignore[union-attr]
        return "its links have a model of their own; register that model"
    if field.name in registration.hidden:
        return "it is hidden"
    if field.name == registration.organization_field:
        return "it says which organization a record belongs to"
    return None
