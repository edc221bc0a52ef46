"""Asking the database what a model's constraints make of rows that have not been written. It writes nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from django.db import connection, models
from django.db.models import F, Q, QuerySet
from django.db.models.expressions import OrderBy, RawSQL

from inkover_approvals.writing.bulk import base_type, quote
from inkover_staging import sql
from inkover_staging.columns import Column
from inkover_staging.shapes import Row, Shape, shape_of

Claim = tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Rule:
    """A unique constraint on `expressions` where `condition` holds, or without them a check of `condition`."""

    name: str
    model: Any  # The one whose table it is on.
    columns: tuple[Column, ...]  # All that it reads.
    expressions: tuple[Any, ...] = ()
    condition: Q | None = None
    nulls_collide: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    def _claims(self, records: QuerySet[Any], key: Any) -> QuerySet[Any]:
        parts = {f"inkover_{n}": expression for n, expression in enumerate(self.expressions)}
        return records.filter(self.condition or Q()).annotate(**parts).values_list(key, *parts).order_by()

    def claims(self, rows: Sequence[Row]) -> dict[int, Claim]:
        """The unique value that each row would take, by its position."""
        found = self._imagine(
            rows, self._claims(QuerySet(self.model), RawSQL("inkover_row", [], models.IntegerField()))
        )
        return {row[0]: tuple(row[1:]) for row in found if self.nulls_collide or None not in row}

    def holders(self, claims: set[Claim]) -> dict[Claim, str]:
        """The key of the record that has each of these values now."""
        holders, shape = {}, shape_of(self.model)
        for firsts in sql.batched({claim[0] for claim in claims}, 5000):
            wanted = Q(inkover_0__in=firsts) | (Q(inkover_0__isnull=True) if None in firsts else Q())
            for pk, *claim in self._claims(QuerySet(self.model), "pk").filter(wanted):
                holders[tuple(claim)] = shape.key_of(pk)
        return holders

    def breakers(self, rows: Sequence[Row]) -> list[int]:
        """The positions of the rows that fail the check. As in the database, an unknown result passes."""
        verdict = models.ExpressionWrapper(self.condition or Q(), models.BooleanField())
        asked: Any = (
            QuerySet(self.model).order_by().values_list(RawSQL("inkover_row", [], models.IntegerField()), verdict)
        )
        return [position for position, passed in self._imagine(rows, asked) if passed is False]

    def _imagine(self, rows: Sequence[Row], asked: QuerySet[Any]) -> Iterator[Any]:
        """Run a query with these rows standing in for the model's table."""
        compiler = asked.query.get_compiler(connection=connection)
        select, params = compiler.as_sql()
        names = ", ".join(quote(column.field.column) for column in self.columns)
        slots = f"(%s, {', '.join(map(_slot, self.columns))})"
        for batch in sql.batched(enumerate(rows), 10_000 // (len(self.columns) + 1)):
            values = [column.for_database([row.get(column.name) for _, row in batch]) for column in self.columns]
            flat = [value for row in zip([n for n, _ in batch], *values, strict=True) for value in row]
            table = f"{quote(self.model._meta.db_table)} (inkover_row, {names})"
            found = sql.fetch(f"WITH {table} AS (VALUES {', '.join([slots] * len(batch))}) {select}", [*flat, *params])
            yield from compiler.results_iter([found])


def _slot(column: Column) -> str:
    if sql.on_postgres():
        return f"CAST(%s AS {base_type(column)})"
    numeric = column.codec.json_type == "integer" or isinstance(column.field, models.DecimalField)
    return "CAST(%s AS NUMERIC)" if numeric else "%s"


@cache
def rules_of(shape: Shape) -> list[Rule]:
    concrete: Any = shape.meta.concrete_model
    rules = []
    for model in [concrete, *concrete._meta.get_parent_list()]:
        if shape_of(model).table != shape.table:
            continue
        meta = model._meta
        together = [(f.name,) for f in meta.local_concrete_fields if f.unique and not f.primary_key]
        for names in [*together, *meta.unique_together]:
            rules.append(_rule(shape, model, "", tuple(map(F, names))))
        for constraint in meta.constraints:
            if isinstance(constraint, models.CheckConstraint):
                rules.append(_rule(shape, model, constraint.name, (), constraint.condition))
            elif isinstance(constraint, models.UniqueConstraint):
                parts = [part.expression if isinstance(part, OrderBy) else part for part in constraint.expressions]
                expressions = (*map(F, constraint.fields), *parts)
                collide = constraint.nulls_distinct is False
                rules.append(_rule(shape, model, constraint.name, expressions, constraint.condition, collide))
    return [rule for rule in rules if rule]


def _rule(shape: Shape, model: Any, name: str, expressions: Any, condition: Any = None, collide: bool = False) -> Any:
    """None for a rule that reads more than plain columns. That one is left to the write itself."""
    paths = {path[0] for part in (*expressions, condition) if part for path in model._get_expr_references(part)}
    known = {name: c for c in [*shape.key_columns, *shape.columns.values()] for name in (c.field.name, c.field.attname)}
    if not paths or not paths <= known.keys():
        return None
    columns = tuple(dict.fromkeys(known[path] for path in sorted(paths)))
    return Rule(name, model, columns, expressions, condition, collide)
