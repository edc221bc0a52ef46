"""What a request passes before its view: who sent it, how often, and how much."""

import json
import logging
import re
import time
from decimal import Decimal
from typing import IO, Any

from django.conf import settings
from django.core.cache import cache
from rest_framework import authentication, exceptions, parsers, throttling
from rest_framework.request import Request
from rest_framework.utils.json import strict_constant

from inkover_staging import tokens
from inkover_staging.models import Token
from inkover_staging.rest.errors import TooLarge

MAX_BODY_BYTES = 32 * 2**20
REQUESTS_A_MINUTE = 6000

logger = logging.getLogger(__name__)


class BearerAuthentication(authentication.TokenAuthentication):
    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[Any, Token]:
        if (token := tokens.find_token(key)) is None:
            raise exceptions.AuthenticationFailed("This token is unknown, expired or revoked.")
        return token.user, token


def caller(request: Request) -> str:
    return f"token-{request.auth.digest[:24]}" if isinstance(request.auth, Token) else f"user-{request.user.pk}"


class Throttle(throttling.BaseThrottle):
    """One counter for each caller and minute. DRF's own throttles store the time of every request."""

    def allow_request(self, request: Request, view: Any) -> bool:
        key = f"inkover-requests-{caller(request)}-{int(time.time() // 60)}"
        try:
            made = 1 if cache.add(key, 1, 120) else cache.incr(key)
        except Exception as error:  # Each backend has its own. People must be able to stop a run while Redis is away.
            logger.warning("Requests are not throttled: the cache failed with %s.", type(error).__name__)
            return True
        return made <= getattr(settings, "INKOVER_REQUESTS_A_MINUTE", REQUESTS_A_MINUTE)

    def wait(self) -> float:
        return 60 - time.time() % 60


def read_body(stream: Any) -> bytes:
    """Django's own limit, 2.5 MB, is meant for forms and too low for bulk staging."""
    if len(body := stream.read(MAX_BODY_BYTES + 1)) > MAX_BODY_BYTES:
        raise TooLarge(f"A request may be at most {MAX_BODY_BYTES // 2**20} MB. Send it in parts.")
    return body


def body_of(request: Request) -> Any:
    """The parsed body. Django's test client sends a multipart form with no fields for a bare POST."""
    short = request.content_type.startswith("multipart/") and len(str(request.META.get("CONTENT_LENGTH"))) <= 2
    return {} if short and re.fullmatch(rb"\s*--\S+--\s*", request.body) else request.data


def _exact(text: str) -> float | Decimal:
    """A price with more digits than a float holds must not be rounded on its way in."""
    number = float(text)
    return number if repr(number) == text or Decimal(repr(number)) == Decimal(text) else Decimal(text)


class JsonParser(parsers.BaseParser):
    media_type = "application/json"

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Any:
        try:
            return json.loads(read_body(stream), parse_float=_exact, parse_constant=strict_constant)
        except (ValueError, ArithmeticError) as error:
            raise exceptions.ParseError(f"The body is not valid JSON: {error}.") from None
