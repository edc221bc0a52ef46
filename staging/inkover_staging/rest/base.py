"""What every REST view shares. None of it reads the host's own REST_FRAMEWORK settings."""

from collections.abc import Collection
from contextlib import ExitStack
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from rest_framework import authentication, negotiation, permissions, renderers, serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.settings import APISettings

from inkover_staging import access, datasets, fence, tokens
from inkover_staging.errors import NotAllowed, NotFound
from inkover_staging.models import Organization, Role, Token
from inkover_staging.rest.errors import handle_error
from inkover_staging.rest.gates import BearerAuthentication, JsonParser, Throttle, body_of
from inkover_staging.rest.paging import Pages
from inkover_staging.rest.shapes import checked

DEFAULTS: Any = APISettings({"URL_FORMAT_OVERRIDE": ""})


class JsonRenderer(renderers.JSONRenderer):
    ensure_ascii, compact, strict = True, True, True


class Negotiation(negotiation.DefaultContentNegotiation):
    settings = DEFAULTS


class InOrganization(serializers.Serializer):
    organization = serializers.CharField(required=False, help_text="Its slug. A token has only its own.")


class ApiViewSet(viewsets.GenericViewSet):
    """Set `queryset`, and `organization_path` if it is not `organization`. Verbs check roles themselves.

    Mark each view but a plain list or retrieve with `shapes.described`.
    """

    authentication_classes = [BearerAuthentication, authentication.SessionAuthentication]
    permission_classes = [permissions.IsAuthenticated]
    parser_classes: Any = [JsonParser]
    renderer_classes: Any = [JsonRenderer]
    content_negotiation_class = Negotiation
    throttle_classes = [Throttle]
    pagination_class = Pages
    filter_backends = []
    versioning_class = metadata_class = schema = None  # With no schema, these stay out of a host's own.
    settings = DEFAULTS
    lookup_value_regex = r"[0-9]{1,18}"
    request: Request

    organization_path = "organization"
    # The list's query parameters. The `source` of each is its lookup.
    filters: type[serializers.Serializer] | None = None
    # The views that an agent token may call.
    for_agents: Collection[str] = ()

    @classmethod
    def as_view(cls, *args: Any, **kwargs: Any) -> Any:
        """Each verb has its own transaction, so a host's ATOMIC_REQUESTS would only hold its locks for longer."""
        return transaction.non_atomic_requests(super().as_view(*args, **kwargs))

    def dispatch(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        with ExitStack() as self.until_the_end:
            return super().dispatch(request, *args, **kwargs)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        if self.agent_token:
            self.until_the_end.enter_context(fence.fenced())  # The verbs refuse too, whatever a view lets through.
            if self.action and self.action not in self.for_agents:
                raise NotAllowed("An agent token may only read its datasets, and stage changes to them.")

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """A caller who wants a file may accept only its type. An error is JSON all the same."""
        return super().perform_content_negotiation(request, force=True)

    def get_exception_handler(self) -> Any:
        return handle_error

    @property
    def agent_token(self) -> Token | None:
        token = self.request.auth
        return token if isinstance(token, Token) and token.for_agent else None

    def organizations(self, role: Role = Role.VIEWER) -> QuerySet[Organization]:
        """The user's organizations. A token narrows them to its own."""
        mine = access.organizations_of(self.request.user, role)
        return mine.filter(pk=self.request.auth.organization_id) if isinstance(self.request.auth, Token) else mine

    def organization(self, named: str | None = None, role: Role = Role.VIEWER) -> Organization:
        """The one that this call means: the token's, else that named here or by `?organization=`, else the usual."""
        named, token = named or self.query(InOrganization).get("organization"), self.request.auth
        if isinstance(token, Token) and named not in (None, token.organization.slug):
            raise NotFound(f"There is no organization {named!r}.")
        meant = token.organization if isinstance(token, Token) else named
        return access.organization_for(self.request.user, meant, role)

    def dataset(self, name: str, organization: Organization | None = None) -> datasets.BoundDataset:
        organization = organization or self.organization()
        if token := self.agent_token:
            return tokens.dataset_of(token, name)
        return datasets.find(name, actor=self.request.user, organization=organization)

    def body(self, shape: type[serializers.Serializer], **options: Any) -> dict[str, Any]:
        return checked(shape, body_of(self.request), **options)

    def query(self, shape: type[serializers.Serializer]) -> dict[str, Any]:
        return checked(shape, self.request.query_params, partial=True)

    def page(self, rows: Any, shape: type[serializers.Serializer]) -> Response:
        shown = shape(self.paginate_queryset(rows), many=True, context=self.get_serializer_context())
        return self.get_paginated_response(shown.data)

    def get_queryset(self) -> QuerySet[Any]:
        mine = self.organizations()
        if named := self.query(InOrganization).get("organization"):
            mine = mine.filter(slug=named)
        return super().get_queryset().filter(**{f"{self.organization_path}__in": mine.values("pk")})

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(**self.query(self.filters)) if self.filters and self.action == "list" else queryset
