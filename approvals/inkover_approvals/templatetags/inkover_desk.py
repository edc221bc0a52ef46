from typing import Any

from django import template

register = template.Library()


@register.simple_tag(takes_context=True)
def with_parameter(context: Any, name: str, value: Any) -> str:
    """Like `querystring`, for a parameter whose name is a variable."""
    parameters = context["request"].GET.copy()
    parameters[name] = value
    return f"?{parameters.urlencode()}"
