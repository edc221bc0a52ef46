"""What a server really sent, kept for the length of one call.

A provider's client reads an answer only in the form that it asked for, streamed or whole, and some servers send the
other. The client then reads the kept answer again in that form, which costs no second request.
"""

import json
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from inkover_agents.runtime.replies import Heard

_OBJECT_ARGUMENTS = re.compile(rb'"arguments"\s*:\s*\{')

_current: ContextVar["Recording"] = ContextVar("recording")


@dataclass
class Recording:
    heard: Heard
    response_class: Any = None  # Set once the server has accepted the request.

    @property
    def text(self) -> str:
        return b"".join(self.heard.pieces).decode(errors="replace").strip()

    @property
    def is_stream(self) -> bool:
        return self.text.startswith(("data:", "event:", "id:", ":"))

    @property
    def is_done(self) -> bool:
        return self.text.endswith("[DONE]")

    def documents(self) -> Iterator[dict[str, Any]]:
        """The JSON object of each event, or the one that is the whole answer."""
        text = self.text
        for part in (line.removeprefix("data:") for line in text.split("\n")) if self.is_stream else [text]:
            with suppress(ValueError):
                if isinstance(document := json.loads(part), dict):
                    yield document

    def quote_arguments(self) -> bool:
        """Turn a tool call's arguments into the JSON text that OpenAI's format calls for. Says if any were objects."""
        documents = list(self.documents())
        functions = [function for function in _functions(documents) if isinstance(function.get("arguments"), dict)]
        for function in functions:
            function["arguments"] = json.dumps(function["arguments"])
        if functions:
            form, end = "data: {}\n\n" if self.is_stream else "{}", b"data: [DONE]\n\n" * self.is_done
            self.heard.pieces = [*(form.format(json.dumps(document)).encode() for document in documents), end]
        return bool(functions)


def _functions(part: Any) -> Iterator[dict[str, Any]]:
    if isinstance(part, dict) and isinstance(part.get("function"), dict):
        yield part["function"]
    elif isinstance(part, dict | list):
        for child in part.values() if isinstance(part, dict) else part:
            yield from _functions(child)


@contextmanager
def recording(heard: Heard) -> Iterator[Recording]:
    """Inside, one request is sent. Any later one gets the same answer."""
    token = _current.set(Recording(heard))
    try:
        yield _current.get()
    finally:
        _current.reset(token)


def http_client(base: Any) -> Any:
    """An instance of a provider's own HTTP client class that takes part in recordings."""

    class Recorder(base):
        async def send(self, request: Any, *, stream: bool = False, **options: Any) -> Any:
            kept = _current.get()
            if kept.response_class:
                headers = {"Content-Type": "text/event-stream" if kept.is_stream else "application/json"}
                return kept.response_class(200, headers=headers, content=b"".join(kept.heard.pieces), request=request)
            response = await super().send(request, stream=stream, **options)
            if response.is_success:
                _record(response, kept, stream)
            return response

    return Recorder()


def _record(response: Any, kept: Recording, stream: bool) -> None:
    read = response.aiter_bytes

    async def read_and_keep(*args: Any) -> AsyncIterator[bytes]:
        pieces = read(*args)
        async for piece in pieces:
            if _OBJECT_ARGUMENTS.search(b"".join([*kept.heard.pieces[-1:], piece])):  # The client will give up here.
                piece += b"".join([rest async for rest in pieces])
            kept.heard.pieces.append(piece)
            yield piece

    kept.response_class = type(response)
    if stream:
        response.aiter_bytes = read_and_keep
    else:
        kept.heard.pieces.append(response.content)
