"""The queue, grouped by identical change.

Grouping reads every proposal that matches, so a large result is cached until its proposals change. It holds ids and
counts, never a value.
"""

import hashlib
from collections.abc import Collection
from contextlib import suppress
from typing import Any, NamedTuple

from django.core.cache import cache
from django.db.models import Case, Count, Max, Min, Q, QuerySet, Sum, Value, When

from inkover_approvals.desk.paging import cursor
from inkover_approvals.desk.scope import HAS_REF, Scope, alike
from inkover_staging import changesets, sql
from inkover_staging.models import Op, Organization, Proposal, Status, Tally

A_PAGE = 50
KEPT = 2000
CACHED_FROM = 5000
DAY = 24 * 3600


class Group(NamedTuple):
    rank: float
    first: int  # The id of the proposal that stands for it.
    size: int  # In cells. It is 0 for a proposal that has to be seen by itself.
    lowest: float | None = None  # Confidence.
    highest: float | None = None


def _apart(scope: Scope) -> Q:
    """What a group could not show: a whole record, a note, or another run's different value."""
    return ~Q(op=Op.UPDATE) | Q(note__isnull=False) | scope.contested()


def members(scope: Scope, first: Proposal) -> QuerySet[Proposal]:
    return scope.proposals().filter(alike(first)).exclude(_apart(scope))


def page(scope: Scope) -> tuple[list[Group], str | None, int, bool]:
    """Its groups, where the next page starts, how many groups there are, and whether there are yet more."""
    groups, more = _groups(scope)
    rest = groups
    if place := cursor(scope, int | float, int):
        rest = [group for group in groups if list(group[:2]) > place]
    after = sql.dumps(rest[A_PAGE - 1][:2]) if len(rest) > A_PAGE else None
    return rest[:A_PAGE], after, len(groups), more


def _groups(scope: Scope) -> tuple[list[Group], bool]:
    """The first groups, and whether there are more."""
    if not _cacheable(scope):
        return _compute(scope)
    if (found := _recall(scope)) is None:
        found = _compute(scope)
        _keep(scope, found)
    return found


def _cached(key: str) -> Any:
    with suppress(Exception):  # Each backend has its own. Review goes on while Redis is away.
        return cache.get(key)


def _cache(key: str, value: Any) -> None:
    with suppress(Exception):
        cache.set(key, value, DAY)


def _cacheable(scope: Scope) -> bool:
    return scope.tallied() >= CACHED_FROM and "q" not in scope.filters  # A search also reads live data.


def _recall(scope: Scope) -> tuple[list[Group], bool] | None:
    if found := _cached(_version(scope)):
        return found
    if found := _cached(_key(scope, scope.token, scope.tallied())):
        _keep(scope, found)
    return found


def _keep(scope: Scope, found: tuple[list[Group], bool]) -> None:
    key = _version(scope)
    if changesets.current_token(scope.organization.pk) == scope.token:  # Else the key is newer than the groups.
        _cache(key, found)


def foresee(listed: Scope, ids: Collection[int]) -> None:
    """Before whole groups are decided, keep the rest, so that working through a large queue never groups it again.

    They are found only if that decision is the next thing to happen, and just these proposals stop being pending.
    """
    scope = Scope(listed.organization, listed.filters)
    if _cacheable(scope) and (found := _recall(scope)):
        rest = [group for group in found[0] if group.first not in ids]
        whole = sum(group.size or 1 for group in found[0] if group.first in ids) == len(ids)
        if whole and (len(rest) > A_PAGE or not found[1]):
            _cache(_key(scope, scope.token + 1, scope.tallied() - len(ids)), (rest, found[1]))


def _version(scope: Scope) -> str:
    """Proposals change only by staging, which grows a changeset, and by decisions."""
    tables = {scope.tables.get(bucket.dataset) for bucket in scope.buckets}
    near = [bucket for bucket in scope.everything if scope.tables.get(bucket.dataset) in tables]
    return _key(scope, scope.organization.decisions.order_by("-tick").values_list("tick", "at").first(), near)


def _key(scope: Scope, *state: Any) -> str:
    filters = sorted(pair for pair in scope.filters.items() if pair[0] not in ("after", "view", "status"))
    return f"inkover-groups-{hashlib.sha256(repr((scope.organization.pk, filters, state)).encode()).hexdigest()}"


def _compute(scope: Scope) -> tuple[list[Group], bool]:
    proposals, apart, sort = scope.proposals(), _apart(scope), "sort" in scope.filters
    shared = len({bucket.changeset for bucket in scope.buckets}) > 1
    size = Count("key", distinct=True) if shared else Count("*")
    ranked: Any = Min(scope.rank()) if sort else size * -1
    within = {"within": Case(When(HAS_REF, then="changeset"))} if shared else {}
    together: Any = proposals.exclude(apart).values("dataset", "field", "seen", "value", **within)
    together = together.annotate(rank=ranked, first=Min("id"), size=size, low=Min("confidence"), high=Max("confidence"))
    found = [*together.order_by("rank", "first").values_list("rank", "first", "size", "low", "high")[: KEPT + 1]]
    alone: Any = proposals.filter(apart).values("table", "op", "field", "key")
    alone = alone.annotate(new=Case(When(op=Op.CREATE, then="value"))).annotate(first=Max("id"))  # The newest leads.
    alone = alone.annotate(rank=Min(scope.rank()) if sort else Value(0))
    found += [(*row, 0) for row in alone.order_by("rank", "first").values_list("rank", "first")[: KEPT + 1]]
    return [Group(*row) for row in sorted(found)[:KEPT]], len(found) > KEPT


def prepare(**kwargs: Any) -> None:
    """Group large queues before anyone asks, once their organization has been quiet for a tick."""
    pending = Tally.objects.filter(status=Status.PENDING, count__gt=0).values("changeset__organization")
    large = pending.annotate(total=Sum("count")).filter(total__gte=CACHED_FROM).values("changeset__organization")
    for organization in Organization.objects.filter(pk__in=large):
        key = f"inkover-groups-clock-{organization.pk}"
        if _cached(key) != organization.clock:
            _cache(key, organization.clock)
            continue
        whole = Scope(organization, {})
        newest = sorted({b.changeset for b in whole.buckets if b.size >= CACHED_FROM}, reverse=True)[:5]
        for scope in [whole, *(Scope(organization, {"changeset": pk}) for pk in newest)]:
            if _cacheable(scope) and _recall(scope) is None:
                _groups(scope)
                return  # One at a time, so that the next tick is not late.
