"""Text on its way to a model or into the database."""

import json
from typing import Any


def storable(text: str) -> str:
    """Without NUL and lone surrogates, which databases and providers refuse."""
    return text.replace("\0", "").encode(errors="replace").decode()


def as_text(value: Any) -> str:
    return storable(
        value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
    )


def printable(text: str) -> str:
    """A model's text must not steer the terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else repr(c)[1:-1] for c in text)


def estimate_tokens(value: Any) -> int:
    """On the high side for prose, and about right for JSON."""
    return len(as_text(value).encode()) // 3 + 1
