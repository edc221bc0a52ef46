"""The shape of a definition. Whether what it names exists is the blueprint's question."""

from dataclasses import dataclass, field
from typing import Any

from inkover_agents import yaml_io
from inkover_agents.extraction import schema as extraction
from inkover_agents.schemas import Schema, check_schema, closed, fault
from inkover_agents.workflows import schema as workflows
from inkover_staging.errors import InvalidInput

ABILITIES = ("todos", "workspace", "working_note", "notes")

_NAME = {
    "type": "string",
    "pattern": r"^\w([\w .-]{0,98}\w)?(?!\n)$",
    "description": "A name has up to 100 letters, digits, spaces, dots and hyphens.",
}
_NAMES = {"type": "array", "items": {"type": "string"}, "uniqueItems": True}
_COUNT = {"type": "integer", "minimum": 1, "maximum": 2_000_000_000}
_AMOUNT = {"type": "number", "exclusiveMinimum": 0, "maximum": 100_000_000}
_RIGHTS = closed({"read": _NAMES, "write": _NAMES, "create": {"type": "boolean"}, "delete": {"type": "boolean"}})
SCHEMA = closed(
    {
        "name": _NAME,
        "purpose": {"type": "string", "maxLength": 1000},
        "instructions": {"type": "string", "pattern": r"\S", "description": "Say what the agent is to do."},
        "model": {"type": "string"},
        "datasets": {"type": "object", "additionalProperties": _RIGHTS | {"type": ["object", "null"]}},
        "documents": _NAMES,
        "on_upload": {"type": "boolean"},
        "tools": _NAMES,
        "abilities": {"type": "array", "items": {"enum": list(ABILITIES)}},
        "specialists": _NAMES,
        "output": {"type": "object"},
        "confidence": {"type": "number", "minimum": 0, "exclusiveMaximum": 1},
        "window": {**_COUNT, "minimum": 500},
        "limits": closed(
            {
                "steps": _COUNT,
                "tokens": _COUNT,
                "seconds": _AMOUNT,
                "changes": {**_COUNT, "minimum": 0},
                "cost": _AMOUNT,
            }
        ),
        "workflow": workflows.SCHEMA,
    },
    "name",
    "instructions",
)


@dataclass(frozen=True)
class Limits:
    steps: int = 25
    tokens: int = 200_000
    seconds: float = 900
    changes: int = 5000
    cost: float | None = None


@dataclass(frozen=True)
class Definition:
    """A valid definition, with its defaults."""

    name: str
    instructions: str
    limits: Limits
    purpose: str = ""
    model: str = "default"
    datasets: dict[str, dict[str, Any] | None] = field(default_factory=dict)
    documents: list[str] = field(default_factory=list)
    on_upload: bool = False
    tools: list[str] | None = None
    abilities: list[str] = field(default_factory=list)
    specialists: list[str] = field(default_factory=list)
    output: Schema | None = None
    confidence: float = 0.7
    window: int = 32_000
    workflow: Any = None

    @property
    def collections(self) -> tuple[str, ...]:
        """All the documents that it may read: those under `documents`, and those that its stages extract from."""
        extracted = [stage["from"] for stage in extraction.stages_in(self.workflow) if "from" in stage]
        return tuple(dict.fromkeys([*self.documents, *extracted]))

    @classmethod
    def of(cls, written: dict[str, Any]) -> "Definition":
        defaults = workflows.default_limits(written["workflow"]) if "workflow" in written else {}
        parts: dict[str, Any] = written | {"limits": Limits(**defaults | written.get("limits", {}))}
        return cls(**parts)


def validate(given: Any) -> dict[str, Any]:
    """The definition as it is stored. A key with nothing after it counts as left out."""
    written = yaml_io.plain(given)
    if not isinstance(written, dict):
        raise InvalidInput("A definition is a mapping with at least a name and instructions.")
    written = {name: value for name, value in written.items() if value is not None}
    if message := fault(written, SCHEMA):
        raise InvalidInput(f"The definition is not valid. {message}")
    if "output" in written:
        check_schema(written["output"], "output")
    return written
