"""Drafts over REST. Each is its person's alone."""

from dataclasses import asdict
from typing import Any

from django.db.models import QuerySet
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from inkover_agents.cases import gate
from inkover_agents.drafts import catalog, changes, saving, trying, verbs
from inkover_agents.drafts.problems import problems_of
from inkover_agents.models import Draft
from inkover_agents.rest_agents import AgentSerializer
from inkover_staging.errors import NotFound
from inkover_staging.models import Role
from inkover_staging.rest.base import ApiViewSet
from inkover_staging.rest.shapes import Body, Id, Shown, described


class DraftSummarySerializer(Shown):
    organization = serializers.CharField(source="organization.slug")
    agent = serializers.CharField(source="agent.name", allow_null=True, help_text="The one that it edits.")
    based_on = serializers.IntegerField(source="base.number", allow_null=True)
    definition = serializers.DictField()
    schedule = serializers.JSONField(allow_null=True, help_text="cron or every, and timezone and input.")

    class Meta:
        model = Draft
        fields = ["id", "organization", "agent", "based_on", "definition", "schedule", "revision", "changed_at"]


class DraftSerializer(DraftSummarySerializer):
    digest = serializers.CharField(help_text="Send it to save exactly this.")
    problems = serializers.SerializerMethodField()
    changes = serializers.SerializerMethodField(help_text="Each has a path, and old, new or both.")
    clash = serializers.SerializerMethodField(help_text="Both sides' changes, if someone else has changed the agent.")

    class Meta(DraftSummarySerializer.Meta):
        fields = [*DraftSummarySerializer.Meta.fields, "digest", "problems", "changes", "clash"]

    def get_problems(self, draft: Draft) -> list[dict[str, str]]:
        return [problem.as_json() for problem in problems_of(draft)]

    def get_changes(self, draft: Draft) -> list[dict[str, Any]]:
        return [change.as_json() for change in changes.changes_of(draft)]

    def get_clash(self, draft: Draft) -> dict[str, Any] | None:
        return clash.as_json() if (clash := changes.clash_of(draft)) else None


class TrialSerializer(serializers.Serializer):
    run = serializers.IntegerField(source="run.pk")
    status = serializers.CharField(source="run.status")
    reason = serializers.CharField(source="run.reason")
    outdated = serializers.BooleanField(help_text="Whether the draft has changed since.")
    records = serializers.IntegerField()
    items = serializers.ListField(child=serializers.DictField(), help_text="What it would propose.")
    answer = serializers.CharField()
    used = serializers.SerializerMethodField()
    whole = serializers.SerializerMethodField(help_text="What a run over every record would take.")

    def get_used(self, trial: trying.Trial) -> dict[str, Any]:
        return asdict(trial.used)

    def get_whole(self, trial: trying.Trial) -> dict[str, Any] | None:
        return asdict(whole) if (whole := trial.whole) else None


class Drafting(Body):
    agent = serializers.CharField(required=False, help_text="The one to edit. Without it, the draft is of a new one.")
    definition = serializers.DictField(required=False)
    based_on = Id(required=False, help_text="The version that the definition was made from.")


class AtRevision(Body):
    revision = Id(required=False, help_text="The one that you saw. A later one is a conflict.")


class Patching(AtRevision):
    patch = serializers.DictField(help_text="Paths such as limits.steps, with their new values. Null removes one.")


class LeavingOut(AtRevision):
    path = serializers.CharField(trim_whitespace=False)


class Trying(Body):
    records = Id(required=False)
    input = serializers.CharField(required=False, allow_blank=True, trim_whitespace=False)


class Confirming(Body):
    digest = serializers.CharField()


class Searching(serializers.Serializer):
    query = serializers.CharField(required=False, allow_blank=True)
    kind = serializers.ChoiceField(catalog.KINDS, required=False)


class FoundSerializer(serializers.Serializer):
    results = serializers.ListField(child=serializers.DictField())
    next = serializers.CharField(allow_null=True)


class DraftViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, ApiViewSet):
    """Your own drafts of agents."""

    queryset = Draft.objects.select_related("organization", "agent", "base")
    serializer_class = DraftSerializer

    def get_queryset(self) -> QuerySet[Draft]:
        editable = self.organizations(Role.EDITOR).values("pk")
        return super().get_queryset().filter(person=self.request.user.pk, organization__in=editable)

    def get_serializer_class(self) -> Any:
        return DraftSummarySerializer if self.action == "list" else DraftSerializer

    def _do(self, verb: Any, shape: type[Body]) -> Any:
        return verb(self.get_object(), **self.body(shape), actor=self.request.user)

    @described({201: DraftSerializer}, body=Drafting)
    def create(self, request: Request) -> Response:
        draft = verbs.open_draft(**self.body(Drafting), actor=request.user, organization=self.organization())
        return Response(DraftSerializer(draft).data, 201)

    @described(DraftSerializer, body=Patching)
    def partial_update(self, request: Request, pk: str) -> Response:
        return Response(DraftSerializer(self._do(verbs.patch_draft, Patching)).data)

    @described({204: None})
    def destroy(self, request: Request, pk: str) -> Response:
        verbs.discard_draft(self.get_object(), actor=request.user)
        return Response(status=204)

    @action(["POST"], detail=True, url_path="leave-out")
    @described(DraftSerializer, body=LeavingOut)
    def leave_out(self, request: Request, pk: str) -> Response:
        """Take back one change."""
        return Response(DraftSerializer(self._do(verbs.leave_out, LeavingOut)).data)

    @action(["POST"], detail=True, url_path="carry-over")
    @described(DraftSerializer, body=AtRevision)
    def carry_over(self, request: Request, pk: str) -> Response:
        """Put the draft's changes on top of what others have saved. This saves nothing."""
        return Response(DraftSerializer(self._do(verbs.carry_over, AtRevision)).data)

    @action(["GET", "POST"], detail=True, url_path="try")
    @described(TrialSerializer, method="GET")
    @described({202: TrialSerializer}, body=Trying, method="POST")
    def trial(self, request: Request, pk: str) -> Response:
        """Run the draft on a few records, staging nothing. GET says how its latest try stands."""
        if starts := request.method == "POST":
            self._do(trying.try_draft, Trying)
        if (trial := trying.trial_of(self.get_object())) is None:
            raise NotFound("This draft has not been tried.")
        return Response(TrialSerializer(trial).data, 202 if starts else 200)

    @action(["POST"], detail=True)
    @described({200: AgentSerializer, 202: AgentSerializer}, body=Confirming)
    def save(self, request: Request, pk: str) -> Response:
        """Save the definition and its schedule. 202 means that the version waits for the agent's test cases."""
        agent = self._do(saving.save_draft, Confirming)
        return Response(AgentSerializer(agent).data, 202 if gate.held(agent) else 200)

    @action(detail=False)
    @described(FoundSerializer, query=Searching)
    def catalog(self, request: Request) -> Response:
        """The datasets, tools, agents, connections and code that a draft may name."""
        found = catalog.search(**self.query(Searching), actor=request.user, organization=self.organization())
        return Response({"results": found, "next": None})
