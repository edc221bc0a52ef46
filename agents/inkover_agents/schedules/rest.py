from typing import Any

from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from inkover_agents.models import Schedule
from inkover_agents.schedules import timing, verbs
from inkover_staging.rest.base import ApiViewSet
from inkover_staging.rest.shapes import Body, Shown, described


class ScheduleSerializer(Shown):
    agent = serializers.CharField(source="agent.name")
    organization = serializers.CharField(source="organization.slug")
    every = serializers.SerializerMethodField()
    next_runs = serializers.SerializerMethodField()

    class Meta:
        model = Schedule
        fields = [
            *("id", "agent", "organization", "input", "cron", "every", "timezone"),
            *("max_failures", "max_backlog", "paused", "next_runs"),
        ]

    def get_every(self, schedule: Schedule) -> str | None:
        return timing.spell(schedule.every) if schedule.every else None

    def get_next_runs(self, schedule: Schedule) -> list[str]:
        return [slot.isoformat() for slot in verbs.next_runs(schedule)]


class ScheduleInputSerializer(Body):
    agent = serializers.CharField()
    organization = serializers.CharField(required=False)
    input = serializers.CharField(required=False, allow_blank=True, trim_whitespace=False)
    cron = serializers.CharField(required=False, allow_blank=True, allow_null=True)
    every = serializers.CharField(required=False, allow_blank=True, allow_null=True)
    timezone = serializers.CharField(required=False)
    max_failures = serializers.IntegerField(required=False)
    max_backlog = serializers.IntegerField(required=False)


class ScheduleViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, ApiViewSet):
    queryset = Schedule.objects.select_related("agent", "organization")
    serializer_class = ScheduleSerializer

    def _given(self, request: Request, *, partial: bool) -> dict[str, Any]:
        given = self.body(ScheduleInputSerializer, partial=partial)
        named = given.get("organization")
        return given | ({"organization": self.organization(named)} if named or not partial else {})

    @described({201: ScheduleSerializer}, body=ScheduleInputSerializer)
    def create(self, request: Request) -> Response:
        schedule = verbs.save_schedule(**self._given(request, partial=False), actor=request.user)
        return Response(ScheduleSerializer(schedule).data, 201)

    @described(ScheduleSerializer, body=ScheduleInputSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        schedule, given = self.get_object(), self._given(request, partial=True)
        names = ["agent", "organization", "input", "timezone", "max_failures", "max_backlog"]
        names += [] if given.get("cron") or given.get("every") else ["cron", "every"]
        parts = {name: getattr(schedule, name) for name in names} | given
        return Response(ScheduleSerializer(verbs.save_schedule(**parts, actor=request.user, replacing=schedule)).data)

    @described({204: None})
    def destroy(self, request: Request, pk: str) -> Response:
        verbs.delete_schedule(self.get_object(), actor=request.user)
        return Response(status=204)

    @action(detail=True, methods=["post"])
    @described(ScheduleSerializer)
    def pause(self, request: Request, pk: str) -> Response:
        return Response(ScheduleSerializer(verbs.pause_schedule(self.get_object(), actor=request.user)).data)

    @action(detail=True, methods=["post"])
    @described(ScheduleSerializer)
    def resume(self, request: Request, pk: str) -> Response:
        return Response(ScheduleSerializer(verbs.resume_schedule(self.get_object(), actor=request.user)).data)
