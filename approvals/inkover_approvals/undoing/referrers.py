"""Whether the records that a rollback would remove can go without taking anyone's later work with them."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

from inkover_approvals.writing.obstacles import by_shape
from inkover_approvals.writing.steps import Step
from inkover_staging import ownership
from inkover_staging.models import Organization
from inkover_staging.references import Referrer, loose_referrers, most_derived, referrers


def check(
    steps: Sequence[Step], organization: Organization, *, loose: bool
) -> tuple[dict[Step, str], dict[Step, list[Step]]]:
    """The removes that have to stay, with why; and for the others, the steps that must first let go of them."""
    planned = {step.ref: step for step in steps}
    staying: dict[Step, str] = {}
    after: dict[Step, list[Step]] = defaultdict(list)
    for shape, removes in by_shape(step for step in steps if step.op == "remove").items():
        keys = [step.key for step in removes]
        for key, derived in most_derived(shape, keys).items():
            if derived is not shape:
                staying[planned[shape.table, key]] = "The record has since been extended by a subclass."
        for key, link in chain(referrers(shape, keys), loose_referrers(shape, keys) if loose else ()):
            remove, other = planned[shape.table, key], planned.get(link.ref)
            if other is not None and _lets_go(other, link, key):
                # Django's own delete orders a cascade, and copes with a ring.
                after[remove] += [other] if other.op == "update" or link.effect not in ("cascade", "unlink") else []
            elif remove not in staying:
                mine = link.shape.among([link.key], ownership.ownership(link.shape.model, organization))
                name = f"The {link.shape.meta.verbose_name} {link.key}" if mine else "Another record"
                staying[remove] = f"{name} refers to it."
    return staying, after


def _lets_go(step: Step, link: Referrer, key: str) -> bool:
    if step.op == "remove":
        return True
    return link.column in step.values and key not in step.shape.columns[link.column].targets(step.values[link.column])
