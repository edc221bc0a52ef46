from typing import Any

from django import template
from django.template.loader import render_to_string

from inkover_approvals.admin.overview import home
from inkover_staging.admin.base import organizations

register = template.Library()


@register.simple_tag(takes_context=True)
def with_parameter(context: Any, name: str, value: Any) -> str:
    """Like `querystring`, for a parameter whose name is a variable."""
    parameters = context["request"].GET.copy()
    parameters[name] = value
    return f"?{parameters.urlencode()}"


@register.simple_tag(takes_context=True)
def overview_or_index(context: Any) -> str:
    """The overview as an admin site's index. Someone who is in no organization gets the stock one."""
    request = context["request"]
    if not organizations(request).exists():
        return render_to_string("admin/index.html", context.flatten(), request)
    return render_to_string("admin/inkover/home.html", context.flatten() | home(request), request)
