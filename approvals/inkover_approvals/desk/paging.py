"""One page of a listing. Each page starts from a place in an index, so a deep one costs what the first does."""

from collections import defaultdict
from typing import Any, NamedTuple

import orjson
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Length

from inkover_approvals.desk.scope import Bucket, Scope
from inkover_staging import sql, unapplied
from inkover_staging.errors import InvalidInput
from inkover_staging.models import OPEN, UNAPPLIED, Proposal

RECORDS = 25
# Up to this many proposals are sorted, so that record 2 comes before record 10. More come in their index's order.
SORTED = 5000


class Page(NamedTuple):
    proposals: list[Proposal]
    after: str | None  # Where the next page starts.


def cursor(scope: Scope, *types: Any) -> list[Any] | None:
    if "after" not in scope.filters:
        return None
    try:
        place = orjson.loads(scope.filters["after"])
        if all(isinstance(part, kind) and "\0" not in str(part) for part, kind in zip(place, types, strict=True)):
            return place
    except (TypeError, ValueError):
        pass
    raise InvalidInput("That is not a page of this listing.")


def page(scope: Scope) -> Page:
    return _ranked(scope) if "sort" in scope.filters else _by_record(scope)


def _sections(scope: Scope) -> list[tuple[tuple[int, int], list[Bucket]]]:
    """Open proposals are indexed by table, which puts rivals together. Decided ones are indexed by changeset."""
    sections = defaultdict(list)
    for bucket in scope.buckets:
        sections[0 if scope.status in OPEN else -bucket.changeset, bucket.dataset].append(bucket)
    return sorted(sections.items())


def _keyed(scope: Scope, buckets: list[Bucket], proposals: QuerySet[Proposal]) -> QuerySet[Any]:
    """Something with the proposals' keys, and with an index that has them in order."""
    table, theirs = scope.tables.get(buckets[0].dataset), {bucket.changeset for bucket in buckets}
    if scope.status not in UNAPPLIED or table is None or scope.few_keys is not None or "key" in scope.filters:
        return proposals
    # Each leaves the planner only the index that is in order, whatever it believes about a changeset that is new.
    records = unapplied.records_with(proposals)
    if len(theirs) == 1:
        return records.filter(changeset__in=theirs)
    return records.alias(unindexed=F("changeset") + 0).filter(table=table, unindexed__in=theirs)


def _by_record(scope: Scope) -> Page:
    """A cursor holds the section and key of the last record shown, and the order that the first page chose."""
    if after := cursor(scope, int, int, str, bool):
        *start, last, by_length = after
    else:
        start, last, by_length = [], "", scope.tallied() <= SORTED or bool(scope.check)
    order = ["length", "key"] if by_length else ["key"]
    found: list[Proposal] = []
    room = RECORDS
    sections = [(place, buckets) for place, buckets in _sections(scope) if list(place) >= start]
    for place, buckets in sections:
        proposals = scope.proposals(buckets)
        rest = _keyed(scope, buckets, proposals).alias(length=Length("key"))
        if list(place) == start:
            later = Q(key__gt=last)
            rest = rest.filter(Q(length__gt=len(last)) | Q(later, length=len(last)) if by_length else later)
        # A record has at most one open proposal in each bucket, and a create or delete.
        enough = (RECORDS + 1) * min(len(buckets) + 1, 40)
        listed = list(rest.order_by(*order).values_list("key", flat=True)[:enough])
        keys = list(dict.fromkeys(listed))
        shown = keys[:room]
        position = {key: number for number, key in enumerate(shown)}
        found += sorted(proposals.filter(key__in=shown), key=lambda p: (position[p.key], p.pk))
        room -= len(shown)
        if len(keys) > len(shown) or len(listed) == enough or (not room and place != sections[-1][0]):
            return Page(found, sql.dumps([*place, shown[-1], by_length]))
    return Page(found, None)


def _ranked(scope: Scope) -> Page:
    proposals: Any = scope.proposals().annotate(rank=scope.rank())
    if place := cursor(scope, int | float, int):
        proposals = proposals.filter(Q(rank__gt=place[0]) | Q(rank=place[0], pk__gt=place[1]))
    found = list(proposals.order_by("rank", "pk")[: RECORDS + 1])
    last = found[RECORDS - 1] if len(found) > RECORDS else None
    return Page(found[:RECORDS], sql.dumps([last.rank, last.pk]) if last else None)
