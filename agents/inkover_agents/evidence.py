"""Checking a quote against what a run has really read. Neither a model nor a caller can vouch for one."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import orjson
from django.core.exceptions import ValidationError

from inkover_agents.models import Run, StepKind
from inkover_staging import readings
from inkover_staging.changes import CheckedEvidence
from inkover_staging.datasets import BoundDataset
from inkover_staging.models import Reading

MAX_RECORDS = 2000
# These can give back what the model itself wrote. Of records, only the live values count.
_ECHOING_SOURCES = ("dataset", "ability")


def _texts(value: Any) -> Iterator[str]:
    """Each text in it, with its white space evened out."""
    if isinstance(value, Mapping | list | tuple):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(part)
    elif value is not None:
        yield " ".join(str(value).split())


def check(quote: Any, sources: Any) -> CheckedEvidence:
    """It is verified if one of the sources holds it word for word."""
    words = " ".join(quote.split()) if isinstance(quote, str) else ""
    return CheckedEvidence(quote=quote, verified=bool(words) and any(words in text for text in _texts(sources)))


class Witness:
    """What a run has read: records, its input, and the results of outside sources."""

    def __init__(self, run: Run, dataset: BoundDataset, tools: Mapping[str, Any]) -> None:
        self.run, self.dataset, self.tools = run, dataset, tools

    def checked(self, changes: Iterable[Any]) -> list[Any]:
        changes = list(changes)
        quoting = {index: self._key(change) for index, change in enumerate(changes) if _quote(change) is not None}
        if quoting:
            rows = readings.recall(self.run.changeset_id, self.dataset.row.table_id, set(quoting.values()))
            for index, key in quoting.items():
                change = {name: part for name, part in changes[index].items() if name != "quote"}
                found = check(_quote(changes[index]), [rows.get(key), self.outside])
                if not found["verified"] and isinstance(found["quote"], str):
                    found = check(found["quote"], self._other_records(found["quote"]))
                given = change.get("evidence")
                changes[index] = change | {
                    "evidence": CheckedEvidence((given if isinstance(given, dict) else {}) | found)
                }
        return changes

    def _key(self, change: Mapping[str, Any]) -> str:
        with suppress(ValidationError):
            return self.dataset.shape.parse_key(change.get("key")) or ""
        return ""

    def _other_records(self, quote: str) -> list[Any]:
        word = max(re.findall(r"\w+", quote), key=len, default="")
        likely = Reading.objects.filter(changeset=self.run.changeset_id, cells__contains=word)
        return [orjson.loads(cells) for cells in likely.values_list("cells", flat=True)[:MAX_RECORDS]]

    @cached_property
    def outside(self) -> list[Any]:
        names = [name for name, tool in self.tools.items() if tool.source not in _ECHOING_SOURCES and not tool.writes]
        results = self.run.steps.filter(kind=StepKind.TOOL_RESULT, label__in=[f"{name} finished" for name in names])
        return [self.run.input, *(data["result"] for data in results.values_list("data", flat=True) if data)]


def _quote(change: Any) -> Any:
    if not isinstance(change, Mapping) or isinstance(given := change.get("evidence"), CheckedEvidence):
        return None
    return change.get("quote", given.get("quote") if isinstance(given, Mapping) else None)
