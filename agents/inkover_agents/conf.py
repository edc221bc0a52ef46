"""The operator's settings: model connections, prices, MCP servers and feeds' sources. No definition can name a key."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from django.conf import settings

from inkover_agents import models, yaml_io
from inkover_agents.schemas import closed, fault
from inkover_staging import encryption
from inkover_staging.errors import InvalidInput
from inkover_staging.webhooks.addresses import is_plain

FILE = "connections.yaml"
PROVIDERS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}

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
_FEED = {
    "url": _TEXT,
    "headers": _PAIRS,
    "query": _PAIRS,
    "username": _TEXT,
    "password": _TEXT,
    "folder": _TEXT,
    "timeout": _POSITIVE,
    "max_megabytes": _POSITIVE,
    "organizations": _NAMES,
}
CONNECTION = closed(_CONNECTION, "model")
SCHEMA = closed(
    {
        "models": {"type": "object", "additionalProperties": CONNECTION},
        "mcp_servers": {"type": "object", "additionalProperties": closed(_SERVER)},
        "feeds": {"type": "object", "additionalProperties": closed(_FEED)},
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
    stored: bool = False  # It was typed into the admin, so nothing of it comes from the environment.
    fault: str = ""  # Why it cannot be used.

    def serves(self, organization: str | None) -> bool:
        return organization is None or self.organizations is None or organization in self.organizations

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
class FeedSource:
    """An address or a folder, at or below which feeds may be read."""

    url: str | None = None
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    query: dict[str, str] = field(default_factory=dict, repr=False)
    username: str = field(default="", repr=False)
    password: str = field(default="", repr=False)
    folder: str | None = None
    timeout: float = 300
    max_megabytes: float = 200
    organizations: list[str] = field(default_factory=lambda: ["default"])


@dataclass(frozen=True)
class AgentSettings:
    declared: dict[str, Connection]
    mcp_servers: dict[str, McpServer]
    feeds: dict[str, FeedSource] = field(default_factory=dict)
    lease_seconds: float = 15
    heartbeat_seconds: float = 5

    @cached_property
    def models(self) -> dict[str, Connection]:
        """The stored connections too. Of two with one name, that of the settings counts."""
        return {row.name: from_row(row) for row in models.Connection.objects.order_by("name")} | self.declared

    def connection(self, name: str, organization: str | None) -> Connection:
        known = self.declared if name in self.declared and self.declared[name].serves(organization) else self.models
        mine = {n: c for n, c in known.items() if c.serves(organization)}
        if name not in mine:
            how = (
                "Set INKOVER_MODEL to provider:name, or have a superuser add it under Model connections."
                if name == "default"
                else f"There are: {', '.join(mine) or 'none'}."
            )
            raise InvalidInput(f"There is no model connection {name!r}. {how}")
        if mine[name].provider not in PROVIDERS or not mine[name].model_name:
            raise InvalidInput(
                f"The model of the connection {name!r}{' (INKOVER_MODEL)' * (name == 'default')} is "
                f"{mine[name].model!r}. Write it as openai:NAME or anthropic:NAME."
            )
        if mine[name].fault:
            raise InvalidInput(mine[name].fault)
        return mine[name]


def from_row(row: models.Connection) -> Connection:
    key, problem = None, ""
    try:
        key = encryption.decrypt(row.encrypted_key, f"The key of the connection {row.name!r}", "type the key again")
    except encryption.Undecryptable as error:
        problem = str(error)
    address = row.base_url or PROVIDERS[row.model.partition(":")[0]]
    return Connection(row.name, row.model, address, key, **row.options, stored=True, fault=problem)


def has_model(name: str | None = None, organization: str | None = None) -> bool:
    """Whether any connection is configured, or one of this name, that the organization with this slug may use."""
    return any(name in (None, one.name) and one.serves(organization) for one in current_or_empty().models.values())


def current() -> AgentSettings:
    """The setting INKOVER_AGENTS, or else the file in INKOVER_HOME. It is read anew, so an edit needs no restart."""
    given, source = getattr(settings, "INKOVER_AGENTS", None), "INKOVER_AGENTS"
    if given is None and (home := getattr(settings, "INKOVER_HOME", None)) and Path(home, FILE).exists():
        given, source = yaml_io.load_file(Path(home, FILE)), FILE
    given = given or {}
    if message := given and fault(given, SCHEMA):
        # A value of the wrong type is quoted in the message, and may be a key.
        raise InvalidInput(f"{source}: " + re.sub(r"^([\w.-]+: )?.* is not of type", r"\1This is not of type", message))
    declared = {name: Connection(name, **options) for name, options in given.get("models", {}).items()}
    if model := getattr(settings, "INKOVER_MODEL", None) or os.environ.get("INKOVER_MODEL"):
        declared.setdefault("default", Connection("default", model.strip()))
    servers = {name: McpServer(name, **options) for name, options in given.get("mcp_servers", {}).items()}
    for server in servers.values():
        if bool(server.url) == bool(server.command):
            raise InvalidInput(f"{source}: mcp_servers.{server.name} needs either a url or a command.")
    feeds = {name: FeedSource(**options) for name, options in given.get("feeds", {}).items()}
    for name, feed in feeds.items():
        if bool(feed.url) == bool(feed.folder) or not (is_plain(feed.url or "") or os.path.isabs(feed.folder or "")):
            raise InvalidInput(f"{source}: feeds.{name} needs either a plain http or https url, or an absolute folder.")
    seconds = {name: value for name, value in given.items() if name.endswith("_seconds")}
    return AgentSettings(declared, servers, feeds, **seconds)


def current_or_empty() -> AgentSettings:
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
