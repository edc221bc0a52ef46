"""Which records point to a record. Found for many at once, with no instance and no signal."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from django.apps import apps
from django.contrib.contenttypes.fields import GenericForeignKey, GenericRelation
from django.contrib.contenttypes.models import ContentType
from django.db import models
from django.db.models.deletion import get_candidate_relations_to_delete

from inkover_staging.shapes import IMPORTED_APP, Ref, Shape, shape_of

Effect = Literal["cascade", "unlink", "protect", "restrict", "unknown"]

OWN_APPS = ("inkover_agents", "inkover_approvals", "inkover_staging", "inkover_audit")
# Logs name a record without needing it: django-reversion's and django-auditlog's by app, and the models that
# django-simple-history and django-pghistory build by an attribute.
LOG_APPS = ("reversion", "auditlog")
LOG_MARKS = ("instance_type", "pgh_tracked_model")


class Referrer(NamedTuple):
    shape: Shape
    key: str
    column: str  # Empty for a generic relation.
    effect: Effect

    @property
    def ref(self) -> Ref:
        return self.shape.table, self.key


def _effect(foreign_key: Any) -> Effect | None:
    rule = foreign_key.remote_field.on_delete
    if rule is models.DO_NOTHING:
        return "protect" if foreign_key.db_constraint and foreign_key.model._meta.managed else None
    if rule in (models.SET_NULL, models.SET_DEFAULT) or getattr(rule, "__name__", "") == "set_on_delete":
        return "unlink"
    known: dict[Any, Effect] = {models.CASCADE: "cascade", models.PROTECT: "protect", models.RESTRICT: "restrict"}
    return known.get(rule, "unknown")


def referrers(shape: Shape, keys: list[str]) -> Iterator[tuple[str, Referrer]]:
    """Each record that points to one of these, with the key that it points to."""
    relation: Any
    for relation in get_candidate_relations_to_delete(shape.meta):
        model, pointer = relation.related_model, relation.field
        if (effect := _effect(pointer)) is None or (relation.parent_link and shape_of(model).table == shape.table):
            continue
        owner, name, key_path = shape_of(model), pointer.name, "pk"
        if declaring := model._meta.auto_created:  # A many-to-many link belongs to the record that declares it.
            link = next(f for f in declaring._meta.local_many_to_many if f.remote_field.through is model)
            if pointer.name == link.m2m_field_name() or link.remote_field.symmetrical:
                continue
            owner, name, key_path, effect = shape_of(declaring), link.name, link.m2m_field_name(), "unlink"
        path = f"{pointer.name}__pk"
        found: Any = models.QuerySet(model).filter(shape.key_columns[0].among(keys, path)).order_by()
        for target, source in found.values_list(path, key_path):
            yield shape.key_of(target), Referrer(owner, owner.key_of(source), name, effect)
    for generic in shape.meta.private_fields:
        if isinstance(generic, GenericRelation):
            owner, pointer = shape_of(generic.related_model), generic.object_id_field_name
            kind = {generic.content_type_field_name: generic.get_content_type()}
            found = owner.everything().filter(**kind, **{f"{pointer}__in": [shape.pk_of(key) for key in keys]})
            for target, source in found.values_list(pointer, "pk"):
                yield shape.parse_key(target), Referrer(owner, owner.key_of(source), "", "cascade")


def loose_referrers(shape: Shape, keys: list[str]) -> Iterator[tuple[str, Referrer]]:
    """References that a delete would leave dangling: unchecked foreign keys, and generic ones. Logs are left out."""
    kind, pks = None, [shape.pk_of(key) for key in keys]
    for model in apps.get_models() if len(shape.key_columns) == 1 and shape.meta.app_label != IMPORTED_APP else ():
        meta, owner = model._meta, shape_of(model)
        is_log = meta.app_label in (*OWN_APPS, *LOG_APPS) or any(hasattr(model, mark) for mark in LOG_MARKS)
        for pointer in [] if is_log or meta.proxy or not meta.managed else [*meta.local_fields, *meta.private_fields]:
            found: Any = ()
            if isinstance(pointer, GenericForeignKey):
                kind = kind or ContentType.objects.get_for_model(shape.model, pointer.for_concrete_model)
                ours = owner.everything().filter(**{pointer.ct_field: kind})
                if ours.exists():
                    found = ours.filter(**{f"{pointer.fk_field}__in": pks}).values_list(pointer.fk_field, "pk")
            elif isinstance(pointer, models.ForeignKey) and issubclass(shape.model, pointer.target_field.model):
                path = f"{pointer.name}__pk"
                if _effect(pointer) is None:
                    found = owner.everything().filter(shape.key_columns[0].among(keys, path)).values_list(path, "pk")
            for target, source in found:
                yield shape.parse_key(target), Referrer(owner, owner.key_of(source), pointer.name, "protect")


def most_derived(shape: Shape, keys: Iterable[str]) -> dict[str, Shape | None]:
    """The subclass that each record really is, or None for one that is two at once."""
    found: dict[str, Shape | None] = dict.fromkeys(keys, shape)
    relation: Any
    for relation in get_candidate_relations_to_delete(shape.meta):
        child = shape_of(relation.related_model)
        if not relation.parent_link or child.table != shape.table or issubclass(shape.model, child.model):
            continue
        if not issubclass(child.model, shape.meta.concrete_model or shape.model):
            found |= dict.fromkeys(child.read(found, ()))
            continue
        for key, derived in most_derived(child, child.read(found, ())).items():
            found[key] = derived if found[key] is shape else None
    return found
