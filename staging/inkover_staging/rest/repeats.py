"""Idempotency-Key: a request that is sent again gets the first one's reply, and does nothing twice."""

import hashlib
import json
from functools import wraps
from typing import Any, cast

import zstandard
from django.db import transaction
from rest_framework.request import Request
from rest_framework.response import Response

from inkover_staging.errors import LimitReached
from inkover_staging.models import KeptReply
from inkover_staging.rest.base import JsonRenderer
from inkover_staging.rest.gates import body_of, caller
from inkover_staging.rest.shapes import View

HEADER = "Idempotency-Key"


class KeyReused(LimitReached):
    code = "idempotency_key_reused"


class Outcomes(Response):
    """The reply to staging. Its reasons may quote a table's values, so an erasure has to find it."""

    def __init__(self, data: dict[str, Any], table_id: int) -> None:
        super().__init__(data)
        self.table_id = table_id


def idempotent(view: View) -> View:
    """A refused request keeps nothing, so its key can be used again."""

    @wraps(view)
    def once(self: Any, request: Request, **kwargs: Any) -> Response:
        if not (given := request.headers.get(HEADER)):
            return view(self, request, **kwargs)
        if request.auth:
            self.organization()  # Whoever has left the organization gets no earlier reply either.
        key, asked = _digest(f"{caller(request)} {given}"), _digest(request.get_full_path(), body_of(request))
        with transaction.atomic():
            # A second request with this key waits at the insert until the first has committed.
            kept, first = KeptReply.objects.get_or_create(key=key, defaults={"request": asked, "body": b""})
            if not first:
                return _replay(kept, asked)
            response = view(self, request, **kwargs)
            kept.status, kept.body = response.status_code, zstandard.compress(JsonRenderer().render(response.data), 1)
            kept.table_id = response.table_id if isinstance(response, Outcomes) else None
            kept.save(update_fields=["status", "body", "table"])
        return response

    vars(once)["idempotent"] = True
    return cast(View, once)


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


def _replay(kept: KeptReply, asked: str) -> Response:
    if kept.request != asked:
        raise KeyReused(f"This {HEADER} was used for a different request. Give each request a key of its own.")
    return Response(json.loads(zstandard.decompress(kept.body)), kept.status, headers={"Idempotent-Replayed": "true"})
