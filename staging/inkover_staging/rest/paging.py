"""Pages that follow a cursor, so that each costs the same and rows added meanwhile shift nothing."""

from typing import Any

from django.db.models import QuerySet
from rest_framework import pagination, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from inkover_staging.errors import InvalidInput
from inkover_staging.rest.shapes import checked

SIZE, MAX_SIZE = 100, 1000


class Place(serializers.Serializer):
    cursor = serializers.CharField(required=False, trim_whitespace=False, help_text="From `next` of the page before.")
    limit = serializers.IntegerField(min_value=1, default=SIZE, help_text=f"A page holds at most {MAX_SIZE:,}.")


class Pages(pagination.BasePagination):
    ordering = "-id"  # A unique number.
    next: str | None = None

    def place(self, request: Request) -> tuple[str | None, int]:
        given = checked(Place, request.query_params)
        return given.get("cursor"), min(given["limit"], MAX_SIZE)

    def continue_after(self, request: Request, cursor: Any) -> None:
        self.next = replace_query_param(request.build_absolute_uri(), "cursor", cursor)

    def paginate_queryset(self, queryset: QuerySet[Any], request: Request, view: Any = None) -> list[Any]:
        (cursor, size), name = self.place(request), self.ordering.lstrip("-")
        if cursor is not None:
            if not (cursor.isdecimal() and len(cursor) < 19):
                raise InvalidInput("That is no cursor. Follow `next` of the page before.")
            queryset = queryset.filter(**{f"{name}__{'gt' if name == self.ordering else 'lt'}": int(cursor)})
        rows = list(queryset.order_by(self.ordering)[: size + 1])
        if len(rows) > size:
            self.continue_after(request, getattr(rows[size - 1], name))
        return rows[:size]

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self.next})

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        properties = {"results": schema, "next": {"type": "string", "nullable": True}}
        return {"type": "object", "required": list(properties), "properties": properties}
