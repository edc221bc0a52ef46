from functools import partial

from asgiref.sync import async_to_sync
from django.http import HttpResponse
from rest_framework.request import Request

from inkover_agents import extras
from inkover_staging.rest.base import ApiViewSet
from inkover_staging.rest.gates import BearerAuthentication, read_body


class McpView(ApiViewSet):
    """Streamable HTTP. It takes no cookie, so a page in a member's browser cannot reach it."""

    authentication_classes = [BearerAuthentication]
    for_agents = ("exchange",)

    def perform_content_negotiation(self, request: Request, force: bool = False) -> tuple:
        return super().perform_content_negotiation(request, force=True)  # The SDK judges Accept.

    def exchange(self, request: Request) -> HttpResponse:
        extras.require_mcp()
        from inkover_agents.mcp_server import calls, server  # The SDK takes a second to import.

        call = partial(calls.call, calls.check_token(request.auth))
        status, headers, body = async_to_sync(server.exchange)(call, dict(request.headers), read_body(request._request))
        return HttpResponse(body, status=status, headers=headers)


mcp = McpView.as_view({"post": "exchange"})
