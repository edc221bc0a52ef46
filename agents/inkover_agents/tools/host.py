"""A host's Python functions as tools."""

import inspect
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_type_hints

from asgiref.sync import async_to_sync
from django.core.exceptions import ImproperlyConfigured
from django.db.models import QuerySet
from django.utils.functional import Promise

from inkover_agents.tools import actions, documents, feeds, records
from inkover_agents.tools.base import Call, Tool
from inkover_staging.errors import InvalidInput
from inkover_staging.models import Organization

# Parameters that Inkover fills in, and that no model sees.
SUPPLIED = frozenset(["context", "organization", "idempotency_key"])

# Inkover's own. A host's tool of the same name would never be called.
SHIPPED = records.TOOLS | documents.TOOLS | feeds.TOOLS

_tools: dict[str, "HostTool"] = {}


@dataclass(frozen=True)
class HostTool:
    function: Callable[..., Any]
    name: str
    writes: bool
    undo: Callable[..., Any] | None
    organizations: Collection[str] | None
    traits: dict[str, Any]

    def serves(self, organization: str) -> bool:
        return self.organizations is None or organization in self.organizations

    @cached_property
    def _signature(self) -> Any:
        """Its parameters as a pydantic model. Their names are aliases, since pydantic keeps some for itself."""
        from pydantic import ConfigDict, Field, create_model  # Not at start-up: it is slow to import.

        hints = get_type_hints(self.function, include_extras=True)
        fields: dict[str, Any] = {
            f"p{index}": (hints.get(p.name, Any), Field(... if p.default is p.empty else p.default, alias=p.name))
            for index, p in enumerate(inspect.signature(self.function).parameters.values())
            if p.name not in SUPPLIED and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
        }
        return create_model(self.name, __config__=ConfigDict(extra="forbid"), **fields)

    @cached_property
    def tool(self) -> Tool:
        try:
            parameters = self._signature.model_json_schema()
        except (TypeError, NameError, RuntimeError) as error:
            raise InvalidInput(f"tools: The parameters of {self.name!r} have no JSON form: {error}") from None
        description = inspect.getdoc(self.function) or ""
        if self.writes:
            undo = self.undo.__name__ if self.undo else None
            return actions.staging_tool(self.name, description, parameters, source="host", undo=undo)
        return Tool(self.name, description, parameters, self._read, "host", **self.traits)

    def _typed(self, arguments: dict[str, Any]) -> dict[str, Any]:
        from pydantic import ValidationError

        try:
            values = self._signature.model_validate(arguments)
        except ValidationError as error:
            faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}." for fault in error.errors()]
            raise InvalidInput(" ".join(faults)) from None
        return {field.alias: getattr(values, name) for name, field in self._signature.model_fields.items()}

    def _read(self, call: Call) -> Any:
        supplied = {"context": call.context, "organization": call.context.run.organization}
        arguments = self._typed(call.arguments) | supplied
        return call.context.wait_for_code(lambda: _as_data(_invoke(self.function, arguments)))

    def send(self, arguments: dict[str, Any], key: str, organization: Organization) -> Any:
        return _invoke(self.function, self._typed(arguments) | {"idempotency_key": key, "organization": organization})

    def take_back(self, arguments: dict[str, Any], result: Any, key: str, organization: Organization) -> Any:
        if self.undo is None:
            raise InvalidInput(f"The tool {self.name!r} no longer has an undo.")
        supplied = {"result": result, "idempotency_key": key, "organization": organization}
        return _invoke(self.undo, self._typed(arguments) | supplied)


def _invoke(function: Callable[..., Any], offered: dict[str, Any]) -> Any:
    """Call it with those of the offered arguments that it names."""
    parameters = inspect.signature(function).parameters
    takes_all = any(p.kind == p.VAR_KEYWORD for p in parameters.values())
    given = {name: value for name, value in offered.items() if takes_all or name in parameters}
    return (async_to_sync(function) if inspect.iscoroutinefunction(function) else function)(**given)


def _as_data(result: Any) -> Any:
    """A model instance is refused, since it would show hidden fields."""
    from pydantic_core import to_jsonable_python

    def convert(part: Any) -> Any:
        if isinstance(part, QuerySet | Promise):
            return str(part) if isinstance(part, Promise) else list(part)
        raise InvalidInput(f"The tool returned a {type(part).__name__}, which has no JSON form.")

    return to_jsonable_python(result, fallback=convert)


def register_tool(
    function: Callable[..., Any] | None = None,
    *,
    kind: Literal["read", "write"] = "write",
    name: str | None = None,
    undo: Callable[..., Any] | None = None,
    organizations: Collection[str] | None = (Organization.DEFAULT,),
    private: bool = True,
    untrusted: bool = True,
    sends_out: bool | None = None,
) -> Any:
    """Let agents name this function under `tools`. Use it as a decorator, in an app's agent_tools.py.

    Its docstring and type hints tell the model how to call it. `organizations` are slugs, or None for all.
    """

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        traits = {"private": private, "untrusted": untrusted, "sends_out": sends_out}
        slugs = [organizations] if isinstance(organizations, str) else organizations
        tool = HostTool(function, name or function.__name__, kind == "write", undo, slugs, traits)
        if problem := "has a kind other than read or write" if kind not in ("read", "write") else _problem(tool):
            raise ImproperlyConfigured(f"The tool {tool.name!r} {problem}.")
        _tools[tool.name] = tool
        return function

    return register(function) if function else register


def _problem(tool: HostTool) -> str | None:
    if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", tool.name):
        return "needs a name of up to 64 letters, digits, underscores and hyphens"
    known = _tools.get(tool.name, tool).function
    if tool.name in SHIPPED or inspect.getmodule(known) is not inspect.getmodule(tool.function):
        return "is already registered"
    if tool.undo and not tool.writes:
        return "only reads, so it takes no undo"
    parameters = inspect.signature(tool.function).parameters.keys()
    if (wrong := "context" if tool.writes else "idempotency_key") in parameters:
        return f"is a {'write' if tool.writes else 'read'} tool, which is given no {wrong}"
    offered = {*parameters, "result", "idempotency_key", "organization"}
    for p in inspect.signature(tool.undo).parameters.values() if tool.undo else ():
        if p.name not in offered and p.default is p.empty and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL):
            return f"has an undo that needs {p.name!r}. It can be given: {', '.join(sorted(offered))}"
    return None


def registered() -> dict[str, HostTool]:
    return _tools
