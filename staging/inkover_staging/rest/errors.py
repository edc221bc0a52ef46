"""The one error format: `{"error": {"code", "message"}}`, with `fields` where a request's fields are at fault."""

import logging
import math
from typing import Any

from django.core.exceptions import BadRequest, PermissionDenied, SuspiciousOperation
from django.http import Http404, HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions
from rest_framework.response import Response
from rest_framework.views import set_rollback

from inkover_staging import errors, sql

UNAVAILABLE = "The database is away or busy. Try again in a moment."

logger = logging.getLogger(__name__)


class TooLarge(errors.LimitReached):
    code, http_status = "too_large", 413


def handle_error(error: Exception, context: Any) -> Response | None:
    if sql.is_outage(error):
        logger.warning("A request met an outage: %s", error)
        set_rollback()
        response = _reply(503, "unavailable", UNAVAILABLE)
        response["Retry-After"] = "5"
        return response
    error = _translated(error)
    if isinstance(error, errors.InkoverError):
        return _reply(error.http_status, error.code, str(error), **error.details)
    if isinstance(error, exceptions.ValidationError):
        detail = error.detail if isinstance(error.detail, dict) else {"request": error.detail}
        fields = {name: _flatten(faults) for name, faults in detail.items()}
        message = " ".join(f"{name}: {fault}" for name, fault in fields.items())
        return _reply(400, errors.InvalidInput.code, message, fields=fields)
    if not isinstance(error, exceptions.APIException):
        return None
    response = _reply(error.status_code, getattr(error.detail, "code", error.default_code), _flatten(error.detail))
    if scheme := getattr(error, "auth_header", None):
        response["WWW-Authenticate"] = scheme
    if wait := getattr(error, "wait", None):
        response["Retry-After"] = str(math.ceil(wait))
    return response


def _translated(error: Exception) -> Exception:
    if isinstance(error, Http404):
        return errors.NotFound("Not found.")
    if isinstance(error, PermissionDenied):
        return errors.NotAllowed("This is not allowed.")
    if isinstance(error, RecursionError):
        return errors.InvalidInput("The request is nested too deeply.")
    if isinstance(error, BadRequest | SuspiciousOperation):
        return errors.InvalidInput(str(error))
    return error


def _reply(status: int, code: str, message: str, **more: Any) -> Response:
    return Response({"error": {"code": code, "message": message, **more}}, status, content_type="application/json")


def _flatten(detail: Any) -> str:
    if isinstance(detail, dict | list):
        return " ".join(map(_flatten, list(detail.values() if isinstance(detail, dict) else detail)[:5]))
    return str(detail)


@csrf_exempt
def no_such_address(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"error": {"code": "not_found", "message": "Not found."}}, status=404)
