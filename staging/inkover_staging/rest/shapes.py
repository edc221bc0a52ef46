"""Declaring what a call takes and gives. The same serializers check requests and make the OpenAPI schema."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from rest_framework import ISO_8601, serializers

View = TypeVar("View", bound=Callable[..., Any])


class Described(NamedTuple):
    answers: Mapping[Any, Any]
    body: Any
    query: Any


def described(answers: Any, *, body: Any = None, query: Any = None, method: str = "") -> Callable[[View], View]:
    """Put a view into the schema. drf-spectacular's own decorator would build on a host's schema class.

    `answers` is the serializer of a 200, or one for each status or (status, media type); `many=True` makes it a page.
    `body` and `query` are serializers. With `method`, this describes only that method of the view.
    """

    def mark(view: View) -> View:
        by_status = answers if isinstance(answers, dict) else {200: answers}
        vars(view).setdefault("described", {})[method] = Described(by_status, body, query)
        return view

    return mark


class Id(serializers.IntegerField):
    def __init__(self, **options: Any) -> None:
        super().__init__(**{"min_value": 0, "max_value": 2**53, **options})


class Body(serializers.Serializer):
    """A misspelt field is refused, since leaving it out may mean something else, such as the whole changeset."""

    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, Mapping):
            raise serializers.ValidationError({"request": "Send a JSON object."})
        if unknown := data.keys() - self.fields.keys():
            known = ", ".join(self.fields) or "none"
            raise serializers.ValidationError({min(unknown)[:100]: f"Unknown field. There are: {known}."})
        return super().to_internal_value(data)


class Shown(serializers.ModelSerializer):
    """A row in a reply. Each field is always there, in a form that a host's REST_FRAMEWORK settings do not change."""

    def get_fields(self) -> dict[str, Any]:
        fields = super().get_fields()
        for field in fields.values():
            field.read_only, field.required, field.validators = True, False, []
            if isinstance(field, serializers.DateTimeField):
                field.format = ISO_8601
            elif isinstance(field, serializers.IntegerField):
                vars(field).update(coerce_to_string=False, min_value=None, max_value=None)
        return fields


def checked(shape: type[serializers.Serializer], data: Any, **options: Any) -> dict[str, Any]:
    serializer = shape(data=data, **options)
    if data is None:
        raise serializers.ValidationError({"request": "Send a JSON object."})
    serializer.is_valid(raise_exception=True)
    return dict(serializer.validated_data)
