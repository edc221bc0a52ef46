"""A scripted model on loopback HTTP, in OpenAI's and Anthropic's wire formats, so that the real clients run.

model.script(call("search_records"), "Done.")    # The last reply repeats.
model.script(lambda request: say(request.last))  # A reply may be a function of the request.
assert len(model.requests) == 2
"""

import json
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

KEY = "sk-only-for-tests-0123456789"


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)  # Of (name, arguments). Arguments that are text are sent as they are.
    cut_off: bool = False
    usage: tuple | bool = True  # (input, output), or True for a quarter of the characters, or False for none.
    delay: float = 0  # Before the first byte.
    drip: float = 0  # Between the pieces of a stream.
    pause: threading.Event | None = None  # A stream waits for it before its last three events.
    piece: int = 200  # Characters in each.
    broken: bool = False  # The stream ends early.
    stream: bool | None = None  # Whatever the request asked for.
    raw: str | list | None = None  # The whole body, or the events of a stream.
    status: int = 200
    headers: dict = field(default_factory=dict)

    def __add__(self, other):
        return Reply(self.text + other.text, self.calls + other.calls)

    def but(self, **changes):
        return Reply(**vars(self) | changes)


def say(text, **options):
    return Reply(text if isinstance(text, str) else json.dumps(text), **options)


def call(name, /, **arguments):
    return Reply(calls=[(name, arguments)])


def error(status, message="Scripted error.", **headers):
    return Reply(message, status=status, headers={name.replace("_", "-"): str(v) for name, v in headers.items()})


def _text(content):
    if isinstance(content, list):
        return "".join(part.get("text") or _text(part.get("content")) for part in content)
    return content or ""


@dataclass
class Request:
    number: int
    body: dict
    raw: str
    headers: dict
    at: float
    hung_up: threading.Event = field(default_factory=threading.Event)

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def system(self):
        return _text(self.body.get("system") or [m for m in self.messages if m["role"] == "system"])

    @property
    def last(self):
        return _text(self.messages[-1]["content"])

    @property
    def tools(self):
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", ())]

    @property
    def max_tokens(self):
        return self.body.get("max_completion_tokens") or self.body.get("max_tokens")


class ModelServer(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.lock, self.closing = [], threading.Lock(), threading.Event()
        self.script("Done.")

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *args):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def script(self, *replies):
        self.replies, self.first = replies, len(self.requests)

    def environment(self, provider="openai"):
        """The variables that point a process at this server, whichever provider it uses."""
        return {
            "INKOVER_MODEL": f"{provider}:scripted",
            **dict.fromkeys(["OPENAI_BASE_URL", "OPENAI_API_BASE"], f"{self.url}/v1"),
            **dict.fromkeys(["ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL"], self.url),
            **dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY"], KEY),
        }

    def answer(self, raw, headers):
        with self.lock:
            request = Request(len(self.requests), json.loads(raw), raw, headers, time.monotonic())
            self.requests.append(request)
            reply = self.replies[min(request.number - self.first, len(self.replies) - 1)]
        reply = reply(request) if callable(reply) else reply
        return request, reply if isinstance(reply, Reply) else say(reply)

    def handle_error(self, request, client_address):
        if not self.closing.is_set():
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def handle(self):
        with suppress(ConnectionError, socket.timeout):
            super().handle()

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"])).decode()
        request, reply = self.server.answer(raw, {name.lower(): value for name, value in self.headers.items()})
        self.server.closing.wait(reply.delay)
        wire = (_Anthropic if "/messages" in self.path else _OpenAI)(request, reply)
        try:
            if isinstance(reply.raw, list):
                self.stream(reply, reply.raw)
            elif reply.raw is not None:
                self.send(reply, reply.raw)
            elif reply.status != 200:
                self.send(reply, {"type": "error", "error": {"type": "scripted", "message": reply.text}})
            elif request.body.get("stream") if reply.stream is None else reply.stream:
                self.stream(reply, list(wire.events()))
            else:
                self.send(reply, wire.whole())
        except ConnectionError:
            request.hung_up.set()
            self.close_connection = True

    def begin(self, reply, headers):
        self.send_response(reply.status)
        for name, value in (headers | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()

    def send(self, reply, body):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.begin(reply, {"Content-Type": "application/json", "Content-Length": len(data)})
        self.wfile.write(data)

    def stream(self, reply, events):
        self.begin(reply, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        events = events[:-3] if reply.broken else events
        pieces = ["".join(events[:-3]), "".join(events[-3:])] if reply.pause else ["".join(events)]
        for number, event in enumerate(events if reply.drip else pieces):
            if reply.pause and number:
                reply.pause.wait(300)
            self.wfile.write(b"%x\r\n%s\r\n" % (len(event.encode()), event.encode()))
            self.server.closing.wait(reply.drip)
        self.wfile.write(b"0\r\n\r\n")


class _Wire:
    def __init__(self, request, reply):
        self.request, self.reply = request, reply
        self.calls = [
            (f"call_{request.number}_{index}", name, given if isinstance(given, str) else json.dumps(given))
            for index, (name, given) in enumerate(reply.calls)
        ]
        said = len(reply.text) + sum(len(name + arguments) for _, name, arguments in self.calls)
        self.usage = (len(request.raw) // 4, said // 4 + 1) if reply.usage is True else reply.usage
        request.usage = self.usage

    def pieces(self, text):
        return [text[start : start + self.reply.piece] for start in range(0, len(text), self.reply.piece)]


class _OpenAI(_Wire):
    def envelope(self, kind, choices, usage=False):
        body = {"id": f"chat-{self.request.number}", "object": kind, "created": 1, "model": "scripted"}
        if usage and self.usage:
            names = ("prompt_tokens", "completion_tokens", "total_tokens")
            body["usage"] = dict(zip(names, (*self.usage, sum(self.usage)), strict=True))
        return body | {"choices": choices}

    @property
    def reason(self):
        return "length" if self.reply.cut_off else "tool_calls" if self.calls else "stop"

    def whole(self):
        calls = [{"id": i, "type": "function", "function": {"name": n, "arguments": a}} for i, n, a in self.calls]
        message = {"role": "assistant", "content": self.reply.text or None} | ({"tool_calls": calls} if calls else {})
        return self.envelope("chat.completion", [{"index": 0, "message": message, "finish_reason": self.reason}], True)

    def chunk(self, delta, reason=None):
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return f"data: {json.dumps(self.envelope('chat.completion.chunk', [choice]))}\n\n"

    def events(self):
        yield self.chunk({"role": "assistant", "content": ""})
        yield from (self.chunk({"content": piece}) for piece in self.pieces(self.reply.text))
        for index, (call_id, name, arguments) in enumerate(self.calls):
            opening = {"index": index, "id": call_id, "type": "function", "function": {"name": name, "arguments": ""}}
            yield self.chunk({"tool_calls": [opening]})
            for piece in self.pieces(arguments):
                yield self.chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        yield self.chunk({}, self.reason)
        wanted = self.request.body.get("stream_options", {}).get("include_usage")
        yield f"data: {json.dumps(self.envelope('chat.completion.chunk', [], wanted))}\n\n"
        yield "data: [DONE]\n\n"


class _Anthropic(_Wire):
    @property
    def reason(self):
        return "max_tokens" if self.reply.cut_off else "tool_use" if self.calls else "end_turn"

    def message(self, content, reason):
        usage = dict(zip(("input_tokens", "output_tokens"), self.usage or (0, 0), strict=True))
        head = {"id": f"msg_{self.request.number}", "type": "message", "role": "assistant", "model": "scripted"}
        return head | {"content": content, "stop_reason": reason, "stop_sequence": None, "usage": usage}

    def whole(self):
        text = [{"type": "text", "text": self.reply.text}] if self.reply.text else []
        calls = [{"type": "tool_use", "id": i, "name": n, "input": json.loads(a)} for i, n, a in self.calls]
        return self.message(text + calls, self.reason)

    def event(self, kind, **body):
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **body})}\n\n"

    def events(self):
        message = self.message([], None)
        yield self.event("message_start", message=message)
        blocks = [({"type": "text", "text": ""}, "text_delta", "text", self.reply.text)] if self.reply.text else []
        blocks += [
            ({"type": "tool_use", "id": i, "name": n, "input": {}}, "input_json_delta", "partial_json", a)
            for i, n, a in self.calls
        ]
        for index, (block, kind, part, text) in enumerate(blocks):
            yield self.event("content_block_start", index=index, content_block=block)
            for piece in self.pieces(text):
                yield self.event("content_block_delta", index=index, delta={"type": kind, part: piece})
            yield self.event("content_block_stop", index=index)
        delta = {"stop_reason": self.reason, "stop_sequence": None}
        yield self.event("message_delta", delta=delta, usage=message["usage"])
        yield self.event("message_stop")


@pytest.fixture
def model(request, monkeypatch, settings):
    """The connection `default`, for this process and those that it starts. Parametrize it with a provider's name."""
    with ModelServer() as server:
        environment = server.environment(getattr(request, "param", "openai"))
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        settings.INKOVER_MODEL = environment["INKOVER_MODEL"]
        yield server


both_providers = pytest.mark.parametrize("model", ["openai", "anthropic"], indirect=True)
