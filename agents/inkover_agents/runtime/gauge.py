"""The most input tokens that a provider can count for a request. Limits hold only if this is never too low."""

from itertools import takewhile
from typing import Any

from inkover_agents.runtime.replies import Request
from inkover_agents.text import as_text


def _bytes(message: Any) -> int:
    """No tokenizer makes more than one token of a byte, and JSON's own marks outweigh those of a chat template."""
    return len(as_text(message).encode())


def _unmeasured(request: Request) -> int:
    """Schemas are keywords and descriptions, at three to five bytes a token."""
    schemas = as_text([request.tools, request.schema])
    return sum(map(_bytes, request.messages)) + len(schemas.encode()) - len(schemas.encode("ascii", "ignore")) // 2


class Gauge:
    """What the provider has counted once is known. All else is taken at its worst."""

    last: tuple[Request, int] | None = None

    def learn(self, request: Request, counted: int) -> None:
        self.last = (request, counted)

    def most(self, request: Request) -> int:
        if self.last is None:
            return _unmeasured(request)
        earlier, counted = self.last
        added_by_server = max(counted - _unmeasured(earlier), 0)
        afresh = _unmeasured(request) + added_by_server
        if (earlier.tools, earlier.schema) != (request.tools, request.schema):
            return afresh
        pairs = zip(earlier.messages, request.messages, strict=False)
        shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        return min(afresh, counted + sum(map(_bytes, request.messages[shared:])))
