"""`/healthz`: 200 when every part answers, else 503. It says which parts are down, and nothing more."""

from collections.abc import Callable

from django.db import Error, transaction
from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache

from inkover_staging.models import Organization


def _database_answers() -> bool:
    try:
        return Organization.objects.exists()
    except Error:
        return False


# `serve` adds the parts that it starts.
probes: dict[str, Callable[[], bool]] = {"database": _database_answers}


@transaction.non_atomic_requests
@never_cache
def healthz(request: HttpRequest) -> JsonResponse:
    parts = {name: "up" if probe() else "down" for name, probe in probes.items()}
    response = JsonResponse(parts, status=503 if "down" in parts.values() else 200)
    vars(response)["_has_been_logged"] = True  # Or Django logs an error for each probe during a start.
    return response
