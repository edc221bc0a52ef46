"""The way to write for a model with code of its own: one instance at a time, through clean() and save()."""

import re
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

from django.db import connection, transaction
from django.db.models import Model, signals

from inkover_approvals.writing import bulk, paths
from inkover_approvals.writing.attempts import attempt_all, attempt_each
from inkover_approvals.writing.author import current_author, takes_user
from inkover_approvals.writing.steps import Step, Trouble, Troubles
from inkover_staging import garbage
from inkover_staging.references import referrers
from inkover_staging.shapes import Row, Shape


def load(shape: Shape, steps: Sequence[Step]) -> dict[str, Model]:
    parts = shape.narrow(shape.everything(), [step.key for step in steps])
    return {shape.key_of(instance.pk): instance for records in parts for instance in records}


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
    held = vars(instance)
    for name, value in vars(instance._state).pop("inkover_pinned", {}).items():
        if held.get(name) is not value:
            setattr(instance, name, value)


class _Watch:
    """Notices when saving one record writes to others of its table, whose loaded instances are then out of date."""

    def __init__(self, shape: Shape) -> None:
        self.tables = [model._meta.db_table for model in (shape.model, *shape.meta.get_parent_list())]
        self.pattern = re.compile(rf"\b({'|'.join(map(re.escape, self.tables))})\b")
        self.is_write = lru_cache(100)(lambda text: not text.startswith("SELECT") and bool(self.pattern.search(text)))
        self.writes, self.tripped = 0, False

    def __call__(self, execute: Any, statement: Any, params: Any, many: bool, context: Any) -> Any:
        if self.is_write(str(statement)[:200]):
            self.writes += 1
            self.tripped = self.tripped or self.writes > len(self.tables)
        return execute(statement, params, many, context)


def update(shape: Shape, steps: Sequence[Step], instances: dict[str, Model]) -> Troubles:
    stored = {name: column for name, column in shape.columns.items() if not column.many}
    attnames = [(name, column.field.attname) for name, column in stored.items()]
    has_links = len(stored) < len(shape.columns)
    watch, signature = _Watch(shape), _signature(shape)
    if any(step.loose is not None for step in steps):
        signals.pre_save.connect(_pin, sender=shape.model)

    def save(step: Step) -> None:
        instance = load(shape, [step])[step.key] if watch.tripped and step.loose is None else instances[step.key]
        watch.writes = 0
        garbage.sweep_youngest()
        for name, text in step.values.items():
            if column := stored.get(name):
                setattr(instance, column.field.attname, column.for_instance(text))
        vars(instance).update(signature)
        if step.loose is None:
            instance.clean()
        else:
            held = vars(instance)
            vars(instance._state)["inkover_pinned"] = {
                kept: held[kept] for name, kept in attnames if name not in step.loose
            }
        instance.save()
        if has_links:
            _link(shape, instance, step.values)

    unsavable = _out_of_reach(shape, steps)
    with connection.execute_wrapper(watch):
        troubles = unsavable | attempt_each(save, [step for step in steps if step not in unsavable])
    if insisting := [step for step in troubles if step.loose is not None]:
        return attempt_all(partial(bulk.update, shape), insisting)  # An old value returns even if today's code says no.
    return troubles


def _signature(shape: Shape) -> dict[str, Any]:
    """`stamp_history` would see to this, but django-simple-history is slow to find that an instance names no user."""
    author: Any = current_author()
    histories = [history for _, history in paths.histories(shape.model)]
    fits = histories and all(takes_user(history, author.actor) for history in histories)
    return {"_history_user": author.actor, "_change_reason": author.reason} if fits else {}


def _out_of_reach(shape: Shape, steps: Sequence[Step]) -> Troubles:
    """Django's save() would try to insert a record that the base manager hides."""
    visible = shape.model._base_manager.all()
    if not visible.query.where:
        return {}
    found = shape.read([step.key for step in steps], (), within=visible)
    hidden = Trouble("The model's base manager hides the record, so its save() cannot reach it.", lasting=True)
    return {step: hidden for step in steps if step.key not in found}


def insert(shape: Shape, step: Step) -> None:
    instance = bulk.new_instance(shape, step.values)
    instance.clean()
    instance.save(force_insert=True)
    _link(shape, instance, step.values)
    step.key = shape.key_of(instance.pk)


def announce_restored(shape: Shape, steps: Sequence[Step]) -> None:
    """Tell receivers as `loaddata` does, with `raw`: the record is back as it was, and needs nothing made for it.

    If they make children for it all the same, that is taken back, and they are told of a plain save instead.
    """
    keys, about = [step.key for step in steps], {"raw": True, "using": connection.alias, "update_fields": None}
    children = set(referrers(shape, keys))

    def tell(created: bool) -> None:
        instances, send = load(shape, steps), partial(signals.post_save.send, shape.model, created=created, **about)
        attempt_each(lambda step: send(instance=instances[step.key]), steps)

    with transaction.atomic():
        tell(created=True)
        if children.issuperset(referrers(shape, keys)):
            return
        transaction.set_rollback(True)
    tell(created=False)
