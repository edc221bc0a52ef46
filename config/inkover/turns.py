"""Under ASGI, Django gives every request a thread and a database connection of its own, however many arrive at once."""

import logging
import threading
from collections.abc import Callable

from django.conf import settings
from django.db import connection
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase

from inkover_staging import sql
from inkover_staging.rest.errors import UNAVAILABLE

PATIENCE_SECONDS = 60

logger = logging.getLogger(__name__)


class TakeTurns:
    """Lets so many requests use PostgreSQL at once, so that a burst waits here and takes no connection from a run."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response
        self.turns = threading.BoundedSemaphore(settings.INKOVER_WEB_CONNECTIONS)

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if connection.vendor != "postgresql" or request.path_info == "/livez":
            return self.get_response(request)
        if not self.turns.acquire(timeout=PATIENCE_SECONDS):
            return _unavailable()
        try:
            return self.get_response(request)
        finally:
            if hasattr(request, "scope") and not connection.in_atomic_block:
                connection.close()  # Django would do it only once the whole response has been sent.
            self.turns.release()

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not sql.is_outage(error):
            return None
        logger.warning("A request met an outage: %s", error)
        return _unavailable()


def _unavailable() -> HttpResponse:
    return HttpResponse(UNAVAILABLE, "text/plain", 503, headers={"Retry-After": "5"})
