from typing import Any

from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from inkover_staging import administration, tokens
from inkover_staging.datasets import BoundDataset, datasets_in
from inkover_staging.rest.base import ApiViewSet
from inkover_staging.rest.shapes import Body, described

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
    business_key = serializers.ListField(child=serializers.CharField())
    columns = DatasetField(many=True)


class BusinessKey(Body):
    columns = serializers.ListField(child=serializers.CharField(trim_whitespace=False), help_text="Empty for none.")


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
    about["business_key"] = [column.name for column in dataset.business_key if column.name in dataset.columns]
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

    @action(["POST"], detail=True, url_path="business-key")
    @described(DatasetSerializer, body=BusinessKey)
    def business_key(self, request: Request, name: str) -> Response:
        """Say which fields make two records the same, so that none is created twice."""
        dataset = self.dataset(name)
        changed = administration.set_business_key(dataset, self.body(BusinessKey)["columns"], actor=request.user)
        return Response(outline(changed))
