from django.db.models import QuerySet
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from inkover_staging import tokens
from inkover_staging.models import Token
from inkover_staging.rest.base import ApiViewSet
from inkover_staging.rest.shapes import Shown, described


class TokenSerializer(Shown):
    user = serializers.CharField(source="user.get_username")
    state = serializers.ChoiceField(["active", "expired", "revoked"])

    class Meta:
        model = Token
        fields = [
            "id",
            "name",
            "user",
            "state",
            "datasets",
            "documents",
            "limit",
            "created_at",
            "expires_at",
            "revoked_at",
        ]


class TokenViewSet(mixins.ListModelMixin, ApiViewSet):
    """One's own tokens, or for an owner all. No call makes a token, so a leaked one cannot outlive its revocation."""

    queryset = Token.objects.select_related("user")
    serializer_class = TokenSerializer

    def get_queryset(self) -> QuerySet[Token]:
        return super().get_queryset() & tokens.visible_to(self.request.user)

    @action(["POST"], detail=True)
    @described(TokenSerializer)
    def revoke(self, request: Request, pk: str) -> Response:
        tokens.revoke_token(token := self.get_object(), actor=request.user)
        return Response(TokenSerializer(token).data)
