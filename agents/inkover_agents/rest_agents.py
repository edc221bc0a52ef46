"""Definitions and stop switches over REST."""

from typing import Any

from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from inkover_agents import agents, switches
from inkover_agents.cases import gate
from inkover_agents.models import Agent, AgentVersion, Switch
from inkover_staging.rest.base import ApiViewSet
from inkover_staging.rest.shapes import Body, Id, Shown, described


class AgentSerializer(Shown):
    organization = serializers.CharField(source="organization.slug")
    version = serializers.IntegerField(source="live.number", help_text="The one that new runs use.")
    definition = serializers.DictField(source="live.definition")

    class Meta:
        model = Agent
        fields = ["id", "name", "organization", "version", "definition"]


class VersionSerializer(Shown):
    definition = serializers.DictField()

    class Meta:
        model = AgentVersion
        fields = ["number", "definition", "actor_name", "at"]


class Saving(Body):
    definition = serializers.DictField(help_text="Shaped like the YAML.")
    based_on = Id(default=0, help_text="The version that you edited. Without it, the agent must be new.")


class AgentViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, ApiViewSet):
    """Agents, each with its live version."""

    queryset = Agent.objects.select_related("live", "organization")
    serializer_class = AgentSerializer
    lookup_field, lookup_value_regex = "name", "[^/]+"

    def get_object(self) -> Agent:
        return agents.find_agent(self.kwargs["name"], actor=self.request.user, organization=self.organization())

    @described({200: AgentSerializer, 202: AgentSerializer}, body=Saving)
    def create(self, request: Request) -> Response:
        """Save a new agent, or the next version of the one with this name.

        202 means that the version waits for the agent's test cases. `version` changes once it has passed them.
        """
        given = self.body(Saving)
        agent = agents.save_agent(**given, actor=request.user, organization=self.organization(), wait=False)
        return Response(AgentSerializer(agent).data, 202 if gate.held(agent) else 200)

    @action(detail=True)
    @described(VersionSerializer(many=True))
    def versions(self, request: Request, name: str) -> Response:
        return self.page(self.get_object().versions.all(), VersionSerializer)


class SwitchSerializer(Shown):
    agent = serializers.CharField(source="agent.name", allow_null=True, help_text="Null for the whole organization.")

    class Meta:
        model = Switch
        fields = ["id", "agent", "actor_name", "at"]


class Switching(Body):
    agent = serializers.CharField(required=False, help_text="Without it: the whole organization.")


class StoppedSerializer(serializers.Serializer):
    stopped = serializers.IntegerField(help_text="How many runs it ended.")


class SwitchViewSet(mixins.ListModelMixin, ApiViewSet):
    """The stop switches that are on."""

    queryset = Switch.objects.select_related("agent")
    serializer_class = SwitchSerializer

    def _scope(self) -> Any:
        organization, name = self.organization(), self.body(Switching).get("agent")
        return agents.find_agent(name, actor=self.request.user, organization=organization) if name else organization

    @action(["POST"], detail=False)
    @described(StoppedSerializer, body=Switching)
    def stop(self, request: Request) -> Response:
        """End the runs of an agent or of the organization, and refuse new ones."""
        return Response({"stopped": switches.stop_agents(self._scope(), actor=request.user)})

    @action(["POST"], detail=False)
    @described({204: None}, body=Switching)
    def allow(self, request: Request) -> Response:
        switches.allow_agents(self._scope(), actor=request.user)
        return Response(status=204)
