"""The order of steps that are in each other's way, and stand-in values for those that are so in a ring."""

import datetime
import secrets
import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from django.db import models

from inkover_approvals.writing import bulk
from inkover_approvals.writing.obstacles import unique_columns
from inkover_approvals.writing.steps import Step
from inkover_staging.columns import Column, Text, stored_field
from inkover_staging.shapes import Shape


def in_waves(steps: Sequence[Step], after: Mapping[Step, Sequence[Step]]) -> tuple[list[list[Step]], list[Step]]:
    """Waves that each depend only on earlier ones, and the steps that must stand aside first to break a ring."""
    if not after:
        return [list(steps)], []
    known = set(steps)
    depth: dict[Step, int] = {}
    aside: dict[Step, None] = {}
    # Removes first, so that a ring breaks at one of them and never lets it run before the steps that it waits for.
    for start in sorted(steps, key=lambda step: step.op != "remove"):
        path = {} if start in depth else {start: iter(after.get(start, ()))}
        while path:
            step = next(reversed(path))
            if (first := next(path[step], None)) is None:
                depth[step] = 1 + max((depth.get(other, -1) for other in after.get(step, ())), default=-1)
                del path[step]
            elif first in path:
                aside[first] = None
            elif first in known and first not in depth:
                path[first] = iter(after.get(first, ()))
    waves = defaultdict(list)
    for step in steps:
        waves[depth[step]].append(step)
    return [waves[level] for level in sorted(waves)], list(aside)


def stand_aside(shape: Shape, steps: Sequence[Step]) -> None:
    """Give up the steps' unique values for ones that nobody wants. Each record gets its real value later."""
    for name in sorted(unique_columns(shape) & shape.columns.keys()):
        moving = [step for step in steps if step.op == "remove" or name in step.values]
        if moving and (spare := _spare_values(shape, shape.columns[name], moving)):
            bulk.set_values(shape, [(step.key, {name: text}) for step, text in zip(moving, spare, strict=True)])


def _spare_values(shape: Shape, column: Column, steps: Sequence[Step]) -> list[Text]:
    field = stored_field(column.field)
    if column.field.null:
        return [None] * len(steps)
    if isinstance(field, models.UUIDField):
        return [str(uuid.uuid4()) for _ in steps]
    if column.codec.encode is None:
        return [f"~{secrets.token_urlsafe(16)}"[-(field.max_length or 23) :] for _ in steps]
    if isinstance(field, models.BooleanField):
        return [column.encode(not column.decode(text[column.name])) for text in shape.read(
            [step.key for step in steps], [column.name]).values()]  # fmt: skip
    if not isinstance(field, models.IntegerField | models.DecimalField | models.FloatField | models.DateField):
        return []
    unit: Any = datetime.timedelta(days=1) if isinstance(field, models.DateField) else 1
    highest = shape.everything().aggregate(top=models.Max(column.field.attname))["top"]
    # Well past the highest, since other steps may be about to take the values next to it.
    return [column.encode(highest + unit * (1000 + n)) for n in range(len(steps))]
