"""`/healthz` is readiness: 200 when every part is up, else 503. `/livez` says only that this process answers."""

from collections.abc import Callable

from celery import current_app
from django.db import Error, transaction
from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache
from kombu.exceptions import OperationalError

from inkover_staging import pulses

UP, DOWN = "up", "down"
BROKER_SECONDS = 2


def _database() -> str:
    pulses.alive()
    return UP


def broker_problem() -> str | None:
    try:
        with current_app.connection_for_write(connect_timeout=BROKER_SECONDS) as connection:
            connection.ensure_connection(max_retries=0)
    except OperationalError as error:
        return str(error) or type(error).__name__
    return None


def _broker() -> str:
    return DOWN if broker_problem() else UP


def _worker() -> str:
    keys = set(map(pulses.alive().get, pulses.TASKS))
    if None in keys:
        return DOWN
    return UP if keys == {pulses.fingerprint()} else "has another secret key"


def _scheduler() -> str:
    return UP if pulses.SCHEDULER in pulses.alive() else DOWN


# `serve` replaces the last two: it knows of its own child at once.
probes: dict[str, Callable[[], str]] = {
    "database": _database,
    "broker": _broker,
    "worker": _worker,
    "scheduler": _scheduler,
}


@transaction.non_atomic_requests
@never_cache
def healthz(request: HttpRequest) -> JsonResponse:
    wanted = request.GET.get("only", "").split(",") if "only" in request.GET else list(probes)
    if not set(wanted) <= probes.keys():
        return JsonResponse({"error": f"`only` takes any of {', '.join(probes)}, with commas between."}, status=400)
    parts: dict[str, str] = {}
    for name in filter(wanted.__contains__, probes):
        try:  # Each further try would wait for the same timeout.
            parts[name] = "unknown" if parts.get("database") == DOWN and name != "broker" else probes[name]()
        except Error:
            parts[name] = DOWN
    response = JsonResponse(parts, status=200 if set(parts.values()) == {UP} else 503)
    vars(response)["_has_been_logged"] = True  # Or Django logs an error for each probe during a start.
    return response


@transaction.non_atomic_requests
@never_cache
def livez(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"web": UP})
