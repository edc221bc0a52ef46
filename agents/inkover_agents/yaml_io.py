"""YAML that people write: definitions and settings."""

import math
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any

import yaml

from inkover_agents.text import storable
from inkover_staging.errors import InvalidInput

MAX_BYTES = 500_000
MAX_DEPTH = 40


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        """Refuse a repeated key, of which YAML would quietly keep the last."""
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.Node:
        return self.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)


_Dumper.add_representer(str, _Dumper.represent_text)


def dump(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=110)


def load(source: str | bytes, name: str) -> Any:
    if len(source) > MAX_BYTES:
        raise InvalidInput(f"{name} is larger than {MAX_BYTES:,} bytes.")
    try:
        return yaml.load(source, _Loader)
    except yaml.MarkedYAMLError as error:  # Its own message quotes the line, which may hold a key.
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InvalidInput(f"{name} is not valid YAML{line}: {error.problem}.") from None
    except yaml.YAMLError:
        raise InvalidInput(f"{name} is not text in UTF-8 or UTF-16.") from None
    except ValueError as error:
        raise InvalidInput(f"{name} is not valid YAML: {error}.") from None
    except RecursionError:
        raise InvalidInput(f"{name} is nested too deeply.") from None


def load_file(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            return load(file.read(MAX_BYTES + 1), str(path))
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None


def plain(document: Any) -> Any:
    """A copy that is JSON. Its size is counted as it goes, since YAML's aliases can multiply it."""
    room = MAX_BYTES

    def copy(value: Any, path: tuple[Any, ...]) -> Any:
        nonlocal room
        room -= 4 + (len(value) if isinstance(value, str) else 0)
        if room < 0 or len(path) > MAX_DEPTH:
            raise InvalidInput(f"A definition may hold {MAX_BYTES:,} characters, nested {MAX_DEPTH} deep.")
        if isinstance(value, Mapping):
            return {str(copy(name, path)): copy(item, (*path, name)) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [copy(item, (*path, index)) for index, item in enumerate(value)]
        if isinstance(value, date):
            return value.isoformat()
        if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
            return value
        if isinstance(value, str) and storable(value) == value:
            return value
        raise InvalidInput(f"{'.'.join(map(str, path)) or 'The definition'}: This value cannot be stored as JSON.")

    return copy(document, ())
