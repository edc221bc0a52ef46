"""What goes to a model and what comes back, as plain data that the step log can hold."""

import json
from dataclasses import dataclass, field
from typing import Any

from inkover_agents.schemas import Schema
from inkover_agents.text import as_text

# {"role", "content"}, with "tool_calls" from the assistant and "tool_call_id" from a tool.
Message = dict[str, Any]


@dataclass(frozen=True)
class Request:
    messages: list[Message]
    tools: list[dict[str, Any]] = field(default_factory=list)
    schema: Schema | None = None
    stream: bool = False


@dataclass
class Heard:
    """What has come of a call so far. The caller has it while the call goes on, and even if that breaks off."""

    pieces: list[bytes] = field(default_factory=list)  # As the server sent them.
    text: str = ""


@dataclass
class Reply:
    text: str = ""
    # {"id", "name", "arguments"}. Arguments that are no JSON object stay the text that they were.
    calls: list[dict[str, Any]] = field(default_factory=list)
    cut_off: bool = False
    refused: bool = False
    input_tokens: int = 0
    output_tokens: int = 0
    # The whole content, if it has parts that the provider wants back, such as thinking.
    blocks: list[Any] | None = None
    step: int = 0

    def logged(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value and name != "step"}

    def message(self) -> Message:
        calls = [{"id": c["id"], "name": c["name"], "args": _sendable(c["arguments"])} for c in self.calls]
        content = self.blocks or (self.text if self.text.strip() or calls else "(nothing)")
        return {"role": "assistant", "content": content} | ({"tool_calls": calls} if calls else {})


def _sendable(arguments: Any) -> dict[str, Any]:
    return json.loads(as_text(arguments)) if isinstance(arguments, dict) else {}


class ProviderError(Exception):
    """Its message holds no key."""

    status: int | None = None  # Of the provider's response, if that was an error.

    def __init__(self, message: str, *, transient: bool, retry_after: float | None = None, billed: bool = False):
        super().__init__(message)
        self.transient, self.retry_after, self.billed = transient, retry_after, billed
