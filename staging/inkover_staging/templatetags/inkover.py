from datetime import datetime

from django import template
from django.utils import timezone
from django.utils.html import format_html
from django.utils.timesince import timesince

from inkover_staging.documents.evidence import VERDICTS

register = template.Library()


@register.filter
def ago(moment: datetime) -> str:
    return "just now" if (timezone.now() - moment).total_seconds() < 60 else f"{timesince(moment, depth=1)} ago"


@register.filter
def verdict_tag(verdict: str) -> str:
    return format_html('<span class="ink-tag {1}">{0}</span>', *VERDICTS[verdict])
