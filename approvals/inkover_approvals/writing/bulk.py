"""The set-based way to write: plain SQL, with the stamps and history rows that save() would have made."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from types import SimpleNamespace
from typing import Any

from django.db import connection, models
from django.utils import timezone

from inkover_approvals.writing import paths
from inkover_approvals.writing.author import current_author, takes_user
from inkover_approvals.writing.steps import Step
from inkover_staging import sql
from inkover_staging.columns import Column, ManyColumn
from inkover_staging.shapes import Row, Shape, shape_of

Records = Sequence[tuple[str, Row]]


def quote(name: Any) -> str:
    return connection.ops.quote_name(name).replace("%", "%%")


def base_type(column: Column) -> str:
    """The column's type without its length: a cast to that would cut a value short, where storing it refuses."""
    return column.field.cast_db_type(connection).partition("(")[0]


def update(shape: Shape, steps: Sequence[Step], *, in_order: bool = False, history: bool = True) -> None:
    set_values(shape, [(step.key, step.values) for step in steps], stamp=True, in_order=in_order)
    if history:
        add_history(shape, [step.key for step in steps], "~")


def set_values(shape: Shape, records: Records, *, stamp: bool = False, in_order: bool = False) -> None:
    """Write exactly these values and, with `stamp`, the model's `auto_now` fields."""
    stamps = _stamps(shape) if stamp else {}
    for names, group in _alike(records, in_order):
        columns = [shape.columns[name] for name in names]
        for model in dict.fromkeys(column.field.model for column in [*columns, *stamps] if not column.many):
            own = [column for column in columns if column.field.model is model and not column.many]
            own_stamps = {column: now for column, now in stamps.items() if column.field.model is model}
            _update_table(shape, model, group, own, own_stamps, in_order)
        for column in columns:
            if isinstance(column, ManyColumn):
                _set_links(column, {key: row[column.name] for key, row in group})


def _alike(records: Records, in_order: bool) -> Iterable[tuple[tuple[str, ...], Records]]:
    """Records that change the same columns. To keep their order, only neighbours go together."""
    if in_order:
        return [(names, list(group)) for names, group in groupby(records, lambda record: tuple(record[1]))]
    alike = defaultdict(list)
    for record in records:
        alike[tuple(record[1])].append(record)
    return alike.items()


def _stamps(shape: Shape) -> dict[Column, Any]:
    now = {column: column.field.pre_save(SimpleNamespace(), False) for column in shape.auto_now}
    return {column: column.field.get_db_prep_save(value, connection) for column, value in now.items()}


def _key_values(shape: Shape, keys: list[str]) -> list[Iterable[Any]]:
    parts: Any = [keys] if len(shape.key_columns) == 1 else zip(*map(shape.key_parts, keys), strict=True)
    return [column.for_database(part) for column, part in zip(shape.key_columns, parts, strict=True)]


def _update_table(
    shape: Shape, model: Any, records: Records, columns: list[Column], stamps: dict[Column, Any], in_order: bool
) -> None:
    table, keys = quote(model._meta.db_table), [key for key, _ in records]
    if shape_of(model).table != shape.table:  # A parent with a key of its own.
        link = shape.meta.get_ancestor_link(model)
        linked = shape.read(keys, [link.name])  # type: ignore[union-attr]
        keys = [str(linked[key][link.name]) for key in keys]  # type: ignore[union-attr]
    key_columns = shape_of(model).key_columns
    values = [column.for_database([row[column.name] for _, row in records]) for column in columns]
    values += _key_values(shape_of(model), keys)
    given = [*columns, *key_columns]
    stamped = [f"{quote(column.field.column)} = %s" for column in stamps]
    literal = all("postgresql" in column.codec.literal_on for column in given)
    if sql.on_postgres() and literal and len(keys) > 1 and not in_order:
        pairs = [(quote(column.field.column), f"given.c{n}") for n, column in enumerate(given)]
        sql.execute(
            f"UPDATE {table} SET {', '.join(stamped + [f'{a} = {b}' for a, b in pairs[: len(columns)]])} "
            f"FROM unnest({', '.join(f'%s::{base_type(column)}[]' for column in given)}) "
            f"AS given({', '.join(f'c{n}' for n in range(len(given)))}) "
            f"WHERE {' AND '.join(f'{table}.{a} = {b}' for a, b in pairs[len(columns) :])}",
            [*stamps.values(), *map(sql.listed, values)],
        )
        return
    slots = [f"{quote(column.field.column)} = %s" for column in given]
    with connection.cursor() as cursor:
        cursor.executemany(
            f"UPDATE {table} SET {', '.join(stamped + slots[: len(columns)])} "
            f"WHERE {' AND '.join(slots[len(columns) :])}",
            list(zip(*([now] * len(keys) for now in stamps.values()), *values, strict=True)),
        )


def _set_links(column: ManyColumn, wanted: Row) -> None:
    def pairs(sets: Any) -> set[tuple[str, str]]:
        links = {(owner, item) for owner, text in sets.items() for item in column.targets(text)}
        return links | {(b, a) for a, b in links} if column.field.remote_field.symmetrical else links

    old, new = pairs(column.read(wanted)), pairs(wanted)
    ends = (column.owner, column.item)

    def rows(links: set[tuple[str, str]]) -> list[Any]:
        ordered = sorted(links, key=lambda link: [(len(end), end) for end in link])
        return list(zip(*(end.for_database([link[n] for link in ordered]) for n, end in enumerate(ends)), strict=True))

    with connection.cursor() as cursor:
        match = " AND ".join(f"{quote(end.field.column)} = %s" for end in ends)
        cursor.executemany(f"DELETE FROM {quote(column.through._meta.db_table)} WHERE {match}", rows(old - new))
    sql.insert(column.through, [end.field.column for end in ends], rows(new - old))


def new_instance(shape: Shape, values: Row) -> models.Model:
    columns = {column.name: column for column in shape.key_columns} | shape.columns
    given = {columns[name]: text for name, text in values.items()}
    return shape.model(**{c.field.attname: c.for_instance(text) for c, text in given.items() if not c.many})


def insert(shape: Shape, steps: Sequence[Step]) -> list[str]:
    """Returns the new records' keys."""
    created = shape.everything().bulk_create([new_instance(shape, step.values) for step in steps], batch_size=1000)
    keys = [shape.key_of(instance.pk) for instance in created]
    link(shape, [(key, step.values) for key, step in zip(keys, steps, strict=True)])
    add_history(shape, keys, "+")
    return keys


def link(shape: Shape, records: Records) -> None:
    for name, column in shape.columns.items():
        if isinstance(column, ManyColumn) and (wanted := {key: row[name] for key, row in records if name in row}):
            _set_links(column, wanted)


def restore(shape: Shape, steps: Sequence[Step]) -> None:
    """Insert rows exactly as they were, keys included. A column that is newer than they are takes its default."""
    keys, concrete = [step.key for step in steps], shape.meta.concrete_model or shape.model
    alike = defaultdict(list)
    for step in steps:
        alike[frozenset(step.values)].append(step)
    for names, group in alike.items():
        for model in [*reversed(concrete._meta.get_parent_list()), concrete]:
            data = {c.field: [now] * len(group) for c, now in _stamps(shape).items() if c.field.model is model}
            if shape_of(model).table == shape.table:
                data |= zip(model._meta.pk_fields, _key_values(shape, [step.key for step in group]), strict=True)  # type: ignore[arg-type]
            for name, column in shape.columns.items():
                field = column.field
                if field.model is not model or column.many:
                    continue
                if name in names:
                    data[field] = list(column.for_database([step.values[name] for step in group]))
                elif not field.has_db_default():
                    fresh = (
                        field.pre_save(SimpleNamespace(**{field.attname: field.get_default()}), True) for _ in group
                    )
                    data[field] = [field.get_db_prep_save(value, connection) for value in fresh]
            sql.insert(model, [field.column for field in data], list(zip(*data.values(), strict=True)))
    link(shape, [(step.key, step.values) for step in steps])
    add_history(shape, keys, "+")


def add_history(shape: Shape, keys: list[str], kind: str) -> None:
    author: Any = current_author()
    for keeper, history in paths.histories(shape.model):
        user = author.actor if takes_user(history, author.actor) else None
        for records in shape.narrow(shape.everything(), keys):
            if not paths.is_stock_history(history):
                for instance in records:
                    keeper.create_historical_record(instance, kind)
                continue
            about = {
                "history_date": timezone.now(),
                "history_change_reason": author.reason,
                "history_type": kind,
                "history_user": user and user.pk,
            }
            copied = [field.name for field in history.tracked_fields]
            fields = [history._meta.get_field(name) for name in [*about, *copied]]
            select, params = records.values_list(*copied).query.sql_with_params()
            sql.execute(
                f"INSERT INTO {quote(history._meta.db_table)} ({', '.join(quote(field.column) for field in fields)}) "
                f"SELECT {', '.join(['%s'] * len(about))}, record.* FROM ({select}) AS record",
                [*(f.get_db_prep_save(v, connection) for f, v in zip(fields, about.values(), strict=False)), *params],
            )
