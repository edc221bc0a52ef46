"""The operator's settings: model connections, prices and MCP servers. No definition can name an address or a key."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from django.conf import settings

from inkover_agents import documents
from inkover_agents.schemas import closed, fault
from inkover_staging.errors import InvalidInput

FILE = "connections.yaml"
PROVIDERS = ("openai", "anthropic")

_TEXT = {"type": "string", "minLength": 1}
_NAMES = {"type": "array", "items": _TEXT}
_PAIRS = {"type": "object", "additionalProperties": {"type": "string"}}
_POSITIVE = {"type": "number", "exclusiveMinimum": 0}
_PRICE = {"type": "number", "minimum": 0}
_CONNECTION = {
    "model": _TEXT,
    "base_url": _TEXT,
    "api_key": _TEXT,
    "price": closed({"input": _PRICE, "output": _PRICE}, "input", "output"),
    "max_output_tokens": {"type": "integer", "minimum": 16},
    "timeout": _POSITIVE,
    "retries": {"type": "integer", "minimum": 0},
    "stream": {"type": "boolean"},
    "options": {"type": "object"},
    "organizations": _NAMES,
}
_SERVER = {
    "url": _TEXT,
    "headers": _PAIRS,
    "command": {**_NAMES, "minItems": 1},
    "env": _PAIRS,
    "read": _NAMES,
    "undo": _PAIRS,
    "sends_out": {"type": "object", "additionalProperties": {"type": "boolean"}},
    "timeout": _POSITIVE,
    "organizations": _NAMES,
}
SCHEMA = closed(
    {
        "models": {"type": "object", "additionalProperties": closed(_CONNECTION, "model")},
        "mcp_servers": {"type": "object", "additionalProperties": closed(_SERVER)},
        "lease_seconds": _POSITIVE,
        "heartbeat_seconds": _POSITIVE,
    }
)


@dataclass(frozen=True)
class Connection:
    name: str
    model: str
    base_url: str | None = field(default=None, repr=False)
    api_key: str | None = field(default=None, repr=False)
    price: dict[str, float] | None = None  # US dollars for a million tokens.
    max_output_tokens: int = 8192
    timeout: float = 300
    retries: int = 4
    stream: bool = True
    options: dict[str, Any] = field(default_factory=dict, repr=False)
    organizations: list[str] | None = None

    @property
    def provider(self) -> str:
        return self.model.partition(":")[0]

    @property
    def model_name(self) -> str:
        return self.model.partition(":")[2]


@dataclass(frozen=True)
class McpServer:
    name: str
    url: str | None = field(default=None, repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    command: list[str] = field(default_factory=list, repr=False)
    env: dict[str, str] = field(default_factory=dict, repr=False)
    read: list[str] = field(default_factory=list)
    undo: dict[str, str] = field(default_factory=dict)
    sends_out: dict[str, bool] = field(default_factory=dict)
    timeout: float = 60
    organizations: list[str] = field(default_factory=lambda: ["default"])


@dataclass(frozen=True)
class AgentSettings:
    models: dict[str, Connection]
    mcp_servers: dict[str, McpServer]
    lease_seconds: float = 15
    heartbeat_seconds: float = 5

    def connection(self, name: str, organization: str) -> Connection:
        mine = {n: c for n, c in self.models.items() if c.organizations is None or organization in c.organizations}
        if name not in mine:
            how = (
                "Set INKOVER_MODEL to provider:name."
                if name == "default"
                else f"There are: {', '.join(mine) or 'none'}."
            )
            raise InvalidInput(f"There is no model connection {name!r}. {how}")
        if mine[name].provider not in PROVIDERS or not mine[name].model_name:
            raise InvalidInput(
                f"The model of the connection {name!r}{' (INKOVER_MODEL)' * (name == 'default')} is "
                f"{mine[name].model!r}. Write it as openai:NAME or anthropic:NAME."
            )
        return mine[name]


def current() -> AgentSettings:
    """The setting INKOVER_AGENTS, or else the file in INKOVER_HOME. It is read anew, so an edit needs no restart."""
    given, source = getattr(settings, "INKOVER_AGENTS", None), "INKOVER_AGENTS"
    if given is None and (home := getattr(settings, "INKOVER_HOME", None)) and Path(home, FILE).exists():
        given, source = documents.load_file(Path(home, FILE)), FILE
    given = given or {}
    if message := given and fault(given, SCHEMA):
        # A value of the wrong type is quoted in the message, and may be a key.
        raise InvalidInput(f"{source}: " + re.sub(r"^([\w.-]+: )?.* is not of type", r"\1This is not of type", message))
    models = {name: Connection(name, **options) for name, options in given.get("models", {}).items()}
    if model := getattr(settings, "INKOVER_MODEL", None) or os.environ.get("INKOVER_MODEL"):
        models.setdefault("default", Connection("default", model.strip()))
    servers = {name: McpServer(name, **options) for name, options in given.get("mcp_servers", {}).items()}
    for server in servers.values():
        if bool(server.url) == bool(server.command):
            raise InvalidInput(f"{source}: mcp_servers.{server.name} needs either a url or a command.")
    return AgentSettings(**given | {"models": models, "mcp_servers": servers})


def timing() -> AgentSettings:
    """Leases and streams work even while the settings are broken, so that a run can fail and say why."""
    try:
        return current()
    except InvalidInput:
        return AgentSettings({}, {})


_VARIABLE = re.compile(r"\$\{(\w+)\}")


def expand(text: str) -> str:
    """Fill in each ${VARIABLE}. This waits until a connection is used, so that only workers need the keys."""
    try:
        return _VARIABLE.sub(lambda match: os.environ[match[1]], text)
    except KeyError as error:
        raise InvalidInput(f"The environment variable {error.args[0]} is not set.") from None


def redact(text: str, secrets: Iterable[str | None]) -> str:
    """An error from outside may quote the key or the address that it was given."""
    for secret in filter(None, secrets):
        parts = [*(os.environ.get(name, "") for name in _VARIABLE.findall(secret)), secret, secret.rpartition(" ")[2]]
        for part in parts:
            text = text.replace(part, "[hidden]") if len(part) >= 6 else text
    return text
