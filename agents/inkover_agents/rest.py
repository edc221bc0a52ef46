from dataclasses import asdict
from typing import Any

from django.core.handlers.asgi import ASGIRequest
from django.http import StreamingHttpResponse
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from inkover_agents import conf, events, runs
from inkover_agents.models import Errand, Run, RunStatus, Step
from inkover_agents.tables import progress
from inkover_staging.errors import InvalidInput
from inkover_staging.rest.base import ApiViewSet, JsonRenderer
from inkover_staging.rest.paging import Pages
from inkover_staging.rest.repeats import idempotent
from inkover_staging.rest.shapes import Body, Id, Shown, described


class RunSerializer(Shown):
    agent = serializers.CharField(source="agent.name")
    version = serializers.IntegerField(source="version.number")
    organization = serializers.CharField(source="organization.slug")
    started_by = serializers.CharField(source="actor_name")
    created_at = serializers.DateTimeField(source="at")
    output = serializers.JSONField(allow_null=True)
    cost = serializers.FloatField(allow_null=True)

    class Meta:
        model = Run
        fields = [
            *("id", "status", "changeset", "agent", "version", "organization", "input", "output", "reason"),
            *("uses_model", "model_calls", "tokens", "cost", "started_by", "created_at", "started_at", "finished_at"),
        ]


class RunFilters(serializers.Serializer):
    agent = serializers.CharField(source="agent__name", required=False)
    status = serializers.ChoiceField(RunStatus.values, required=False)
    since = serializers.DateTimeField(source="at__gte", required=False)


class StartSerializer(Body):
    agent = serializers.CharField()
    input = serializers.CharField(default="", allow_blank=True, allow_null=True, trim_whitespace=False)
    organization = serializers.CharField(default=None)
    sample = Id(default=None, allow_null=True)
    retry = Id(default=None, allow_null=True)
    afresh = serializers.BooleanField(default=False)


class EstimateSerializer(serializers.Serializer):
    records = serializers.IntegerField()
    seconds = serializers.FloatField()
    tokens = serializers.IntegerField()
    cost = serializers.FloatField(allow_null=True)


class ProgressSerializer(serializers.Serializer):
    stage = serializers.CharField()
    planned = serializers.BooleanField()
    records = serializers.IntegerField()
    done = serializers.IntegerField()
    failed = serializers.IntegerField()
    skipped = serializers.IntegerField()
    distinct = serializers.IntegerField()
    batch = serializers.IntegerField(allow_null=True)
    left = EstimateSerializer(allow_null=True)
    rest = EstimateSerializer(allow_null=True)


class FailureSerializer(Shown):
    stage = serializers.CharField(source="within.stage")

    class Meta:
        model = Errand
        fields = ["stage", "key", "error"]


class StepSerializer(Shown):
    agent = serializers.CharField(source="agent_name")

    class Meta:
        model = Step
        fields = ["id", "number", "at", "agent", "kind", "label", "tokens", "data"]

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | {"data": serializers.JSONField(allow_null=True)}


class StreamEventSerializer(serializers.Serializer):
    id = serializers.CharField(required=False, help_text="Send it as Last-Event-ID to go on from there.")
    event = serializers.CharField()

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | {"data": serializers.CharField(help_text="JSON.")}


class StepPages(Pages):
    ordering = "number"


class EventsRenderer(JsonRenderer):
    """Lets a client that accepts only the stream through to the view."""

    media_type, format = "text/event-stream", "events"


class RunViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, ApiViewSet):
    queryset = Run.objects.select_related("agent", "version", "organization")
    serializer_class = RunSerializer
    filters = RunFilters

    @described({202: RunSerializer}, body=StartSerializer)
    @idempotent
    def create(self, request: Request) -> Response:
        """Queue a run. Poll it, or follow its events."""
        given = self.body(StartSerializer)
        organization = self.organization(given.pop("organization"))
        run = runs.start_run(**given, actor=request.user, organization=organization)
        return Response(RunSerializer(run).data, 202)

    @action(detail=True, pagination_class=StepPages, serializer_class=StepSerializer)
    @described(StepSerializer(many=True))
    def steps(self, request: Request, pk: str) -> Response:
        return self.page(self.get_object().steps.all(), StepSerializer)

    @action(detail=True, renderer_classes=[JsonRenderer, EventsRenderer])
    @described({(200, "text/event-stream"): StreamEventSerializer})
    def events(self, request: Request, pk: str) -> StreamingHttpResponse:
        run, after = self.get_object(), request.headers.get("Last-Event-ID") or request.query_params.get("after", "0")
        if not after.isdecimal() or len(after) > 9:
            raise InvalidInput("Last-Event-ID must be the id of an event.")
        feed = events.Feed(run.pk, int(after), conf.current_or_empty().heartbeat_seconds)
        # Django buffers the whole response if the kind of iterator does not match the server's.
        stream = events.astream(feed) if isinstance(request._request, ASGIRequest) else events.stream(feed)
        # The encoding keeps a host's GZipMiddleware, which would buffer, away from it.
        headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no", "Content-Encoding": "identity"}
        return StreamingHttpResponse(stream, content_type="text/event-stream", headers=headers)

    @action(detail=True)
    @described(ProgressSerializer(many=True))
    def progress(self, request: Request, pk: str) -> Response:
        return Response({"results": [asdict(stage) for stage in progress.of(self.get_object())], "next": None})

    @action(detail=True, serializer_class=FailureSerializer)
    @described(FailureSerializer(many=True))
    def failures(self, request: Request, pk: str) -> Response:
        return self.page(progress.failures(self.get_object()), FailureSerializer)

    @action(detail=True, methods=["post"])
    @described(RunSerializer)
    def stop(self, request: Request, pk: str) -> Response:
        return Response(RunSerializer(runs.stop_run(self.get_object(), actor=request.user)).data)
