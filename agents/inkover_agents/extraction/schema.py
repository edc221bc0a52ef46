"""The `extract` stage of a definition: some fields of a dataset, read from each document of a collection."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from inkover_agents.schemas import closed
from inkover_staging.columns import Column
from inkover_staging.datasets import BoundDataset
from inkover_staging.documents import library
from inkover_staging.errors import InvalidInput

_TEXT = {"type": "string", "minLength": 1, "maxLength": 2000}
_FIELD = closed({"ask": _TEXT, "search": _TEXT}, "ask") | _TEXT | {"type": ["string", "object"]}
PARTS = {
    "extract": _TEXT,
    "from": _TEXT,
    "fields": {"type": "object", "minProperties": 1, "maxProperties": 50, "additionalProperties": _FIELD},
    "looks": {"type": "integer", "minimum": 1, "maximum": 1000},
    "recheck": {"type": "boolean"},
}


@dataclass(frozen=True)
class Wanted:
    column: Column
    ask: str
    search: str

    @property
    def name(self) -> str:
        return self.column.name


def stages_in(workflow: Any) -> list[dict[str, Any]]:
    return [stage for stage in workflow or () if "extract" in stage]


def creates(stage: Mapping[str, Any]) -> bool:
    """A document of a plain collection becomes a record. One that is attached to a record fills that in."""
    return "/" not in stage["from"]


def wanted(stage: Mapping[str, Any], datasets: Mapping[str, BoundDataset]) -> list[Wanted]:
    """Raises InvalidInput."""
    if not {"from", "fields"} <= stage.keys():
        raise InvalidInput("It needs `from` (a collection of documents) and `fields` (what to look for, by field).")
    if (dataset := datasets.get(name := stage["extract"])) is None:
        raise InvalidInput(f"It needs {name!r} under datasets, with fields to write.")
    if library.dataset_of(stage["from"], datasets) not in (None, dataset):
        raise InvalidInput(f"The documents of {stage['from']} belong to another dataset than {name}.")
    if creates(stage) and not dataset.registration.allow_create:
        raise InvalidInput(f"It makes a record of each document, so {name} needs `create: true` under datasets.")
    keys = dataset.shape.key_columns if creates(stage) and not dataset.shape.numbered else []
    known = {column.name: column for column in keys} | dataset.writable
    found = []
    for field, given in stage["fields"].items():
        if field not in known or known[field].related or known[field].is_json:
            plain = [other for other, column in known.items() if not column.related and not column.is_json]
            raise InvalidInput(f"It cannot fill in {field!r}. It can: {', '.join(plain) or 'none'}.")
        given = {"ask": given} if isinstance(given, str) else given
        found.append(Wanted(known[field], given["ask"], given.get("search", "")))
    return found
