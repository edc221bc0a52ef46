"""What people call a record, and the related records that its values name."""

import json
from collections import defaultdict
from collections.abc import Collection
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models
from django.utils import timezone

from inkover_staging import ownership, sql
from inkover_staging.changes import NEW
from inkover_staging.columns import Column, Text, title_among
from inkover_staging.datasets import BoundDataset
from inkover_staging.models import Op, Organization, Proposal, Status
from inkover_staging.shapes import shape_of


def title_column(dataset: BoundDataset) -> Column | None:
    """A model's own `__str__` could show a hidden field, and an imported file has none."""
    return title_among(dataset.columns.values())


def is_whole(column: Column | None) -> bool:
    """Whether its values are names or numbers, in which single characters mean nothing."""
    if column is None:
        return False
    numbers = models.IntegerField | models.FloatField | models.DecimalField | models.BooleanField
    return bool(column.related or column.field.choices or isinstance(column.field, numbers))


def names_new_record(column: Column | None, text: Text) -> bool:
    """Whether it holds a ref, which means something only in its own changeset."""
    return column is not None and any(key.startswith(NEW) for key in column.targets(text))


def _title_of(model: Any) -> Column | None:
    hidden = ownership.hidden_in(model)
    return title_among(column for name, column in shape_of(model).shown.items() if name not in hidden)


def namer(model: Any) -> Any:
    """What gives the name of a related record."""
    if not ownership.hidden_in(model) and model.__str__ is not models.Model.__str__:
        return str
    title = _title_of(model)
    return lambda record: (title and getattr(record, title.field.attname)) or f"{model._meta.verbose_name} {record.pk}"


class Names:
    """Turns text forms into what a person reads. Say first what is wanted, and each relation costs one query."""

    def __init__(self, organization: Organization, changesets: Collection[int] = ()) -> None:
        """`changesets` are those whose values may name a record that is yet to be created."""
        self.organization, self.changesets = organization, changesets
        self.wanted: dict[Column, set[str]] = defaultdict(set)
        self.known: dict[Column, dict[Text, str]] = defaultdict(dict)
        self.staged: dict[tuple[Column, int | None, str], str] = {}  # By changeset and ref.

    def want(self, column: Column | None, *texts: Text) -> None:
        if column and column.related:
            self.wanted[column].update(key for text in texts for key in column.targets(text))

    def of(self, column: Column | None, text: Text, changeset: int | None = None) -> Text:
        if column is None or text is None:
            return text
        if column.related:
            if column in self.wanted:
                keys = self.wanted.pop(column)
                refs = {key for key in keys if key.startswith(NEW)}
                self._look_up(column, keys - refs)
                self._look_up_staged(column, refs)
            return ", ".join(self._name(column, key, changeset) for key in column.targets(text))
        if column.field.choices:
            if column not in self.known:
                self.known[column] = _labels(column)
            return self.known[column].get(text, text)
        return text

    def glance(self, column: Column | None, text: Text, changeset: int | None = None) -> Text:
        """Like `of`, where the value is only context: a moment is cut to the minute."""
        if column and text and isinstance(column.field, models.DateTimeField):
            moment = column.decode(text)
            return f"{timezone.localtime(moment) if moment.tzinfo else moment:%Y-%m-%d %H:%M}"
        return self.of(column, text, changeset)

    def _name(self, column: Column, key: str, changeset: int | None) -> str:
        if key.startswith(NEW):
            return f"the new record “{self.staged.get((column, changeset, key)) or key.removeprefix(NEW)}”"
        return self.known[column].get(key) or f"#{key}"

    def _look_up_staged(self, column: Column, refs: set[str]) -> None:
        model = column.field.related_model
        if not refs or (title := _title_of(model)) is None:
            return
        creates = Proposal.objects.filter(
            sql.Among("key", refs), changeset__in=self.changesets, table__label=shape_of(model).table, op=Op.CREATE
        )
        as_staged = creates.exclude(status__in=[Status.SUPERSEDED, Status.CORRECTED]).order_by("pk")
        for changeset, ref, value in as_staged.values_list("changeset", "key", "value"):
            self.staged[column, changeset, ref] = json.loads(value or "{}").get(title.name)

    def _look_up(self, column: Column, keys: set[str]) -> None:
        model, target = column.field.related_model, Column(column.field.target_field, "target")
        records = shape_of(model).everything().filter(ownership.ownership(model, self.organization))
        records = records.filter(target.among(keys))
        if (name := namer(model)) is str and (parents := _required_relations(model)):
            records = records.select_related(*parents)
        for record in records:
            self.known[column][target.encode(getattr(record, target.field.attname))] = name(record)


def _required_relations(model: Any, depth: int = 3) -> list[str]:
    """The paths to the records that a model's own `__str__` is likely to mention."""
    paths = []
    for field in model._meta.concrete_fields if depth else ():
        if field.is_relation and not field.null and not field.remote_field.parent_link:
            further = _required_relations(field.related_model, depth - 1)
            paths += [field.name, *(f"{field.name}__{path}" for path in further)]
    return paths


def _labels(column: Column) -> dict[Text, str]:
    try:
        return {column.parse(value, validate=False): str(label) for value, label in column.field.flatchoices}
    except ValidationError:
        return {}


def changeset_label(title: str, run: int | None) -> str:
    """A changeset in short. Runs of one agent share a title, so their number tells them apart."""
    short = title if len(title) <= 60 else f"{title[:59].rstrip()}…"
    return f"{short}, run {run}" if run else short
