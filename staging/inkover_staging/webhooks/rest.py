from django.db.models import QuerySet
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from inkover_staging.models import Role, Webhook, WebhookMessage
from inkover_staging.rest.base import ApiViewSet
from inkover_staging.rest.shapes import Body, Shown, described
from inkover_staging.webhooks import verbs


class WebhookSerializer(Shown):
    topics = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = Webhook
        fields = ["id", "url", "topics", "actor_name", "at"]


class NewWebhookSerializer(WebhookSerializer):
    class Meta(WebhookSerializer.Meta):
        fields = [*WebhookSerializer.Meta.fields, "secret"]


class MessageSerializer(Shown):
    class Meta:
        model = WebhookMessage
        fields = ["id", "topic", "data", "at", "state", "attempts", "due_at", "error"]


class Subscribing(Body):
    url = serializers.CharField()
    topics = serializers.ListField(child=serializers.ChoiceField(Webhook.Topic.values), required=False)


class WebhookViewSet(mixins.ListModelMixin, ApiViewSet):
    """The webhooks of the organizations that you own."""

    queryset = Webhook.objects.all()
    serializer_class = WebhookSerializer

    def get_queryset(self) -> QuerySet[Webhook]:
        return super().get_queryset().filter(organization__in=self.organizations(Role.OWNER))

    @described({201: NewWebhookSerializer}, body=Subscribing)
    def create(self, request: Request) -> Response:
        """Add a webhook at an address that the operator allows. Only this reply has its secret."""
        webhook = verbs.create_webhook(actor=request.user, organization=self.organization(), **self.body(Subscribing))
        return Response(NewWebhookSerializer(webhook).data, 201)

    @described({204: None})
    def destroy(self, request: Request, pk: str) -> Response:
        verbs.delete_webhook(self.get_object(), actor=request.user)
        return Response(status=204)

    @action(detail=True)
    @described(MessageSerializer(many=True))
    def messages(self, request: Request, pk: str) -> Response:
        """What it was sent in the last 30 days, or is still to be sent."""
        return self.page(self.get_object().messages.all(), MessageSerializer)

    @action(["POST"], detail=True)
    @described({202: MessageSerializer})
    def ping(self, request: Request, pk: str) -> Response:
        return Response(MessageSerializer(verbs.ping_webhook(self.get_object(), actor=request.user)).data, 202)
