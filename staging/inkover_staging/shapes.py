"""A model as Inkover sees it: a key and named columns, read in bulk and in text form."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property, lru_cache
from typing import Any

import orjson
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q, QuerySet

from inkover_staging import sql
from inkover_staging.columns import Column, ManyColumn, Text

Row = dict[str, Text]
# A record, whichever of its proxies or subclasses it is seen through: its shape's `table`, and its key.
Ref = tuple[str, str]

IMPORTED_APP = "inkover_data"


def root_of(model: Any) -> type[models.Model]:
    """The model whose key names this one's records. A proxy or a child shares its parent's."""
    model = model._meta.concrete_model
    while getattr(model._meta.pk.remote_field, "parent_link", False):
        model = model._meta.pk.related_model._meta.concrete_model
    return model


class Shape:
    def __init__(self, model: type[models.Model]) -> None:
        self.model, self.meta = model, model._meta
        self.label = self.meta.label_lower
        self.table = root_of(model)._meta.label_lower
        self.key_columns = [Column(field, self._name(field)) for field in self.meta.pk_fields]
        stamped = [field for field in self.meta.concrete_fields if getattr(field, "auto_now", False)]
        self.auto_now = [Column(field, field.name) for field in stamped]
        keys = {*self.meta.pk_fields, *root_of(model)._meta.pk_fields}
        stored = [
            Column(field, self._name(field))
            for field in self.meta.concrete_fields
            if field not in keys and field not in stamped and not field.generated and not self._is_root_link(field)
        ]
        links: list[Any] = list(self.meta.many_to_many)
        linked = [ManyColumn(f, f.name) for f in links if getattr(f.remote_field.through, "_meta").auto_created]  # noqa: B009
        # All that makes up a record besides its key, and so all that the ledger follows.
        self.columns: dict[str, Column] = {column.name: column for column in [*stored, *linked]}

    def __repr__(self) -> str:
        return f"<Shape {self.label}>"

    def _name(self, field: Any) -> str:
        if self.meta.app_label == IMPORTED_APP:
            return str(field.verbose_name)
        return root_of(self.model)._meta.pk.name if self._is_root_link(field) else field.name

    @staticmethod
    def _is_root_link(field: Any) -> bool:
        return field.primary_key and getattr(field.remote_field, "parent_link", False)

    @cached_property
    def numbered(self) -> bool:
        """Whether the database gives a new record its key."""
        return isinstance(root_of(self.model)._meta.pk, models.AutoField)

    @cached_property
    def shown(self) -> dict[str, Column]:
        """All that a reader may be shown, in the model's order: a key of its own, stamps and generated values too."""
        known = {c.field: c for c in [*self.columns.values(), *self.auto_now]}
        known |= {field: Column(field, field.name) for field in self.meta.concrete_fields if field.generated}
        known |= {} if self.numbered else {column.field: column for column in self.key_columns}
        fields = [*self.meta.concrete_fields, *self.meta.many_to_many]
        return {known[field].name: known[field] for field in fields if field in known}

    def everything(self) -> QuerySet[Any]:
        """Every record, whatever the model's managers leave out."""
        return QuerySet(self.model).order_by()

    def key_of(self, pk: Any) -> str:
        if len(self.key_columns) == 1:
            return str(self.key_columns[0].encode(pk))
        return sql.dumps([column.encode(part) for column, part in zip(self.key_columns, pk, strict=True)])

    def key_parts(self, key: str) -> list[str]:
        return [key] if len(self.key_columns) == 1 else orjson.loads(key)

    def pk_of(self, key: str) -> Any:
        parts = [column.decode(part) for column, part in zip(self.key_columns, self.key_parts(key), strict=True)]
        return parts[0] if len(parts) == 1 else tuple(parts)

    def parse_key(self, value: Any) -> str:
        """The text form of a key from outside. Raises ValidationError."""
        if len(self.key_columns) == 1:
            return self.key_columns[0].parse_key(value)
        try:
            parts = orjson.loads(value) if isinstance(value, str) else value
            return sql.dumps([column.parse_key(part) for column, part in zip(self.key_columns, parts, strict=True)])
        except (TypeError, ValueError):
            raise ValidationError(f"Expected a list of {', '.join(c.name for c in self.key_columns)}.") from None

    def narrow(self, records: QuerySet[Any], keys: Iterable[str]) -> Iterator[QuerySet[Any]]:
        """Querysets that together hold the records with these keys."""
        if len(self.key_columns) == 1:
            for batch in sql.batched(keys, 20_000):
                yield records.filter(self.key_columns[0].among(batch))
        else:
            for batch in sql.batched(keys, 250):  # SQLite nests one OR for each.
                yield records.filter(pk__in=[self.pk_of(key) for key in batch])

    def rows(self, records: QuerySet[Any], names: Collection[str] | None = None) -> dict[str, Row]:
        """The records by key, in the queryset's order. Without `names`, all that the ledger follows."""
        columns = list(self.columns.values()) if names is None else [self.shown[name] for name in names]
        stored = [column for column in columns if not column.many]
        selected = [*self.key_columns, *stored]
        distinct = list(dict.fromkeys(selected))
        found = list(records.values_list(*(column.selected for column in distinct)))
        if not found:
            return {}
        texts = {c: c.encode_all(values) for c, values in zip(distinct, zip(*found, strict=True), strict=True)}
        parts = [texts[column] for column in self.key_columns]
        keys: Any = parts[0] if len(parts) == 1 else map(sql.dumps, zip(*parts, strict=True))
        rows: dict[str, Row] = {key: {} for key in keys}
        if len(rows) != len(found):  # A manager's join repeated some records.
            once = self.read(rows, names)
            return {key: once[key] for key in rows if key in once}
        for column in stored:
            name = column.name
            for row, text in zip(rows.values(), texts[column], strict=True):
                row[name] = text
        for column in columns:
            if isinstance(column, ManyColumn):
                for key, text in column.read(rows).items():
                    rows[key][column.name] = text
        return rows

    def read(
        self, keys: Iterable[str], names: Collection[str] | None = None, *, within: QuerySet[Any] | None = None
    ) -> dict[str, Row]:
        rows: dict[str, Row] = {}
        root = shape_of(root_of(self.model))
        if within is not None and within.query.select_for_update and root.model is not self.meta.concrete_model:
            # A query for a child's columns would lock only the child's table, and the record is the parent's too.
            keys = root.read(keys, (), within=root.locked(to_delete=not within.query.select_for_no_key_update))
        for records in self.narrow(self.everything() if within is None else within.order_by(), keys):
            rows |= self.rows(records, names)
        return rows

    def locked(self, *, to_delete: bool = False) -> QuerySet[Any]:
        """Records that are held until the transaction ends. Only a delete has to keep new references out."""
        return self.everything().select_for_update(no_key=not to_delete)

    def among(self, keys: Iterable[str], condition: Q) -> set[str]:
        """Those of the keys whose record meets the condition. An empty condition asks nothing of the database."""
        return set(self.read(keys, (), within=self.everything().filter(condition)) if condition else keys)


shape_of: Callable[[Any], Shape] = lru_cache(maxsize=5000)(Shape)
