"""JSON Schema: checking a value, mending a model's slips, and telling whether a provider can enforce it."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, ValidationError
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable

from inkover_staging.errors import InkoverError, InvalidInput
from inkover_staging.words import shorten

Schema = dict[str, Any]

_FENCED = re.compile(r"```[a-zA-Z]*\s*(.*?)```", re.DOTALL)
# Local servers often leave a model's reasoning in front of its answer.
_THINKING = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d{1,15})?")
_STRICT_WORDS = frozenset(
    ["type", "properties", "required", "additionalProperties", "items", "enum", "anyOf", "description", "title"]
)


class BadAnswer(InkoverError):
    """What a model said does not fit. The message is meant for the model too."""


def closed(properties: dict[str, Any], *required: str) -> Schema:
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def text_up_to(characters: int) -> Schema:
    return {"type": "string", "maxLength": characters}


def fault(value: Any, schema: Schema) -> str | None:
    """The most telling way in which the value breaks the schema."""
    try:
        error = best_match(_validator(schema).iter_errors(value))
    except (Unresolvable, RecursionError):
        return "It is nested too deeply, or its schema has a $ref that leads nowhere."
    if error is None:
        return None
    path = ".".join(map(str, error.absolute_path))
    return f"{path}: {_explain(error)}" if path else _explain(error)


def faults(value: Any, schema: Schema, most: int) -> list[tuple[tuple[str | int, ...], str]]:
    """Each way in which the value breaks a schema of Inkover's own, and where."""
    errors = islice(_validator(schema).iter_errors(value), most)
    return [(tuple(error.absolute_path), _explain(error)) for error in errors]


def _validator(schema: Schema) -> Draft202012Validator:
    # An empty registry, so that no $ref is ever fetched.
    return Draft202012Validator(schema, registry=Registry(), format_checker=Draft202012Validator.FORMAT_CHECKER)


def _explain(error: ValidationError) -> str:
    message, schema, given = error.message, error.schema, error.instance
    if error.validator == "additionalProperties" and isinstance(schema, dict) and isinstance(given, dict):
        known = list(schema.get("properties", ()))
        unknown = next(str(name) for name in given if name not in known)
        close = get_close_matches(unknown, known, 1)
        hint = f"Did you mean {close[0]!r}?" if close else f"Known: {', '.join(known) or 'none'}."
        message = f"{shorten(unknown, 60)!r} is not known. {hint}"
    elif error.validator in ("pattern", "not") and isinstance(schema, dict) and "description" in schema:
        message = f"{shorten(repr(given), 60)} will not do. {schema['description']}"
    elif len(message) > 300:
        message = f"{message[:100]}…{message[-150:]}"
    return message


def check_schema(schema: Schema, where: str) -> None:
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        path = ".".join(map(str, [where, *error.absolute_path]))
        raise InvalidInput(f"{path}: This is no JSON Schema. {shorten(error.message, 200)}") from None
    for target in _references(schema):
        if _follow(target, schema) is None:
            raise InvalidInput(f"{where}: The $ref {target!r} does not point into this schema.")


def _references(part: Any) -> Iterator[str]:
    if isinstance(part, dict) and isinstance(part.get("$ref"), str):
        yield part["$ref"]
    for child in part.values() if isinstance(part, dict) else part if isinstance(part, list) else ():
        yield from _references(child)


def _follow(reference: str, root: Schema) -> Any:
    first, *names = reference.split("/")
    found: Any = root if first == "#" else None
    for name in names:
        found = found.get(name.replace("~1", "/").replace("~0", "~")) if isinstance(found, dict) else None
    return found


def strict_form(schema: Any, *, top: bool = True) -> Schema | None:
    """The schema as providers enforce it, or None if that would forbid something, such as a free-form field."""
    if not isinstance(schema, dict) or not schema.keys() <= _STRICT_WORDS or not schema.keys() & {"type", "anyOf"}:
        return None
    if top and (schema.get("type") != "object" or "anyOf" in schema):
        return None
    strict, parts = dict(schema), []
    if "object" in _types(schema):
        names = schema.get("properties")
        if not names or set(schema.get("required", ())) != set(names) or schema.get("additionalProperties"):
            return None
        if schema.get("additionalProperties") == {}:
            return None
        strict["properties"] = {name: strict_form(part, top=False) for name, part in names.items()}
        strict["additionalProperties"] = False
        parts += strict["properties"].values()
    if "array" in _types(schema):
        strict["items"] = strict_form(schema.get("items"), top=False)
        parts.append(strict["items"])
    if "anyOf" in schema:
        strict["anyOf"] = [strict_form(part, top=False) for part in schema["anyOf"]]
        parts += strict["anyOf"]
    return None if None in parts else strict


def _types(schema: Schema) -> list[str]:
    named = schema.get("type", [])
    return [named] if isinstance(named, str) else named


def parse(text: str) -> Any:
    """The one complete JSON value in the text, bare or fenced. Nothing is ever closed or filled in."""
    blocks = _FENCED.findall(text)
    for candidate in (text, *(blocks if len(blocks) == 1 else ())):
        for read in (_json, _python):
            try:
                return read(candidate.strip())
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
    raise BadAnswer("It is not one complete JSON value.")


def _json(text: str) -> Any:
    value = json.loads(text)
    json.dumps(value, allow_nan=False)
    return value


def _python(text: str) -> Any:
    """Single quotes, True and None, or a comma too many."""
    if not text.startswith(("{", "[")):
        raise ValueError
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(text, mode="eval")
    if any(isinstance(node, ast.Tuple) for node in ast.walk(tree)):  # Two values with a comma between them.
        raise ValueError
    return json.loads(json.dumps(ast.literal_eval(tree), allow_nan=False))


def conform(value: Any, schema: Schema) -> Any:
    """The value if it fits, else the value with its slips mended. Raises BadAnswer."""
    if fault(value, schema) is None:
        return value
    try:
        value = _mend(value, schema, schema)
    except RecursionError:
        raise BadAnswer("It is nested too deeply.") from None
    if message := fault(value, schema):
        raise BadAnswer(message)
    return value


def read_answer(text: str, schema: Schema) -> Any:
    text = _THINKING.sub("", text)
    options = schema.get("enum")
    is_text = _types(schema) == ["string"] or (options and all(isinstance(option, str) for option in options))
    if is_text and not text.lstrip().startswith(('"', "```")):
        return conform(text.strip(), schema)
    return conform(parse(text), schema)


def _mend(value: Any, schema: Any, root: Schema) -> Any:
    if not isinstance(schema, dict):
        return value
    if "$ref" in schema:
        return _mend(value, _follow(schema["$ref"], root), root)
    if options := [part for part in schema.get("anyOf") or schema.get("oneOf", ()) if part != {"type": "null"}]:
        return _mend(value, options[0], root) if len(options) == 1 else value
    if isinstance(value, str):
        value = _mend_text(value, schema)
    if isinstance(value, dict):
        properties, rest = schema.get("properties", {}), schema.get("additionalProperties")
        return {name: _mend(item, properties.get(name, rest), root) for name, item in value.items()}
    return [_mend(item, schema.get("items"), root) for item in value] if isinstance(value, list) else value


def _mend_text(text: str, schema: Schema) -> Any:
    types, bare = _types(schema), text.strip()
    if "enum" in schema and text not in schema["enum"]:
        alike = [item for item in schema["enum"] if isinstance(item, str) and item.casefold() == bare.casefold()]
        if len(alike) == 1:
            return alike[0]
    if "string" in types:
        return text
    if ("number" in types or "integer" in types) and _NUMBER.fullmatch(bare):
        return json.loads(bare)
    if "boolean" in types and bare.lower() in ("true", "false"):
        return bare.lower() == "true"
    if "array" in types or "object" in types:
        try:
            return parse(bare)
        except BadAnswer:
            return text
    return text
