"""One call to a model, through LangChain's client for its provider. Limits and retries are the caller's."""

import os
import re
import time
from contextlib import aclosing, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any
from uuid import uuid4

import httpx  # At once: the openai package takes it from sys.modules, even while another thread is importing it.
from langchain_core.messages.ai import add_ai_message_chunks

from inkover_agents import conf, schemas
from inkover_agents.conf import Connection
from inkover_agents.runtime import gauge, wire
from inkover_agents.runtime.replies import Heard, ProviderError, Reply, Request
from inkover_agents.text import storable
from inkover_staging.errors import InvalidInput
from inkover_staging.words import shorten

_ADDRESS_VARIABLES = {
    "openai": ("OPENAI_API_BASE", "OPENAI_BASE_URL"),
    "anthropic": ("ANTHROPIC_API_URL", "ANTHROPIC_BASE_URL"),
}
_CUT_OFF = ("length", "max_tokens", "model_context_window_exceeded", "incomplete")
# Prose averages about four.
_MAX_CHARACTERS_A_TOKEN = 6
# The guards set these for each call.
_OWN_OPTIONS = {
    "max_tokens": "max_output_tokens",
    "max_completion_tokens": "max_output_tokens",
    "max_retries": "retries",
}
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")

_CAP, _OLD_CAP = "max_completion_tokens", "max_tokens"


@dataclass
class _Known:
    """A connection's client, and what this process has learned of its server."""

    model: Any
    cap_names: list[tuple[str, ...]]  # To be tried in this order.


_known: dict[str, _Known] = {}


class Client:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.url, self.key = _credentials(connection)
        identity = repr((os.getpid(), connection, self.url, self.key, connection.options))
        if identity not in _known:
            model = self._build()
            compatible = connection.provider == "openai" and self.url and not model.use_responses_api
            _known[identity] = _Known(model, [(_CAP, _OLD_CAP), (_CAP,), (_OLD_CAP,)] if compatible else [(_CAP,)])
        self.known = _known[identity]
        self.model = self.known.model
        self.preamble = gauge.preamble_of(connection)

    def _build(self) -> Any:
        connection = self.connection
        if name := min(connection.options.keys() & _OWN_OPTIONS, default=None):
            raise InvalidInput(
                f"The connection {connection.name!r} takes no {name} under options. Give it {_OWN_OPTIONS[name]}."
            )
        options = {"model": connection.model_name, "api_key": self.key, "timeout": connection.timeout}
        options |= {"max_retries": 0, "stream_usage": True} | ({"base_url": self.url} if self.url else {})
        model_class, http_class = _classes(connection.provider)
        try:
            return model_class(**connection.options | options, http_async_client=wire.http_client(http_class))
        except (TypeError, ValueError) as error:
            raise InvalidInput(f"The options of the connection {connection.name!r}: {self._safe(error)}") from None

    async def call(self, request: Request, max_tokens: int, room: int, heard: Heard) -> Reply:
        """A server may ignore `max_tokens`. Its stream is then broken off once it is surely past `room` tokens."""
        with wire.recording(heard) as sent:
            try:
                return await self._capped(request, max_tokens, room * _MAX_CHARACTERS_A_TOKEN, sent)
            except ProviderError:
                raise
            except Exception as error:
                raise self._explain(error, sent) from None

    async def _capped(self, request: Request, cap: int, room: int, sent: wire.Recording) -> Reply:
        """Servers pass over a name for the cap that they do not know, or refuse it. A refusal costs nothing."""
        untried = list(self.known.cap_names)
        while True:
            names, options = untried.pop(0), self._options(request)
            if _OLD_CAP in names:  # In the body directly, or LangChain would rename it.
                options["extra_body"] = (options.get("extra_body") or self.model.extra_body or {}) | {_OLD_CAP: cap}
            try:
                reply = await self._read(request, options | ({"max_tokens": cap} if _CAP in names else {}), room, sent)
            except Exception as error:
                refused = getattr(error, "status_code", None) in (400, 422) and any(n in str(error) for n in names)
                if not (refused and untried):
                    raise
            else:
                self.known.cap_names = [names]
                return reply

    async def _read(self, request: Request, options: dict[str, Any], room: int, sent: wire.Recording) -> Reply:
        async def read(stream: bool) -> Reply:
            if stream:
                return await self._stream(request, options, room, sent)
            return _reply(await self.model.ainvoke(request.messages, **options))

        stream = request.stream and self.connection.stream
        try:
            return await read(stream)
        except (ValueError, TypeError, AttributeError):  # It arrived, and could not be read.
            if not (sent.quote_arguments() or (sent.text and sent.is_stream != stream)):
                raise
        return await read(sent.is_stream)

    async def _stream(self, request: Request, options: dict[str, Any], room: int, sent: wire.Recording) -> Reply:
        chunks, sent.heard.text = [], ""
        async with aclosing(self.model.astream(request.messages, **options)) as stream:
            async for chunk in stream:
                chunks.append(chunk)
                sent.heard.text += chunk.text
                room -= len(chunk.text) + sum(len(part["args"] or "") for part in chunk.tool_call_chunks)
                if room < 0:
                    break
        message = _joined(chunks)
        if room >= 0 and not _finish_reason(message) and not sent.is_done:
            raise ProviderError("The model's answer broke off before its end.", transient=True, billed=True)
        reply = _reply(message)
        reply.cut_off |= room < 0
        if not reply.input_tokens and self.connection.provider == "anthropic":
            # LangChain looks only at the last event, where a server need not repeat the input.
            usage = next(sent.documents(), {}).get("message", {}).get("usage") or {}
            reply.input_tokens = _count(sum(usage.get(name) or 0 for name in _INPUT_COUNTS))
        return reply

    def _options(self, request: Request) -> dict[str, Any]:
        strict = schemas.strict_form(request.schema)
        options: dict[str, Any] = {}
        if self.connection.provider == "anthropic":
            if request.tools:
                options["tools"] = [
                    {"name": tool["name"], "description": tool["description"], "input_schema": tool["parameters"]}
                    for tool in request.tools
                ]
            return options | (
                {"output_config": {"format": {"type": "json_schema", "schema": strict}}} if strict else {}
            )
        if request.tools:
            options["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
        if request.schema and request.schema.get("type") == "object":
            shape = {"name": "answer", "schema": strict or request.schema, "strict": bool(strict)}
            answer = {"response_format": {"type": "json_schema", "json_schema": shape}}
            # In the body directly: the client's own parsing raises on a cut-off answer, and its usage is lost.
            options |= (
                answer if self.model.use_responses_api else {"extra_body": (self.model.extra_body or {}) | answer}
            )
        return options

    def _safe(self, error: Any) -> str:
        return shorten(storable(conf.redact(str(error), [self.key, self.url])), 500)

    def _explain(self, error: Exception, sent: wire.Recording) -> ProviderError:
        who = f"The model connection {self.connection.name!r} ({self.connection.model})"
        status = getattr(error, "status_code", None)
        if status is None or status < 400:
            kinds = " ".join(kind.__name__ for kind in type(error).__mro__)
            if "Timeout" in kinds:
                return ProviderError(f"{who} did not answer in time.", transient=True, billed=True)
            if "APIConnectionError" in kinds:
                return ProviderError(f"{who} cannot be reached: the connection failed.", transient=True)
            if "APIError" in kinds or "TransportError" in kinds:
                return ProviderError(f"{who} sent an error: {self._safe(error)}", transient=True, billed=True)
            if not sent.response_class:
                return ProviderError(f"{who} could not be called: {self._safe(error)}", transient=False)
            said = self._safe(_gist(error if sent.is_stream else next(sent.documents(), sent.text)))
            message = f"{who} sent something that is no chat answer: {said}"
            return ProviderError(message, transient=True, billed=not sent.text.startswith("<"))
        if status == 401:  # Providers quote part of the key here.
            return ProviderError(f"{who} refused the API key (401).", transient=False)
        said = _gist(getattr(error, "body", None) or error)
        if status == 404:
            said += " Check the model's name and the base URL."
        transient = (status in (408, 409, 429) or status >= 500) and getattr(error, "code", "") != "insufficient_quota"
        wait = _retry_after(getattr(getattr(error, "response", None), "headers", {}))
        refusal = ProviderError(f"{who} answered {status}: {self._safe(said)}", transient=transient, retry_after=wait)
        refusal.status = status
        return refusal


def _gist(body: Any) -> str:
    """An error's message, or a web page's title, as a sentence."""
    for name in ("error", "message"):
        body = body.get(name, body) if isinstance(body, dict) else body
    text = " ".join(str(body).split())
    if text.startswith("<"):
        title = re.search(r"<title>([^<]+)", text, re.IGNORECASE)
        text = f"a web page, {title[1].strip()!r}" if title else "a web page"
    return f"{text or 'nothing'}{'.' * (not text.endswith(('.', '!', '?')))}"


def _classes(provider: str) -> tuple[Any, Any]:
    """Its model and its HTTP client. Each provider takes most of a second to import."""
    if provider == "anthropic":
        import anthropic
        from langchain_anthropic import ChatAnthropic

        return ChatAnthropic, anthropic.DefaultAsyncHttpxClient
    import openai
    from langchain_openai import ChatOpenAI

    return ChatOpenAI, openai.DefaultAsyncHttpxClient


def _credentials(connection: Connection) -> tuple[str | None, str]:
    variable = f"{connection.provider.upper()}_API_KEY"
    if connection.stored:
        url, key = connection.base_url or "", connection.api_key or ""
    elif connection.base_url:  # The provider's key in the environment is not meant for this address.
        url, key = conf.expand(connection.base_url), conf.expand(connection.api_key or "")
    else:
        url = next(filter(None, map(os.environ.get, _ADDRESS_VARIABLES[connection.provider])), "")
        key = conf.expand(connection.api_key) if connection.api_key else os.environ.get(variable, "")
    if url and not url.startswith(("http://", "https://")):
        raise InvalidInput(f"The base URL of the connection {connection.name!r} must start with http:// or https://.")
    if url and not _is_address(url):
        raise InvalidInput(f"The base URL of the connection {connection.name!r} has no valid host and port.")
    if not (key.isascii() and key.strip().isprintable()):
        raise InvalidInput(f"The API key of the connection {connection.name!r} has a character that no key has.")
    if not (key := key.strip()) and not url:
        raise InvalidInput(f"The connection {connection.name!r} has no API key. Set {variable}.")
    return url or None, key or "none"


def _is_address(url: str) -> bool:
    try:
        return bool(httpx.URL(url).host)
    except httpx.InvalidURL:
        return False


def _retry_after(headers: Any) -> float | None:
    given = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0, float(headers.get("retry-after-ms", "")) / 1000)
    with suppress(ValueError):
        return max(0, float(given))
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(given).timestamp() - time.time())
    return None


def _joined(chunks: list[Any]) -> Any:
    """LangChain adds up what a server repeats in each chunk: a tool's name, the usage so far, the finish reason."""
    named, usages = set(), [chunk.usage_metadata for chunk in chunks if chunk.usage_metadata]
    for part in (part for chunk in chunks for part in chunk.tool_call_chunks):
        if (mark := (part["index"], part["id"], part["name"])) in named and part["index"] is not None and part["id"]:
            part["name"] = None
        named.add(mark)
    message = add_ai_message_chunks(*chunks)
    message.usage_metadata = max(usages, key=lambda usage: usage["total_tokens"], default=None)
    message.response_metadata["finish_reason"] = next(filter(None, map(_finish_reason, reversed(chunks))), None)
    return message


def _finish_reason(message: Any) -> str | None:
    return next(filter(None, map(message.response_metadata.get, ("finish_reason", "stop_reason", "status"))), None)


def _reply(message: Any) -> Reply:
    # From a stream, LangChain completes arguments that were cut off. Only the raw text tells.
    given = getattr(message, "tool_call_chunks", None) or [*message.tool_calls, *message.invalid_tool_calls]
    calls, ids = [], set()
    for call in given:
        own = call.get("id") if call.get("id") not in ids else None
        ids.add(own)
        name = re.sub(r"[^a-zA-Z0-9_-]", "_", call["name"] or "unnamed")[:64]
        calls.append({"id": own or f"call_{uuid4().hex[:20]}", "name": name, "arguments": _arguments(call["args"])})
    usage, reason = message.usage_metadata or {}, _finish_reason(message)
    refusal = message.additional_kwargs.get("refusal")
    parts = message.content if isinstance(message.content, list) else []
    return Reply(
        text=storable(str(message.text) or refusal or ""),
        calls=calls,
        cut_off=reason in _CUT_OFF,
        refused=bool(refusal) or reason in ("refusal", "content_filter"),
        input_tokens=_count(usage.get("input_tokens", 0)),
        output_tokens=_count(usage.get("output_tokens", 0)),
        blocks=parts if any(isinstance(p, dict) and p["type"] not in ("text", "tool_use") for p in parts) else None,
    )


def _count(tokens: int) -> int:
    """No more than the highest limit, so that the counters cannot overflow."""
    return min(max(tokens, 0), 2_000_000_000)


def _arguments(given: Any) -> Any:
    if isinstance(given, dict) or not given:
        return given or {}
    with suppress(schemas.BadAnswer):
        return schemas.conform(schemas.parse(given), {"type": "object"})
    return storable(str(given))
