"""Deleting records as the host would, and in bulk where nothing listens."""

from collections.abc import Sequence

from django.db import IntegrityError, connection
from django.db.models.deletion import Collector

from inkover_approvals.writing import bulk, paths
from inkover_approvals.writing.saving import load
from inkover_approvals.writing.steps import Step
from inkover_staging.references import referrers
from inkover_staging.shapes import Shape, shape_of


def remove(shape: Shape, steps: Sequence[Step]) -> None:
    """A rollback's remove also takes what the model's own delete() has only marked."""
    gone = {shape: [step.key for step in steps]}
    if paths.has_own_delete(shape):
        for instance in load(shape, [step for step in steps if not step.follows]).values():
            instance.delete()
        steps = [step for step in steps if step.loose is not None]
    for records in shape.narrow(shape.everything(), [step.key for step in steps]):
        collector = Collector(using=connection.alias, origin=records)
        collector.collect(list(records))
        for model in list(collector.data):
            reached = shape_of(model)
            keys = [reached.key_of(instance.pk) for instance in collector.data[model]]
            gone[reached] = [*gone.get(reached, ()), *keys]
            if paths.is_deleted_unwatched(model):
                del collector.data[model]
                bulk.add_history(reached, keys, "-")
                collector.fast_deletes += reached.narrow(reached.everything(), keys)
        collector.delete()
    if not any(step.loose is not None for step in steps):  # A rollback has made sure of this beforehand.
        for reached, keys in gone.items():
            _leave_no_orphans(reached, keys)


def _leave_no_orphans(shape: Shape, keys: list[str]) -> None:
    """Say now, of this delete, what a deferred foreign key would say at commit of the whole decision."""
    for _, link in referrers(shape, list(set(keys).difference(shape.read(keys, ())))):
        if link.column:
            raise IntegrityError(f"A {link.shape.meta.verbose_name} would still refer to the deleted record.")
