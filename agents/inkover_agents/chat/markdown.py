"""A model's Markdown as HTML. Planted text may steer a model, so nothing in the result runs or loads by itself."""

import re
from functools import cache
from html import escape
from typing import Any

from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt

# Longer text is shown as it is, since some input takes a parser far more than linear time.
MAX_CHARACTERS = 50_000
_SAFE_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(_SAFE_LINK.match(url))


def _link(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> str:
    """Its words may say anything, so its tooltip is always the address."""
    address = escape(tokens[index].attrs["href"])
    return f'<a href="{address}" title="{address}" target="_blank" rel="noopener noreferrer nofollow">'


@cache
def _parser() -> MarkdownIt:
    parser = _Parser("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"]).disable("image")
    parser.add_render_rule("link_open", _link)
    return parser


def render(text: str) -> SafeString:
    return mark_safe(_parser().render(text) if len(text) <= MAX_CHARACTERS else f"<pre>{escape(text)}</pre>")
