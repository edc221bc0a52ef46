from typing import Any

from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from inkover_agents import runs
from inkover_agents.models import Run, Step
from inkover_staging.errors import NotFound
from inkover_staging.models import Token
from inkover_staging.rest.base import ApiViewSet, Pages


class RunSerializer(serializers.ModelSerializer):
    agent = serializers.CharField(source="agent.name")
    version = serializers.IntegerField(source="version.number")
    organization = serializers.CharField(source="organization.slug")
    started_by = serializers.CharField(source="actor_name")
    created_at = serializers.DateTimeField(source="at")
    output = serializers.JSONField()
    cost = serializers.FloatField(allow_null=True)

    class Meta:
        model = Run
        fields = [
            *("id", "status", "changeset", "agent", "version", "organization", "input", "output", "reason"),
            *("uses_model", "model_calls", "tokens", "cost", "started_by", "created_at", "started_at", "finished_at"),
        ]


class StartSerializer(serializers.Serializer):
    agent = serializers.CharField()
    input = serializers.CharField(default="", allow_blank=True, allow_null=True, trim_whitespace=False)
    organization = serializers.CharField(default=None)


class StepSerializer(serializers.ModelSerializer):
    agent = serializers.CharField(source="agent_name")

    class Meta:
        model = Step
        fields = ["id", "number", "at", "agent", "kind", "label", "tokens", "data"]

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | {"data": serializers.JSONField(allow_null=True)}


class StepPages(Pages):
    ordering = "number"


class RunViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, ApiViewSet):
    queryset = Run.objects.select_related("agent", "version", "organization")
    serializer_class = RunSerializer

    def create(self, request: Request) -> Response:
        given = StartSerializer(data=request.data)
        given.is_valid(raise_exception=True)
        organization = given.validated_data["organization"]
        if isinstance(request.auth, Token):
            if organization not in (None, request.auth.organization.slug):
                raise NotFound(f"There is no organization {organization!r}.")
            organization = request.auth.organization
        name, text = given.validated_data["agent"], given.validated_data["input"]
        run = runs.start_run(name, text, actor=request.user, organization=organization)
        return Response(RunSerializer(run).data, 202)

    @action(detail=True, pagination_class=StepPages, serializer_class=StepSerializer)
    def steps(self, request: Request, pk: str) -> Response:
        page = self.paginate_queryset(self.get_object().steps.all())
        return self.get_paginated_response(StepSerializer(page, many=True).data)

    @action(detail=True, methods=["post"])
    def stop(self, request: Request, pk: str) -> Response:
        return Response(RunSerializer(runs.stop_run(self.get_object(), actor=request.user)).data)
