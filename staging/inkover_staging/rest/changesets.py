"""Reading changesets and proposals. An agent token sees only its own."""

from typing import Any

from django.db.models import Exists, OuterRef, QuerySet
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from inkover_staging.models import Changeset, Op, Proposal, Status, Tally
from inkover_staging.rest.base import ApiViewSet
from inkover_staging.rest.paging import Pages
from inkover_staging.rest.shapes import Id, Shown, described

TOKEN = "Pass it to a decision, which then leaves out what was staged later."


class ChangesetSerializer(Shown):
    organization = serializers.CharField(source="organization.slug")
    run = serializers.IntegerField(source="run_number", allow_null=True)
    running = serializers.BooleanField()
    counts = serializers.SerializerMethodField(help_text="Its proposals, by status.")
    token = serializers.IntegerField(source="organization.clock", help_text=TOKEN)

    class Meta:
        model = Changeset
        fields = [
            *("id", "title", "organization", "run", "agent_name", "actor_name", "at", "running", "closed_at"),
            *("rolled_back_at", "token", "counts"),
        ]

    def get_counts(self, changeset: Changeset) -> dict[str, int]:
        counts: dict[str, int] = {}
        for tally in changeset.tallies.all():
            counts[tally.status] = counts.get(tally.status, 0) + tally.count
        return {status: count for status, count in sorted(counts.items()) if count}


class ChangesetFilters(serializers.Serializer):
    agent = serializers.CharField(source="agent_name", required=False)
    since = serializers.DateTimeField(source="at__gte", required=False)
    has = serializers.ChoiceField(Status.values, required=False, help_text="A status that some proposal of it has.")


class ProposalSerializer(Shown):
    dataset = serializers.CharField(source="dataset.name", allow_null=True)

    class Meta:
        model = Proposal
        fields = [
            *("id", "changeset", "dataset", "op", "key", "field", "value", "seen", "status", "final", "note"),
            *("reason", "confidence", "evidence"),
        ]

    def to_representation(self, proposal: Proposal) -> dict[str, Any]:
        """A delete's `seen` is a digest over hidden values too."""
        return super().to_representation(proposal) | ({"seen": None} if proposal.op == Op.DELETE else {})


class ProposalFilters(serializers.Serializer):
    status = serializers.ChoiceField(Status.values, required=False)
    dataset = serializers.CharField(source="dataset__name", required=False)
    op = serializers.ChoiceField(Op.values, required=False)
    key = serializers.CharField(required=False, trim_whitespace=False)
    field = serializers.CharField(required=False, trim_whitespace=False)
    changeset = Id(required=False)


class ProposalPages(Pages):
    """Every page has the first one's `token`, so a decision never covers what a walk through them missed."""

    def within(self, request: Request, clock: int) -> int:
        given = request.query_params.get("token", "")
        self.token = min(clock, int(given)) if given.isdecimal() and len(given) < 19 else clock
        return self.token

    def get_paginated_response(self, data: Any) -> Response:
        if self.next and "token=" not in self.next:
            self.next += f"&token={self.token}"
        return Response({"results": data, "next": self.next, "token": self.token})

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        page = super().get_paginated_response_schema(schema)
        page["properties"]["token"] = {"type": "integer", "description": TOKEN}
        return page


def _list_proposals(view: Any, proposals: QuerySet[Proposal], clock: int) -> Response:
    found = proposals.filter(tick__lte=view.paginator.within(view.request, clock), **view.query(ProposalFilters))
    return view.page(found.select_related("dataset"), ProposalSerializer)


class ChangesetViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, ApiViewSet):
    """Changesets, newest first."""

    queryset = Changeset.objects.select_related("organization")
    serializer_class = ChangesetSerializer
    filters = ChangesetFilters
    for_agents: tuple[str, ...] = ("list", "retrieve", "proposals")

    def get_queryset(self) -> QuerySet[Changeset]:
        found = super().get_queryset()
        return found.filter(token=self.agent_token) if self.agent_token else found

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if self.action != "list":
            return queryset
        given = self.query(ChangesetFilters)
        if status := given.pop("has", None):
            queryset = queryset.filter(
                Exists(Tally.objects.filter(changeset=OuterRef("pk"), status=status, count__gt=0))
            )
        return queryset.filter(**given).prefetch_related("tallies")

    @action(detail=True, pagination_class=ProposalPages)
    @described(ProposalSerializer(many=True), query=ProposalFilters)
    def proposals(self, request: Request, pk: str) -> Response:
        """Its proposals, newest first. Values are in their text form. A rejected one has its reason in `note`."""
        changeset = self.get_object()
        return _list_proposals(self, changeset.proposals.all(), changeset.organization.clock)


class ProposalViewSet(mixins.RetrieveModelMixin, ApiViewSet):
    queryset = Proposal.objects.select_related("dataset")
    serializer_class = ProposalSerializer
    pagination_class = ProposalPages
    organization_path = "changeset__organization"
    for_agents = ("list", "retrieve")

    def get_queryset(self) -> QuerySet[Proposal]:
        found = super().get_queryset()
        return found.filter(changeset__token=self.agent_token) if self.agent_token else found

    @described(ProposalSerializer(many=True), query=ProposalFilters)
    def list(self, request: Request) -> Response:
        """The proposals of every changeset, newest first. With `status=pending`, this is the queue."""
        organization = self.organization()
        return _list_proposals(
            self, self.get_queryset().filter(changeset__organization=organization), organization.clock
        )
