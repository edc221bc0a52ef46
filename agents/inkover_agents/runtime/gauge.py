"""The most input tokens that a provider can count for a request. Limits hold only if this is never too low."""

from itertools import takewhile
from typing import Any

from inkover_agents.conf import Connection
from inkover_agents.models import Preamble
from inkover_agents.runtime.replies import Request
from inkover_agents.text import as_text

# Room for a chat template's own words, and for the prompt with which a provider introduces tools.
USUAL_PREAMBLE = 600
# One count does not say how much of it was the request. Up to this much of that is put down to the server as well.
MARGIN = 4000


def _bytes(message: Any) -> int:
    """No tokenizer makes more than one token of a byte, and JSON's own marks outweigh those of a chat template."""
    return len(as_text(message).encode())


def _unmeasured(request: Request) -> int:
    """Schemas are keywords and descriptions, at three to five bytes a token. Long ones are given more room."""
    schemas = as_text([request.tools, request.schema])
    plain = len(schemas.encode("ascii", "ignore"))
    other = len(schemas.encode()) - plain
    return sum(map(_bytes, request.messages)) + other + max(plain // 3, plain // 2 - USUAL_PREAMBLE)


def preamble_of(connection: Connection) -> int:
    """The most tokens that its server adds to a request."""
    known = Preamble.objects.filter(name=connection.name, model=connection.model)
    return known.values_list("tokens", flat=True).first() or USUAL_PREAMBLE


def measure_preamble(connection: Connection, request: Request, counted: int, at_least: int = USUAL_PREAMBLE) -> int:
    """From the server's count of one request. It is kept for every later run."""
    tokens = max(counted - max(_unmeasured(request) - MARGIN, 0), at_least)
    Preamble.objects.update_or_create(name=connection.name, model=connection.model, defaults={"tokens": tokens})
    return tokens


class Gauge:
    """What the provider has counted once is known. All else is taken at its worst."""

    last: tuple[Request, int] | None = None

    def learn(self, request: Request, counted: int) -> None:
        self.last = (request, counted)

    def most(self, request: Request, preamble: int) -> int:
        afresh = preamble + _unmeasured(request)
        if self.last is None:
            return afresh
        earlier, counted = self.last
        if (earlier.tools, earlier.schema) != (request.tools, request.schema):
            return afresh
        pairs = zip(earlier.messages, request.messages, strict=False)
        shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        return min(afresh, counted + sum(map(_bytes, request.messages[shared:])))
