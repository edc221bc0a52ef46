from typing import Any

from django import template
from django.templatetags.static import static
from django.utils.html import format_html

from inkover_agents.drafts import card
from inkover_agents.models import Draft

register = template.Library()


@register.inclusion_tag(card.TEMPLATE)
def draft_card(draft: Draft, **more: Any) -> dict[str, Any]:
    return card.card_of(draft, **more)


@register.simple_tag
def draft_assets() -> str:
    files = static("inkover_agents/drafts.css"), static("inkover_agents/drafts.js")
    return format_html('<link rel="stylesheet" href="{}"><script src="{}" defer></script>', *files)
