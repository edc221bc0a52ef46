"""What stands in the way of some steps, found without writing, and which step has to go before which."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Q
from django.db.models.deletion import get_candidate_relations_to_delete

from inkover_approvals.writing.constraints import Claim, Rule, rules_of
from inkover_approvals.writing.steps import Step, Trouble, Troubles
from inkover_staging import ownership
from inkover_staging.columns import Column
from inkover_staging.models import Organization
from inkover_staging.shapes import Row, Shape, shape_of


@dataclass
class Survey:
    troubles: Troubles = field(default_factory=dict)
    # For each step, the steps that hold a unique value which it needs, and must go first.
    after: dict[Step, list[Step]] = field(default_factory=lambda: defaultdict(list))
    # For each step, the related records that it names and that are gone, by column.
    missing: dict[Step, dict[str, set[str]]] = field(default_factory=lambda: defaultdict(dict))


def unique_columns(shape: Shape) -> set[str]:
    return {name for rule in rules_of(shape) if rule.expressions for name in rule.names}


def by_shape(steps: Iterable[Step]) -> dict[Shape, list[Step]]:
    grouped = defaultdict(list)
    for step in steps:
        grouped[step.shape].append(step)
    return grouped


def survey(steps: Sequence[Step], organization: Organization, *, lock: bool, foresee: bool = False) -> Survey:
    """`foresee` also evaluates check constraints, which a write that needs no preview leaves to the database."""
    found = Survey()
    for shape, own in by_shape(step for step in steps if step.op != "remove").items():
        names = set().union(*[step.values for step in own])
        keys = shape.key_columns if {step.op for step in own} != {"update"} else []
        for column in [*keys, *(shape.columns[name] for name in sorted(names & shape.columns.keys()))]:
            if column.related and not column.field.remote_field.parent_link:
                _find_missing(found, column, own, steps, organization, lock)
        _find_pointed_at(found, shape, own)
        for rule in rules_of(shape):
            if (rule.expressions or foresee) and (bound := [s for s in own if _is_bound(s, rule)]):
                rows = _rows(shape, rule, bound)
                if rule.expressions:
                    _find_clashes(found, rule, bound, rows, steps)
                else:
                    trouble = Trouble(f"It would break the constraint {rule.name}.", rule.names)
                    found.troubles |= {bound[position]: trouble for position in rule.breakers(rows)}
    _spread(found)
    return found


def _is_bound(step: Step, rule: Rule) -> bool:
    """An insert's defaults are not known yet, so the database judges that one."""
    return step.op == "restore" or (step.op == "update" and any(name in step.values for name in rule.names))


def _key_row(step: Step) -> Row:
    if step.op == "insert":
        return {}
    return dict(zip([column.name for column in step.shape.key_columns], step.shape.key_parts(step.key), strict=True))


def _rows(shape: Shape, rule: Rule, steps: list[Step]) -> list[Row]:
    """What the rule would see of each record."""
    names = [name for name in rule.names if name in shape.columns]
    live = shape.read([step.key for step in steps if not step.values.keys() >= set(names)], names)
    return [_key_row(step) | live.get(step.key, {}) | step.values for step in steps]


def _find_missing(
    found: Survey, column: Column, own: list[Step], steps: Sequence[Step], organization: Organization, lock: bool
) -> None:
    related, target = shape_of(column.field.related_model), column.field.target_field
    is_key = column in own[0].shape.key_columns
    named = {
        step: set(column.targets((_key_row(step) | step.values if is_key else step.values).get(column.name)))
        for step in own
    }
    mine = ownership.linkable(column, organization)
    wanted = set().union(*named.values())
    present = ownership.present(column, wanted, related.locked() if lock else None)
    present &= ownership.present(column, wanted, related.everything().filter(mine)) if mine != Q() else present
    for step in steps:
        if step.shape.table == related.table and step.op in ("restore", "remove"):
            row = step.values if step.op == "restore" else step.before or {}
            value = step.key if target.primary_key else str(row.get(target.name))
            (present.add if step.op == "restore" else present.discard)(value)
    for step, targets in named.items():
        if gone := targets - present:
            found.missing[step][column.name] = gone
            shown = "" if column.name in ownership.hidden_in(step.shape.model) else f" {min(gone)}"
            reason = f"{column.name}: the {related.meta.verbose_name}{shown} does not exist."
            found.troubles[step] = Trouble(reason, (column.name,))


def _find_pointed_at(found: Survey, shape: Shape, own: list[Step]) -> None:
    """A foreign key with `to_field` holds on to that field's value."""
    relation: Any
    for relation in get_candidate_relations_to_delete(shape.meta):
        pointer, name = relation.field, relation.field.target_field.name
        if name in shape.columns and (steps := [s for s in own if s.op == "update" and name in s.values]):
            pointing = shape_of(relation.related_model).everything().values(pointer.attname)
            held = shape.among([step.key for step in steps], Q(**{f"{name}__in": pointing}))
            trouble = Trouble(f"A {relation.related_model._meta.verbose_name} refers to it by its {name}.", (name,))
            found.troubles |= {step: trouble for step in steps if step.key in held}


def _find_clashes(found: Survey, rule: Rule, bound: list[Step], rows: list[Row], steps: Sequence[Step]) -> None:
    claims, table = rule.claims(rows), bound[0].shape.table
    holders = rule.holders(set(claims.values()))
    leaving = {s.key: s for s in steps if s.shape.table == table and (s.op == "remove" or _is_bound(s, rule))}
    taken: set[Claim] = {claim for n, claim in claims.items() if holders.get(claim) == bound[n].key}
    trouble = Trouble(f"Another {rule.model._meta.verbose_name} has this {' and '.join(rule.names)}.", rule.names)
    for position, claim in sorted(claims.items()):
        step, holder = bound[position], holders.get(claim)
        if holder == step.key:
            continue
        if claim in taken or (holder is not None and holder not in leaving):
            found.troubles[step] = trouble
        elif holder is not None:
            found.after[step].append(leaving[holder])
        taken.add(claim)


def _spread(found: Survey) -> None:
    """A step that stays where it is keeps its unique values from those that wait for them."""
    waiting = defaultdict(list)
    for step, holders in found.after.items():
        for holder in holders:
            waiting[holder].append(step)
    stuck = list(found.troubles)
    for holder in stuck:
        for step in _newly_stuck(found, holder, waiting[holder]):
            stuck.append(step)


def _newly_stuck(found: Survey, holder: Step, steps: list[Step]) -> Iterator[Step]:
    at_fault, unique = found.troubles[holder].columns, unique_columns(holder.shape)
    for step in steps if unique.intersection(at_fault) else ():
        if step not in found.troubles:
            names = tuple(sorted(unique.intersection(step.values)))
            reason = f"Another {step.shape.meta.verbose_name} has this {' and '.join(names)}, and cannot give it up."
            found.troubles[step] = Trouble(reason, names)
            yield step
