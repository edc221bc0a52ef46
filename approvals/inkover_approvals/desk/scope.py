"""Which proposals a listing is about. A page sends its filters and token back, so a decision finds the same ones."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

from django import forms
from django.db.models import BooleanField, Case, Exists, FloatField, Func, OuterRef, Q, QuerySet, Value, When
from django.db.models.functions import Abs, Cast, Coalesce, Greatest
from django.db.models.lookups import GreaterThan

from inkover_approvals.desk.names import title_column
from inkover_approvals.models import SpotCheck
from inkover_approvals.selection import bind
from inkover_staging import changesets, sql, unapplied
from inkover_staging.changes import NEW
from inkover_staging.datasets import BoundDataset
from inkover_staging.errors import InvalidInput, NotFound
from inkover_staging.models import OPEN, UNAPPLIED, Op, Organization, Proposal, Status, Tally, UnappliedRecord

NUMBER = r"^-?[0-9]{1,30}(\.[0-9]{1,30})?(e[-+]?[0-9]{1,2})?$"
LARGEST_ID = 2**63 - 1
FEW = 5000
CONFIDENCE = {
    "low": ("Under 50%", Q(confidence__lt=0.5)),
    "unsure": ("Under 90%", Q(confidence__lt=0.9)),
    "high": ("90% or more", Q(confidence__gte=0.9)),
    "none": ("Not stated", Q(confidence=None)),
}
SORTS = {"change": "Largest change first", "confidence": "Least confident first"}
# What other runs' proposals must be, for a decision on their cell to supersede them.
SHOWN = (Status.PENDING, Status.STALE)
# A value with a ref, alone or in a list. In another changeset, the same ref is another record.
HAS_REF = Q(value__startswith=NEW) | Q(value__contains=f'"{NEW}')


def _id() -> forms.IntegerField:
    return forms.IntegerField(required=False, min_value=0, max_value=LARGEST_ID)


class Filters(forms.Form):
    status = forms.ChoiceField(choices=Status.choices, required=False)
    view = forms.ChoiceField(choices=[("records", ""), ("groups", "")], required=False)
    sort = forms.ChoiceField(choices=list(SORTS.items()), required=False)
    changeset = _id()
    agent = forms.CharField(required=False)
    dataset = forms.CharField(required=False)
    field = forms.CharField(required=False, strip=False)
    key = forms.CharField(required=False, strip=False)
    confidence = forms.ChoiceField(choices=[(name, label) for name, (label, _) in CONFIDENCE.items()], required=False)
    over = forms.FloatField(required=False, min_value=0)
    q = forms.CharField(required=False, max_length=200)
    like = _id()
    check = _id()
    after = forms.CharField(required=False, strip=False)


class Bucket(NamedTuple):
    """A tally, with what the filters need to know of its changeset."""

    changeset: int
    title: str
    run: int | None
    agent: str
    size: int
    dataset: int
    field: str
    status: str
    number: int


class Scope:
    def __init__(self, organization: Organization, params: Mapping[str, Any], token: int | None = None) -> None:
        form = Filters(params)
        for name, errors in form.errors.items():
            raise InvalidInput(f"The filter “{name}” is wrong. {errors[0]}")
        self.organization = organization
        self.filters = {name: value for name, value in form.cleaned_data.items() if value not in (None, "")}
        self.status: str = self.filters.get("status", Status.PENDING.value)
        self.token = changesets.current_token(organization.pk) if token is None else token

    @cached_property
    def datasets(self) -> dict[int, BoundDataset | None]:
        """By id. None for one that is no longer registered."""
        return {row.pk: bind(row) for row in self._dataset_rows}

    @cached_property
    def _dataset_rows(self) -> list[Any]:
        return list(self.organization.datasets.all())

    @cached_property
    def names(self) -> dict[int, str]:
        return {row.pk: row.name for row in self._dataset_rows}

    @cached_property
    def tables(self) -> dict[int, int]:
        return {row.pk: row.table_id for row in self._dataset_rows}

    @cached_property
    def check(self) -> SpotCheck | None:
        if "check" not in self.filters:
            return None
        checks = SpotCheck.objects.filter(changeset__organization=self.organization).select_related("changeset")
        if (found := checks.filter(pk=self.filters["check"]).first()) is None:
            raise NotFound("There is no such spot check.")
        return found

    @cached_property
    def everything(self) -> list[Bucket]:
        """The organization's tallies of what is open, and of the status that is listed."""
        tallies = Tally.objects.filter(changeset__organization=self.organization, count__gt=0)
        about = ("changeset", "changeset__title", "changeset__run_number", "changeset__agent_name", "changeset__size")
        rows = tallies.filter(status__in={*OPEN, self.status}).order_by("-changeset", "dataset_number", "field")
        return [Bucket(*row) for row in rows.values_list(*about, "dataset_number", "field", "status", "count")]

    @cached_property
    def matching(self) -> list[Bucket]:
        """Those of any status that pass the filters which tallies can answer."""
        get = self.filters.get
        changeset = self.check.changeset_id if self.check else get("changeset")
        return [
            bucket
            for bucket in self.everything
            if changeset in (None, bucket.changeset)
            and get("agent") in (None, bucket.agent)
            and get("dataset") in (None, self.names.get(bucket.dataset))
            and get("field") in (None, bucket.field)
        ]

    @cached_property
    def buckets(self) -> list[Bucket]:
        return [bucket for bucket in self.matching if bucket.status == self.status]

    def tallied(self, status: str | None = None) -> int:
        return sum(bucket.number for bucket in self.matching if bucket.status == (status or self.status))

    @property
    def whole_records(self) -> int:
        """How many creates and deletes the listing holds, at most."""
        return sum(bucket.number for bucket in self.buckets if bucket.dataset and not bucket.field)

    @property
    def is_open(self) -> bool:
        return self.status in OPEN

    @property
    def narrowed(self) -> bool:
        """Whether some filter goes beyond what tallies know."""
        return not self.filters.keys().isdisjoint(["key", "confidence", "over", "q", "like", "check"])

    def count(self) -> int:
        return self.proposals().count() if self.narrowed else self.tallied()

    def proposals(self, buckets: list[Bucket] | None = None) -> QuerySet[Proposal]:
        """All that match, or their share in some of the buckets."""
        buckets = self.buckets if buckets is None else buckets
        found = Proposal.objects.filter(self._conditions, status=self.status, tick__lte=self.token)
        ids, datasets = {bucket.changeset for bucket in buckets}, {bucket.dataset for bucket in buckets}
        found = found.filter(sql.Among("changeset", ids) if len(ids) > 1 else Q(changeset__in=ids))
        if datasets == {0}:
            return found.filter(table=None)
        if 0 in datasets:
            return found
        if self.few_keys is not None:
            found = found.filter(sql.Among("key", self.few_keys))
        return found.filter(dataset__in=datasets, table__in=map(self.tables.get, datasets))

    @cached_property
    def few_keys(self) -> list[str] | None:
        """Where little is left of long changesets, the keys of that. They spare a walk through all that is decided."""
        sizes = {bucket.changeset: bucket.size for bucket in self.buckets}
        if self.status not in UNAPPLIED or "key" in self.filters or not self.tallied() <= FEW < sum(sizes.values()):
            return None
        keys = UnappliedRecord.objects.filter(sql.Among("changeset", sizes)).values_list("key", flat=True)[: FEW + 1]
        return list(keys) if len(keys) <= FEW else None

    @cached_property
    def _conditions(self) -> Q:
        given = self.filters
        conditions = Q(**{name: given[name] for name in ("field", "key") if name in given})
        if "confidence" in given:
            conditions &= CONFIDENCE[given["confidence"]][1]
        if "over" in given:
            conditions &= Q(GreaterThan(self._size(), given["over"] / 100 + 1e-9))
        if "q" in given:
            conditions &= self._search(given["q"])
        if "like" in given:
            conditions &= alike(self.find(given["like"]))
        if self.check:
            conditions &= Q(sql.Among("id", [pk for stratum in self.check.strata for pk in stratum["sample"]]))
        return conditions

    def find(self, pk: int) -> Proposal:
        if (found := Proposal.objects.filter(pk=pk, changeset__organization=self.organization).first()) is None:
            raise NotFound("There is no such proposal.")
        return found

    def _search(self, text: str) -> Q:
        """In a proposal's key, reason and values, and in the name of its record."""
        values = Q(value__icontains=text) | Q(op=Op.UPDATE, seen__icontains=text)
        found = Q(key=text) | Q(reason__icontains=text) | (values & ~self._unshown())
        for pk in {bucket.dataset for bucket in self.buckets}:
            if (dataset := self.datasets.get(pk)) and (title := title_column(dataset)):
                named = dataset.records().filter(**{f"{title.field.name}__icontains": text}).order_by("pk")
                found |= Q(sql.Among("key", dataset.shape.rows(named[:10_000], ())), dataset=pk)
        return found

    def _unshown(self) -> Q:
        """Proposals that were staged for a field before it was hidden."""
        found = Q(pk__in=[])
        for pk, dataset in self.datasets.items():
            if dataset is None or dataset.registration.hidden:
                found |= Q(dataset=pk, field__in=dataset.registration.hidden) if dataset else Q(dataset=pk)
        return found

    def _size(self) -> Case:
        """The change as a share of the old number. NULL unless both are numbers; a relation's key is none."""
        numbers = Q(op=Op.UPDATE, value__regex=NUMBER, seen__regex=NUMBER)
        for pk, dataset in self.datasets.items():
            if dataset and (related := [name for name, column in dataset.columns.items() if column.related]):
                numbers &= ~Q(dataset=pk, field__in=related)
        old, new = Cast("seen", FloatField()), Cast("value", FloatField())
        return Case(When(numbers, then=Abs(new - old) / Greatest(Abs(old), Value(1e-12))), output_field=FloatField())

    def rank(self) -> Any:
        """What the chosen sort orders by, smallest first."""
        if self.filters["sort"] == "change":
            return Coalesce(self._size() * -1.0, Value(1.0))
        return Coalesce("confidence", Value(2.0))

    def contested(self) -> Q:
        """Whether another run proposes a different value for the cell."""
        runs = defaultdict(set)
        for bucket in self.everything:
            if bucket.status in SHOWN and bucket.field:
                runs[self.tables.get(bucket.dataset), bucket.field].add(bucket.changeset)
        if not (fields := {field for (_, field), ids in runs.items() if len(ids) > 1}):
            return Q(pk__in=[])
        field, value = OuterRef(OuterRef("field")), OuterRef(OuterRef("value"))
        rivals = Proposal.objects.filter(Q(Differs("value", value)) | HAS_REF, field=field, status__in=SHOWN)
        records = unapplied.records_with(rivals.filter(dataset__in=self.names, tick__lte=self.token))
        others = records.filter(table=OuterRef("table"), key=OuterRef("key")).exclude(changeset=OuterRef("changeset"))
        return Q(Exists(others), field__in=fields)


class Differs(Func):
    """Not equal, where NULL is a value like any other."""

    template, arg_joiner, output_field = "(%(expressions)s)", " IS DISTINCT FROM ", BooleanField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        return self.as_sql(compiler, connection, arg_joiner=" IS NOT ", **context)


def alike(proposal: Proposal) -> Q:
    """The same change to the same field, in any record."""
    same = Q(
        dataset=proposal.dataset_id, op=proposal.op, field=proposal.field, seen=proposal.seen, value=proposal.value
    )
    return same & (Q(changeset=proposal.changeset_id) | ~HAS_REF)
