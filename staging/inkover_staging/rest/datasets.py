from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from inkover_staging import tokens
from inkover_staging.datasets import BoundDataset, datasets_in
from inkover_staging.rest.base import ApiViewSet
from inkover_staging.rest.shapes import described

MAX_CHOICES = 200


class DatasetField(serializers.Serializer):
    name = serializers.CharField()
    type = serializers.CharField()
    writable = serializers.BooleanField()
    nullable = serializers.BooleanField()
    choices = serializers.ListField(child=serializers.CharField(), allow_null=True)


class DatasetSerializer(serializers.Serializer):
    name = serializers.CharField()
    organization = serializers.CharField()
    imported = serializers.BooleanField()
    allow_create = serializers.BooleanField()
    allow_delete = serializers.BooleanField()
    columns = DatasetField(many=True)


def outline(dataset: BoundDataset) -> dict[str, Any]:
    """What the caller may see and stage."""
    rights = dataset.registration
    columns = [
        {
            "name": name,
            "type": "text" if column.is_text else column.field.get_internal_type().removesuffix("Field").lower(),
            "writable": name in dataset.writable,
            "nullable": column.field.null,
            "choices": [str(choice) for choice, _ in column.field.flatchoices[:MAX_CHOICES]] or None,
        }
        for name, column in dataset.columns.items()
    ]
    about = {"name": dataset.name, "organization": dataset.organization.slug, "imported": bool(dataset.row.schema)}
    return about | {"allow_create": rights.allow_create, "allow_delete": rights.allow_delete, "columns": columns}


class ByDataset(ApiViewSet):
    lookup_field, lookup_value_regex = "name", "[^/]+"


class DatasetViewSet(ByDataset):
    for_agents: tuple[str, ...] = ("list", "retrieve")

    @described(DatasetSerializer(many=True))
    def list(self, request: Request) -> Response:
        """The organization's datasets, by name."""
        pages: Any = self.paginator
        organization, (after, size) = self.organization(), pages.place(request)
        known = tokens.datasets_of(self.agent_token) if self.agent_token else datasets_in(organization)
        names = [name for name in known if name > (after or "")]
        if len(names) > size:
            pages.continue_after(request, names[size - 1])
        return self.get_paginated_response([outline(known[name]) for name in names[:size]])

    @described(DatasetSerializer)
    def retrieve(self, request: Request, name: str) -> Response:
        return Response(outline(self.dataset(name)))
