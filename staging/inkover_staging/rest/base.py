"""What every REST view shares. None of it reads the host's own REST_FRAMEWORK settings."""

from typing import Any

from django.db.models import QuerySet
from rest_framework import authentication, exceptions, pagination, parsers, permissions, renderers, views, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from inkover_staging import access, errors, tokens
from inkover_staging.models import Organization, Token


class BearerAuthentication(authentication.TokenAuthentication):
    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[Any, Token]:
        token = tokens.find_token(key)
        if token is None or not token.user.is_active:
            raise exceptions.AuthenticationFailed("This token is unknown, expired or revoked.")
        return token.user, token


class Pages(pagination.CursorPagination):
    ordering = "-id"
    page_size = 100
    page_size_query_param = "limit"
    max_page_size = 1000

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self.get_next_link()})


def handle_error(error: Exception, context: Any) -> Response | None:
    """Every error is `{"error": {"code", "message"}}`, with `fields` where a request's fields are at fault."""
    if isinstance(error, errors.InkoverError):
        return Response({"error": {"code": error.code, "message": str(error), **error.details}}, error.http_status)
    if (response := views.exception_handler(error, context)) is None:
        return None
    if isinstance(error, exceptions.ValidationError):
        fields = error.detail if isinstance(error.detail, dict) else {"request": error.detail}
        message = " ".join(f"{name}: {_flatten(detail)}" for name, detail in fields.items())
        response.data = {"error": {"code": errors.InvalidInput.code, "message": message, "fields": fields}}
    else:
        detail = response.data["detail"]
        response.data = {"error": {"code": detail.code, "message": str(detail)}}
    return response


def _flatten(detail: Any) -> str:
    if isinstance(detail, dict | list):
        return " ".join(map(_flatten, detail.values() if isinstance(detail, dict) else detail))
    return str(detail)


class ApiViewSet(viewsets.GenericViewSet):
    """Set `queryset`, and `organization_path` if it is not `organization`. Verbs check roles themselves."""

    authentication_classes = [BearerAuthentication, authentication.SessionAuthentication]
    permission_classes = [permissions.IsAuthenticated]
    parser_classes = [parsers.JSONParser]
    renderer_classes = [renderers.JSONRenderer]
    pagination_class = Pages
    filter_backends = []
    throttle_classes = []
    versioning_class = None
    lookup_value_regex = r"\d{1,18}"
    organization_path = "organization"
    request: Request

    def get_exception_handler(self) -> Any:
        return handle_error

    def organizations(self) -> QuerySet[Organization]:
        """The user's organizations. A token narrows them to its own."""
        mine = access.organizations_of(self.request.user)
        return mine.filter(pk=self.request.auth.organization_id) if isinstance(self.request.auth, Token) else mine

    def get_queryset(self) -> QuerySet[Any]:
        return super().get_queryset().filter(**{f"{self.organization_path}__in": self.organizations()})
