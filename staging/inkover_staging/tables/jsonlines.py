"""Reading JSON Lines: one object on each line. Numbers keep their spelling, and what is nested becomes JSON text."""

import io
import json
from collections.abc import Iterator
from typing import Any

import orjson

from inkover_staging import sql
from inkover_staging.errors import InvalidInput
from inkover_staging.tables.sheet import MAX_COLUMNS, Batch, Numeral, Sheet, column_names
from inkover_staging.tables.text import Lines


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) != len(pairs):
        raise ValueError("a name is repeated in one object")
    return found


_decode = json.JSONDecoder(
    parse_int=Numeral, parse_float=Numeral, parse_constant=Numeral, object_pairs_hook=_object
).decode


def read_json_lines(file: io.BufferedReader, *, encoding: str | None = None) -> Sheet:
    """It goes through the file twice, since any line may bring a new column."""
    start = file.tell()
    keys: dict[str, Any] = {}
    for _, record in _records(lines := Lines(file, encoding)):
        keys |= record
        if len(keys) > MAX_COLUMNS:
            break
    lines.stream.detach().seek(start)
    notes: list[str] = []
    if len(names := column_names(_texts(1, list(keys)), 1, notes)) != len(keys) or not keys:
        raise InvalidInput("Each value needs a name, and the file has one with a blank name, or has none.")
    return Sheet(names, _batches(Lines(file, encoding), list(keys)), notes, is_slow=True)


def _records(lines: Lines) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                if not isinstance(record := _decode(line), dict):
                    raise ValueError("it is no object")
            except (ValueError, RecursionError) as error:
                cause = getattr(error, "msg", error)
                raise InvalidInput(f"Line {number}: {cause}. JSON Lines has one whole object on each line.") from None
            yield number, record


def _batches(lines: Lines, keys: list[str]) -> Iterator[Batch]:
    for records in sql.batched(_records(lines), 500):
        rows = [_texts(number, [record.get(key) for key in keys]) for number, record in records]
        yield Batch(rows, [number for number, _ in records])


def _texts(line: int, values: list[Any]) -> list[str]:
    try:
        texts = [value if isinstance(value, str) else "" if value is None else _spell(value) for value in values]
        if b"\0" not in "".join(texts).encode():
            return texts
    except (UnicodeError, TypeError):
        pass
    raise InvalidInput(f"Line {line} holds a NUL, half of a surrogate pair, or a value that is nested too deeply.")


def _spell(value: Any) -> str:
    return orjson.dumps(value, lambda number: orjson.Fragment(str(number)), orjson.OPT_PASSTHROUGH_SUBCLASS).decode()
