"""Checking a quote against what a run has really read. Neither a model nor a caller can vouch for one."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import orjson
from django.core.exceptions import ValidationError
from django.db.models import Q

from inkover_agents.models import Run, StepKind
from inkover_staging import readings
from inkover_staging.changes import CheckedEvidence, unchecked
from inkover_staging.datasets import BoundDataset
from inkover_staging.documents.evidence import Source, cite
from inkover_staging.documents.library import Library
from inkover_staging.documents.support import supports
from inkover_staging.models import DocumentPage, Reading

MAX_RECORDS = 2000
MAX_PAGES = 300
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
    """What a run has read: records, pages of documents, its input, and the results of outside sources."""

    def __init__(self, run: Run, dataset: BoundDataset, tools: Mapping[str, Any], library: Library) -> None:
        self.run, self.dataset, self.tools, self.library = run, dataset, tools, library

    def checked(self, changes: Iterable[Any]) -> list[Any]:
        changes = list(changes)
        quoting = {index: self._key(change) for index, change in enumerate(changes) if _quote(change) is not None}
        if quoting:
            rows = readings.recall(self.run.changeset_id, self.dataset.row.table_id, set(quoting.values()))
            for index, key in quoting.items():
                change = {name: part for name, part in changes[index].items() if name not in ("quote", "quotes")}
                given = unchecked(change["evidence"]) if isinstance(change.get("evidence"), dict) else {}
                found = self._evidence(_quote(changes[index]), change.get("values"), rows.get(key))
                changes[index] = change | {"evidence": CheckedEvidence(given | found)}
        return changes

    def _evidence(self, quote: Any, values: Any, record: Any) -> dict[str, Any]:
        """What comes from a document, or has a quote for each field, is judged field by field."""
        names = [name for name in values if name in self.dataset.columns] if isinstance(values, Mapping) else []
        if isinstance(quote, Mapping):
            quoted = [name for name in names if isinstance(quote.get(name), str)]
            return {"fields": {name: self._for_field(name, values[name], quote[name], record) for name in quoted}}
        found = self._in_records(quote, record)
        if found["verified"] or not isinstance(quote, str) or not names or not self.pages:
            return found
        return {"fields": {name: self._for_field(name, values[name], quote, record) for name in names}}

    def _for_field(self, name: str, value: Any, quote: str, record: Any) -> dict[str, Any]:
        column, text = self.dataset.columns[name], None
        with suppress(ValidationError):
            text = column.parse(value, validate=False)
        if cited := cite(quote, self.pages, column, text):
            return cited
        found = self._in_records(quote, record)
        return found | ({"supported": supports(column, text, quote, (0, len(quote)))} if found["verified"] else {})

    def _in_records(self, quote: Any, record: Any) -> CheckedEvidence:
        found = check(quote, [record, self.outside])
        return found if found["verified"] or not isinstance(quote, str) else check(quote, self._other_records(quote))

    @cached_property
    def pages(self) -> list[Source]:
        """Those that its tools have shown it, whole or as a snippet, the latest first."""
        if not self.library.collections:
            return []
        labels = ["read_document finished", "search_documents finished"]
        steps = self.run.steps.filter(kind=StepKind.TOOL_RESULT, label__in=labels).order_by("-number")
        results = [data["result"] for data in steps.values_list("data", flat=True)[:MAX_PAGES] if data]
        shown = [one for result in results for one in result.get("results", [result]) if "page" in one]
        places = list(dict.fromkeys((one["document"], one["page"]) for one in shown))[:MAX_PAGES]
        documents = self.library.documents().in_bulk({document for document, _ in places})
        wanted = Q(*(Q(document=document, number=page) for document, page in places), Q(pk=None), _connector=Q.OR)
        texts = {
            row[:2]: row[2] for row in DocumentPage.objects.filter(wanted).values_list("document", "number", "text")
        }
        return [
            Source(documents[pk], page, texts[pk, page])
            for pk, page in places
            if pk in documents and (pk, page) in texts
        ]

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
    quote = change.get("quote", given.get("quote") if isinstance(given, Mapping) else None)
    return change.get("quotes") or (change.get("quotes") if quote is None else quote)
