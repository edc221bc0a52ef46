"""Judging a large changeset by a random sample of each of its fields."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil
from random import SystemRandom
from typing import Any

from django.db import transaction
from django.db.models import Q

from inkover_approvals import jobs
from inkover_approvals.desk.bounds import most_wrong
from inkover_approvals.desk.scope import Scope
from inkover_approvals.models import Job, SpotCheck
from inkover_approvals.receipts import Receipt
from inkover_audit.log import Actor, EventType, attribution
from inkover_staging import access, fence, sql
from inkover_staging.errors import Conflict, InvalidInput
from inkover_staging.models import Changeset, Proposal, Role, Status, Verb

# Each sample size, and the error rate that it rules out in any population if it has no wrong value.
SIZES = {29: "10%", 59: "5%", 149: "2%", 299: "1%"}

DRAWN = EventType("spot_check.drawn", "Drew a spot check")
MEASURED = EventType("spot_check.measured", "Finished a spot check's sample")


@dataclass(frozen=True)
class Finding:
    dataset: str
    field: str
    population: int
    sample: int
    right: int
    open: int
    rest: int  # Pending now, outside the sample.

    @property
    def wrong(self) -> int:
        """Anything but a plain approval counts, so that passing over a doubtful value cannot improve the bound."""
        return self.sample - self.right - self.open

    @property
    def reviewed(self) -> int:
        return self.sample - self.open

    @property
    def most(self) -> int | None:
        return None if self.open else most_wrong(self.population, self.sample, self.wrong)

    @property
    def rate(self) -> str:
        return f"{ceil(1000 * (self.most or 0) / self.population) / 10:g}%"

    @property
    def most_unseen(self) -> int:
        return (self.most or 0) - self.wrong

    @property
    def unseen(self) -> int:
        return self.population - self.sample

    def as_json(self) -> dict[str, Any]:
        names = ("dataset", "field", "population", "sample", "wrong")
        return {name: getattr(self, name) for name in names} | {"most_wrong": self.most, "confidence": 0.95}


def draw(changeset: Changeset, *, size: int | str, actor: Actor) -> SpotCheck:
    fence.refuse_inside_run("draw a spot check")
    access.require(actor, changeset.organization_id, Role.REVIEWER)
    if str(size) not in map(str, SIZES):
        raise InvalidInput(f"A sample has {', '.join(map(str, SIZES))} values of each field.")
    scope, strata = Scope(changeset.organization, {"changeset": changeset.pk}), []
    for bucket in scope.buckets:
        ids = list(scope.proposals([bucket]).filter(field=bucket.field).values_list("id", flat=True))
        if ids:
            sample = sorted(SystemRandom().sample(ids, min(int(size), len(ids))))
            about = {
                "dataset": scope.names.get(bucket.dataset, ""),
                "dataset_id": bucket.dataset,
                "field": bucket.field,
            }
            strata.append(about | {"population": len(ids), "sample": sample})
    if not strata:
        raise InvalidInput("This changeset has nothing to review.")
    with transaction.atomic():
        check = SpotCheck.objects.create(changeset=changeset, token=scope.token, strata=strata, **attribution(actor))
        DRAWN.record(changeset, actor=actor, organization_id=changeset.organization_id, check=check.pk, strata=strata)
    return check


def findings(check: SpotCheck) -> list[Finding]:
    sampled = Proposal.objects.filter(sql.Among("id", [pk for stratum in check.strata for pk in stratum["sample"]]))
    status = dict(sampled.values_list("id", "status"))
    tallies = check.changeset.tallies.filter(status=Status.PENDING).values_list("dataset_number", "field", "count")
    pending = {(dataset, name): count for dataset, name, count in tallies}
    found = []
    for stratum in check.strata:
        seen, population = [status[pk] for pk in stratum["sample"]], stratum["population"]
        waiting = seen.count(Status.PENDING)
        rest = min(pending.get((stratum["dataset_id"], stratum["field"]), 0) - waiting, population - len(seen))
        right = seen.count(Status.APPROVED)
        found.append(Finding(stratum["dataset"], stratum["field"], population, len(seen), right, waiting, rest))
    return found


def record(check: SpotCheck, *, actor: Actor) -> list[Finding]:
    """Log each field's bound when its sample is finished, and again if an undo has changed it."""
    access.require(actor, check.changeset.organization_id, Role.REVIEWER)
    found = findings(check)
    finished = [finding.as_json() for finding in found if not finding.open]
    with transaction.atomic():
        before = SpotCheck.objects.select_for_update().get(pk=check.pk).recorded or []
        if new := [finding for finding in finished if finding not in before]:
            SpotCheck.objects.filter(pk=check.pk).update(recorded=finished)
            organization = check.changeset.organization_id
            MEASURED.record(check.changeset, actor=actor, organization_id=organization, check=check.pk, findings=new)
    return found


def decide_rest(check: SpotCheck, sent: Mapping[str, Any], *, actor: Actor) -> Receipt | Job:
    """Approve or reject what was not drawn, of the field whose position is `rest`."""
    found = record(check, actor=actor)
    if sent["rest"] not in map(str, range(len(found))) or sent.get("verb") not in (Verb.APPROVE, Verb.REJECT):
        raise InvalidInput("Choose a field, and whether to approve or reject the rest of it.")
    stratum, verb = check.strata[int(sent["rest"])], Verb(sent["verb"])
    if verb == Verb.APPROVE and found[int(sent["rest"])].open:
        raise Conflict("Review this field's sample first.")
    scope = Scope(check.changeset.organization, {"changeset": check.changeset_id}, check.token)
    rest = scope.proposals().filter(Q(dataset=stratum["dataset_id"] or None), field=stratum["field"])
    options = {"reason": sent.get("reason", "")} if verb == Verb.REJECT else {}
    return jobs.submit(verb, rest.exclude(pk__in=stratum["sample"]), actor=actor, token=check.token, **options)
