"""The way to write for a model with code of its own: one instance at a time, through clean() and save()."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from django.db import connection
from django.db.models import Model, signals
from django.db.models.deletion import Collector

from inkover_approvals.writing import bulk, paths
from inkover_approvals.writing.attempts import attempt_all, attempt_each
from inkover_approvals.writing.steps import Step, Troubles
from inkover_staging.shapes import Row, Shape, shape_of


def load(shape: Shape, steps: Sequence[Step]) -> dict[str, Model]:
    parts = shape.narrow(shape.everything(), [step.key for step in steps])
    return {shape.key_of(instance.pk): instance for records in parts for instance in records}


def _attributes(shape: Shape, values: Row) -> dict[str, Any]:
    columns = shape.columns
    return {c.field.attname: c.for_instance(text) for name, text in values.items() if not (c := columns[name]).many}


def _assign(instance: Model, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        setattr(instance, name, value)


def _link(shape: Shape, instance: Model, values: Row) -> None:
    for name, text in values.items():
        if (column := shape.columns.get(name)) and column.many:
            # Not set(): that leaves alone the links which the related model's default manager hides.
            key, manager = shape.key_of(instance.pk), getattr(instance, column.field.name)
            old, new = set(column.decode(column.read([key])[key])), column.decode(text)  # type: ignore[attr-defined]
            if gone := old.difference(new):
                manager.remove(*gone)
            if added := [target for target in new if target not in old]:
                manager.add(*added)


def _pin(*, instance: Model, **kwargs: Any) -> None:
    """Runs after the model's save() and its other receivers have had their say, just before the row is written."""
    if pinned := vars(instance._state).pop("inkover_exact", None):
        _assign(instance, pinned)


def update(shape: Shape, steps: Sequence[Step], instances: dict[str, Model]) -> Troubles:
    if any(step.exact for step in steps):
        signals.pre_save.connect(_pin, sender=shape.model)

    def save(step: Step) -> None:
        instance = instances[step.key]
        _assign(instance, attributes := _attributes(shape, step.exact or step.values))
        if step.exact is None:
            instance.clean()
        else:
            vars(instance._state)["inkover_exact"] = attributes
        instance.save()
        _link(shape, instance, step.values)

    troubles = attempt_each(save, steps)
    if insisting := [step for step in troubles if step.exact is not None]:
        return attempt_all(partial(bulk.update, shape), insisting)  # An old value returns even if today's code says no.
    return troubles


def insert(shape: Shape, step: Step) -> None:
    instance = bulk.new_instance(shape, step.values)
    instance.clean()
    instance.save(force_insert=True)
    _link(shape, instance, step.values)
    step.key = shape.key_of(instance.pk)


def announce_restored(shape: Shape, steps: Sequence[Step]) -> None:
    """Tell receivers as `loaddata` does, with `raw`: the record is back as it was, and needs nothing made for it."""
    about = {"created": True, "raw": True, "using": connection.alias, "update_fields": None}
    instances = load(shape, steps)
    attempt_each(lambda step: signals.post_save.send(shape.model, instance=instances[step.key], **about), steps)


def remove(shape: Shape, steps: Sequence[Step]) -> None:
    """Delete as the host would. A rollback's remove is `exact`: it also takes what delete() has only marked."""
    if paths.has_own_delete(shape):
        for instance in load(shape, [step for step in steps if not step.follows]).values():
            instance.delete()
        steps = [step for step in steps if step.exact is not None]
    for records in shape.narrow(shape.everything(), [step.key for step in steps]):
        collector = Collector(using=connection.alias, origin=records)
        collector.collect(list(records))
        for model in [model for model in collector.data if paths.is_deleted_unwatched(model)]:
            reached = shape_of(model)
            keys = [reached.key_of(instance.pk) for instance in collector.data.pop(model)]
            bulk.add_history(reached, keys, "-")
            collector.fast_deletes += reached.narrow(reached.everything(), keys)
        collector.delete()
