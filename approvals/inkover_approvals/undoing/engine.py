"""Carrying out an order over all of a changeset's records. A preview is the same walk, with nothing written."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

from inkover_approvals.undoing.plans import Order, Plan
from inkover_approvals.undoing.records import Loader, Record
from inkover_approvals.undoing.settling import Settled, Settler, first_plan
from inkover_approvals.writing.obstacles import unique_columns
from inkover_staging import sql
from inkover_staging.models import Organization, Proposal
from inkover_staging.shapes import Ref, Shape, shape_of


def carry_out(
    order: Order, organization: Organization, *, write: bool, lock: bool, later: sql.Backlog
) -> Iterator[Settled]:
    """Records that stand alone go through in chunks. Those that may depend on others go last, all together."""
    loader = Loader(organization, order, lock=lock)
    left_behind = {} if order.redo or order.undoing else _left_behind(organization)
    tangled: dict[Ref, Record] = {}
    wholes: set[Ref] = set()  # Created or deleted.
    apart = cache(loader.wholes_stand_alone)

    def settle(records: list[Record], is_tangled: Callable[[Record, Plan], bool]) -> Settled:
        alone: dict[Record, Plan] = {}
        with later.meanwhile():
            for record in records:
                if is_tangled(record, planned := first_plan(record, order)):
                    tangled[record.ref] = record
                else:
                    alone[record] = planned
        return Settler(alone, order, organization, write=write, later=later).settle()

    for records in loader.created_or_deleted(order.only):
        if wholes and apart():  # Only worth asking where there is more than one chunk.
            yield settle(records, lambda record, _: not left_behind.keys().isdisjoint(_near(record)))
        else:
            tangled |= {record.ref: record for record in records}
        wholes.update(record.ref for record in records)
    linked = bool(tangled or left_behind)

    @cache
    def entangling(shape: Shape) -> set[str]:
        return unique_columns(shape) | {name for name, column in shape.columns.items() if linked and column.related}

    def may_depend(record: Record, planned: Plan) -> bool:
        return (linked and record.ref in left_behind) or bool(
            record.shape and not entangling(record.shape).isdisjoint(planned.values)
        )

    for records in loader.written():
        yield settle([record for record in records if record.ref not in wholes] if wholes else records, may_depend)
    later.catch_up()
    if left_behind:
        order = _adopt(order, loader, tangled, left_behind)
    if tangled:
        plans = {record: first_plan(record, order) for record in tangled.values()}
        yield Settler(plans, order, organization, write=write).settle()


def _left_behind(organization: Organization) -> dict[Ref, int]:
    """Created records that an earlier rollback had to leave, with their proposals."""
    found = sql.fetch(
        f"SELECT id FROM {Proposal._meta.db_table} WHERE op = 'create' AND status = 'rolled_back' AND note IS NOT NULL"
    )
    left = Proposal.objects.filter(sql.Among("id", [pk for (pk,) in found]), changeset__organization=organization)
    return (
        {(table, str(key)): pk for table, key, pk in left.values_list("table__label", "final", "id")} if found else {}
    )


def _adopt(order: Order, loader: Loader, tangled: dict[Ref, Record], left_behind: dict[Ref, int]) -> Order:
    """Take on the records left behind that this rollback touches or lets go of, and those that they point to."""
    adopted: set[int] = set()
    fresh = list(tangled.values())
    while found := {left_behind[ref] for record in fresh for ref in _near(record) if ref in left_behind} - adopted:
        adopted |= found
        fresh = [record for records in loader.created_or_deleted(found) for record in records]
        tangled |= {record.ref: record for record in fresh}
    return replace(order, adopted=adopted)


def _near(record: Record) -> Iterator[Ref]:
    yield record.ref
    for name, column in record.shape.columns.items() if record.shape and record.row else ():
        for key in column.targets(record.row[name]):  # type: ignore[index]
            yield shape_of(column.field.related_model).table, key
