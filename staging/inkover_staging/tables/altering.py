"""The verbs that add, rename and retype an imported file's columns, and that delete it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import orjson
from django.core.exceptions import ValidationError
from django.db import connection, transaction
from django.db.models import Max

from inkover_audit.log import Actor, EventType
from inkover_staging import alterations, changesets, datasets, fence, imported, sql, statuses, unapplied
from inkover_staging.alterations import Alteration, Since
from inkover_staging.changes import explain
from inkover_staging.columns import Column
from inkover_staging.datasets import BoundDataset
from inkover_staging.errors import InvalidInput, LimitReached, NotFound
from inkover_staging.models import OPEN, Dataset, LedgerEntry, Organization, Proposal, Reading, Role, Status, Table
from inkover_staging.signals import column_renamed, dataset_deleted
from inkover_staging.tables.carrying import carry_over
from inkover_staging.tables.sheet import MAX_COLUMNS, MAX_NAME_LENGTH
from inkover_staging.words import quoted

COLUMN_ADDED = EventType("dataset.column_added", "Added a column")
COLUMN_CHANGED = EventType("dataset.column_changed", "Renamed or retyped a column")
DECLARED = EventType("dataset.column_declared", "Said whether a column is changing")
DELETED = EventType("dataset.deleted", "Deleted a dataset")

BATCH = 10_000

Named = str | Dataset | BoundDataset
Whose = Organization | str | None


def add_column(dataset: Named, name: str, *, actor: Actor, type: str = "text", organization: Whose = None) -> None:
    with _held(dataset, actor, organization, Role.EDITOR) as (row, schema):
        _check_name(name, schema)
        _check_type(type)
        if len(schema["columns"]) >= MAX_COLUMNS:
            raise LimitReached(f"A dataset has at most {MAX_COLUMNS:,} columns.")
        schema["columns"].append({"name": name, "field": f"c{len(schema['columns']) + 1}", "type": type})
        _add_field(schema["table"], schema["columns"][-1]["field"], type)
        row.save(update_fields=["schema"])
        COLUMN_ADDED.record(row, actor=actor, organization_id=row.organization_id, column=name, type=type)


def change_column(
    dataset: Named,
    column: str,
    *,
    actor: Actor,
    name: str | None = None,
    type: str | None = None,
    changing: bool | None = None,
    organization: Whose = None,
) -> None:
    """Rename or retype a column. Its answers, open proposals and history follow it.

    In a `changing` column, such as a nightly price, a later value queues as usual after a plain approval.
    """
    with _held(dataset, actor, organization, Role.EDITOR) as (row, schema):
        if (spec := next((spec for spec in schema["columns"] if spec["name"] == column), None)) is None:
            raise NotFound(f"{row} has no column {quoted(column)}.")
        name, type = column if name is None else name, None if type == spec["type"] else type
        if changing is not None and changing != spec.get("changing", False):
            spec["changing"] = changing
            row.save(update_fields=["schema"])
            DECLARED.record(row, actor=actor, organization_id=row.organization_id, column=column, changing=changing)
        if name == column and type is None:
            return
        if name != column:
            _check_name(name, schema)
        if type is not None:
            _check_type(type)
            if column == schema["key"]:
                raise InvalidInput("The key keeps its type: proposals and the ledger name each record by it.")
            _retype(row, spec, type)
        spec["name"], schema["key"] = name, name if column == schema["key"] else schema["key"]
        row.save(update_fields=["schema"])
        _carry_history(row, Alteration(_last_id(LedgerEntry), _last_id(Proposal), column, name, type))
        if name != column:
            column_renamed.send(None, dataset=row, old=column, new=name)
        COLUMN_CHANGED.record(row, actor=actor, organization_id=row.organization_id, column=column, to=name, type=type)


def delete_table(dataset: Named, *, actor: Actor, organization: Whose = None) -> int:
    """Drop an imported file's records for good, and free its name. Returns how many open proposals were withdrawn."""
    with _held(dataset, actor, organization, Role.OWNER) as (row, schema):
        waiting = unapplied.on_table(row.table_id).filter(status__in=OPEN)
        withdrawn = statuses.move_all(waiting, Status.WITHDRAWN, note="Its dataset was deleted.")
        Reading.objects.filter(table=row.table_id).delete()
        sql.execute(f"DROP TABLE {schema['table']}")
        DELETED.record(row, actor=actor, organization_id=row.organization_id, withdrawn=withdrawn)
        dataset_deleted.send(Dataset, dataset=row)
        # Its proposals still point to the row.
        Dataset.objects.filter(pk=row.pk).update(schema=None, name=f"{row.name[:70]} (deleted, {row.pk})")
    return withdrawn


@contextmanager
def _held(dataset: Named, actor: Actor, organization: Whose, role: Role) -> Iterator[tuple[Dataset, Any]]:
    """The dataset as it is now, in a transaction that no staging or decision overlaps."""
    fence.refuse_inside_run("change or delete a dataset")
    found = datasets.find(dataset, actor=actor, organization=organization, role=role)
    with transaction.atomic():
        changesets.tick(found.row.organization_id)
        if not (row := Dataset.objects.get(pk=found.row.pk)).schema:
            raise InvalidInput(f"{found.name} is no imported file. A model's table is changed by its migrations.")
        yield row, row.schema


def _check_name(name: str, schema: Any) -> None:
    if not isinstance(name, str) or not name.strip() or not name.isprintable() or len(name) > MAX_NAME_LENGTH:
        raise InvalidInput(f"A column's name is one line of text, of up to {MAX_NAME_LENGTH} characters.")
    if any(spec["name"] == name for spec in schema["columns"]):
        raise InvalidInput(f"There is already a column {quoted(name)}.")


def _check_type(kind: str) -> None:
    if kind not in imported.TYPES:
        raise InvalidInput(f"There is no type {kind!r}. The types are: {', '.join(imported.TYPES)}.")


def _add_field(table: str, field: str, kind: str) -> None:
    blank = " NOT NULL DEFAULT ''" * (kind == "text")
    sql.execute(f"ALTER TABLE {table} ADD COLUMN {field} {imported.TYPES[kind]().db_type(connection)}{blank}")


def _retype(row: Dataset, spec: dict[str, str], kind: str) -> None:
    """Fill a new field from the old one, and put it in its place."""
    old, name, field = datasets.bind(row).shape, spec["name"], spec["field"]
    spec["type"] = kind
    new, table, key = datasets.bind(row).columns[name], old.meta.db_table, old.key_columns[0]
    _add_field(table, "retyped", kind)
    records = rest = old.everything().order_by("pk")
    while page := old.rows(rest[:BATCH], [name]):
        texts: dict[Any, Any] = {}
        for record, cells in page.items():
            try:
                if cells[name] not in texts:
                    texts[cells[name]] = alterations.convert(cells[name], kind)
            except ValidationError as error:
                raise InvalidInput(f"Record {record}, column {name!r}: {explain(error)} Nothing was changed.") from None
        _fill(table, key, list(page), new, [texts[cells[name]] for cells in page.values()])
        rest = records.filter(pk__gt=old.pk_of(record))
    sql.execute(f"ALTER TABLE {table} DROP COLUMN {field}")
    sql.execute(f"ALTER TABLE {table} RENAME COLUMN retyped TO {field}")


def _fill(table: str, key: Column, keys: list[str], column: Column, texts: list[Any]) -> None:
    if sql.on_postgres():
        key_type, value_type = (one.field.cast_db_type(connection) for one in (key, column))
        sql.execute(
            f"UPDATE {table} SET retyped = given.value FROM unnest(%s::{key_type}[], %s::{value_type}[]) "
            f"AS given(key, value) WHERE {key.field.column} = given.key",
            [sql.listed(keys), sql.listed(texts)],
        )
        return
    with connection.cursor() as cursor:
        pairs = list(zip(column.for_database(texts), keys, strict=True))
        cursor.executemany(f"UPDATE {table} SET retyped = %s WHERE {key.field.column} = %s", pairs)


def _last_id(model: Any) -> int:
    return model.objects.aggregate(last=Max("pk"))["last"] or 0


def _carry_history(row: Dataset, alteration: Alteration) -> None:
    Table.objects.filter(pk=row.table_id).update(alterations=[*alterations.of(row.table_id), alteration])
    for proposal, why in carry_over(row.table_id, unapplied.on_table(row.table_id)).items():
        if proposal.status in OPEN:
            raise InvalidInput(
                f"Record {proposal.key} has an open proposal that does not fit: {why} Decide it first. "
                "Nothing was changed."
            )
    since, readings = Since([alteration]), Reading.objects.filter(table=row.table_id)
    for ids in sql.batched(list(readings.values_list("pk", flat=True)), BATCH):
        found = readings.filter(sql.Among("id", ids)).values_list("cells", "pk")
        restated = [(sql.dumps(since.row(orjson.loads(cells))), pk) for cells, pk in found]
        with connection.cursor() as cursor:
            cursor.executemany(f"UPDATE {Reading._meta.db_table} SET cells = %s WHERE id = %s", restated)
