"""What every tool is, wherever it comes from."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from inkover_agents.schemas import Schema

if TYPE_CHECKING:
    from inkover_agents.runtime.context import RunContext

_ADDRESS = re.compile(r"(^|_)(url|uri|href|link|host|hostname|domain|endpoint|webhook)s?($|_)")


class Call(NamedTuple):
    context: "RunContext"
    arguments: dict[str, Any]
    step: int


@dataclass(frozen=True)
class Result:
    """What a tool returns when it has more to say than its content."""

    content: Any
    failed: bool = False
    state: dict[str, Any] | None = None  # Changes to the working note or the to-do list.
    answer: str | None = None  # Ends the turn: this is what the agent says, after the words that came with its call.


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Schema
    run: Callable[[Call], Any]
    source: str  # dataset, ability, host or mcp.
    writes: bool = False
    atomic: bool = False  # What it stores commits together with its step, so it happens exactly once.
    private: bool = False
    untrusted: bool = False
    sends_out: bool | None = False  # None: judge by its parameters.
    undo: str | None = None
    accepts: Schema | None = field(default=None, repr=False)  # If it takes more than it advertises.

    @property
    def wire_name(self) -> str:
        """Providers allow only these characters."""
        return re.sub(r"[^a-zA-Z0-9_-]", "_", self.name.replace(".", "__"))[:64]

    @property
    def can_send_out(self) -> bool:
        return _takes_address(self.parameters) if self.sends_out is None else self.sends_out

    def spec(self) -> dict[str, Any]:
        return {"name": self.wire_name, "description": self.description, "parameters": self.parameters}


def _takes_address(part: Any) -> bool:
    if isinstance(part, list):
        return any(map(_takes_address, part))
    if not isinstance(part, dict):
        return False
    names = [re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower() for name in part.get("properties") or ()]
    named = any(map(_ADDRESS.search, names))
    return named or part.get("format") in ("uri", "url", "iri", "hostname") or _takes_address(list(part.values()))
