"""The OpenAPI schema, made by drf-spectacular under settings of our own. Only a request for it imports this."""

import threading
from typing import Any

from drf_spectacular import generators, openapi
from drf_spectacular.settings import SPECTACULAR_DEFAULTS, patched_settings
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse
from rest_framework import serializers

from inkover_staging.rest import repeats
from inkover_staging.rest.base import ApiViewSet, InOrganization
from inkover_staging.rest.paging import Place
from inkover_staging.rest.shapes import Body, Described

ERRORS = {
    400: "The request is wrong.",
    401: "The token is missing, unknown, expired or revoked.",
    403: "The caller lacks the role, or is an agent.",
    404: "It does not exist, or belongs to another organization.",
    409: "The request does not fit the present state.",
    413: "The request is too large.",
    415: "The body is of the wrong media type.",
    422: "A limit was reached, or an Idempotency-Key was used for another request.",
    429: "Too many requests. `Retry-After` says how long to wait.",
    503: "The database is away or busy. `Retry-After` says how long to wait.",
}
SETTINGS = {
    **{name: value for name, value in SPECTACULAR_DEFAULTS.items() if not name.startswith(("SERVE_", "DEFAULT_GEN"))},
    "TITLE": "Inkover",
    "VERSION": "1",
    "DESCRIPTION": "Agents stage changes, a person approves them, and one call rolls them back.",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "POSTPROCESSING_HOOKS": [],
    "COMPONENT_SPLIT_REQUEST": True,
    "ENABLE_DJANGO_DEPLOY_CHECK": False,
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
    "APPEND_COMPONENTS": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
}
_patching = threading.Lock()


class Fault(serializers.Serializer):
    code = serializers.CharField()
    message = serializers.CharField()

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | {"fields": serializers.DictField(child=serializers.CharField(), required=False)}


class Error(serializers.Serializer):
    error = Fault()


class Operation(openapi.AutoSchema):
    view: Any

    @property
    def handler(self) -> Any:
        return getattr(self.view, self.view.action)

    @property
    def described(self) -> Described:
        marks = getattr(self.handler, "described", {})
        if found := marks.get(self.method) or marks.get(""):
            return found
        if self.view.action not in ("list", "retrieve"):
            return Described({200: dict}, None, None)
        return Described({200: self.view.get_serializer_class()(many=self.view.action == "list")}, None, None)

    def get_description(self, *args: Any) -> str:
        own = self.handler.__doc__ or (type(self.view).__doc__ if self.view.action == "list" else "") or ""
        return " ".join(own.split()) + " An agent token may call this." * (self.view.action in self.view.for_agents)

    def get_auth(self) -> list[Any]:
        return [{"token": []}]

    def get_request_serializer(self) -> Any:
        return self.described.body

    def get_response_serializers(self) -> Any:
        errors = {(status, "application/json"): OpenApiResponse(Error, why) for status, why in ERRORS.items()}
        return {**self.described.answers, **errors}

    def _is_list_view(self, serializer: Any = None) -> bool:
        return getattr(serializer or self.described.answers.get(200), "many", False)

    def get_override_parameters(self) -> list[Any]:
        listed = self._is_list_view()
        shapes = [InOrganization, self.described.query, listed and Place]
        shapes.append(self.view.action == "list" and self.view.filters)
        if getattr(self.handler, "idempotent", False):
            why = "Sent again within 24 hours, the request gets the first reply and does nothing."
            shapes.append(OpenApiParameter(repeats.HEADER, str, OpenApiParameter.HEADER, description=why))
        for name in (part[1:-1] for part in self.path.split("/") if part.startswith("{")):
            numbered = self.view.lookup_value_regex == ApiViewSet.lookup_value_regex
            shapes.append(OpenApiParameter(name, int if numbered else str, OpenApiParameter.PATH))
        return list(filter(None, shapes))

    def _get_format_parameters(self) -> list[Any]:
        return []

    def _get_parameters(self) -> list[Any]:
        """No query parameter is required, and the path's are known without a look at the queryset."""
        return sorted(self._process_override_parameters().values(), key=lambda one: (one["in"], one["name"]))

    def _map_basic_serializer(self, serializer: Any, direction: Any) -> Any:
        closed = {"additionalProperties": False} if isinstance(serializer, Body) else {}
        mapped = super()._map_basic_serializer(serializer, direction)
        mapped.pop("description", None)  # It would be the docstring of a base class.
        return {**mapped, **closed}


class Endpoints(generators.EndpointEnumerator):
    def should_include_endpoint(self, path: str, callback: Any) -> bool:
        return issubclass(getattr(callback, "cls", object), ApiViewSet)


class Generator(generators.SchemaGenerator):
    endpoint_inspector_cls = Endpoints

    def coerce_path(self, path: str, method: str, view: Any) -> str:
        return path.replace("{pk}", "{id}").replace("{run_number}", "{id}")

    def create_view(self, callback: Any, method: str, request: Any = None) -> Any:
        view = super().create_view(callback, method, request)
        view.schema = Operation()
        view.schema.view = view
        return view


def generate(patterns: list[Any]) -> dict[str, Any]:
    with _patching, patched_settings(SETTINGS):
        return Generator(patterns=patterns).get_schema(public=True)
