"""A table stage, resolved against its run: which records it takes, and what a model is shown of each."""

import hashlib
from collections import defaultdict
from contextlib import suppress
from typing import Any

import orjson
from django.core.exceptions import ValidationError
from django.db.models import F, QuerySet, Window
from django.db.models.functions import RowNumber

from inkover_agents.endings import Failed
from inkover_agents.feeds import reports
from inkover_agents.runtime.context import RunContext
from inkover_agents.tools import filters
from inkover_agents.workflows import code, schema
from inkover_staging import effective
from inkover_staging.effective import Record
from inkover_staging.fence import fenced

CONCURRENCY = 8
MAX_MATCHES = 5
MAX_REJECTIONS = 3
# These say how much is done and how fast. They change no answer.
_PACING = ("where", "limit", "batch", "concurrency", "incremental", "learn", "next", "visits")

# A record as JSON: its fields, what was looked up for it, and what people have rejected for it.
Shown = dict[str, Any]


def fingerprint(value: Any) -> str:
    return hashlib.blake2b(orjson.dumps(value, default=str), digest_size=8).hexdigest()


class Job:
    def __init__(self, context: RunContext, stage: schema.Stage) -> None:
        self.context, self.stage, self.name = context, stage, stage["name"]
        self.dataset = schema.dataset_of(stage, context.datasets)
        self.connection = context.client().connection
        self.concurrency = stage.get("concurrency", CONCURRENCY)
        self.lookups = stage.get("lookup", {})
        # A time stamp differs for every record, and moves with every approval.
        self.stamps = {column.name for column in self.dataset.shape.auto_now}
        named = stage.get("read") or (context.definition.datasets[stage["each"]] or {}).get("read", ())
        self.fields = [name for name in self.dataset.columns if name not in self.stamps or name in named]
        self.written = list(self.dataset.writable)
        parts = [context.definition.instructions, stage.get("instructions", ""), context.input]
        if "changed_by" in stage:
            self.lookups = self.lookups | {(name := self.word("feed")): {"feed": stage["changed_by"]}}
            parts.append(f'"{name}" holds new values that a feed has just proposed for the record.')
        self.instructions = "\n".join(part.strip() for part in parts if part.strip())
        shaping = repr(sorted((name, part) for name, part in stage.items() if name not in _PACING))
        self.recipe = fingerprint([self.instructions, shaping, self.connection.model, self.fields, self.written])
        self.reads = fingerprint([self.fields, list(self.lookups)])[:6]

    def word(self, name: str) -> str:
        """A name for a part of the wire format that no field has."""
        return self.word(f"_{name}") if name in self.fields or name in self.lookups else name

    def records(self) -> QuerySet[Any]:
        return filters.matching(self.context.dataset(self.dataset.name), {"filters": self.stage.get("where", ())})

    def look_up(self, records: list[Record]) -> list[dict[str, Any]]:
        """For each record, what its lookups found."""
        found: list[dict[str, Any]] = [{} for _ in records]
        for name, lookup in self.lookups.items():
            if "feed" in lookup:
                values = self._by_feed(lookup["feed"], records)
            else:
                values = self._by_code(name, lookup, records) if "code" in lookup else self._by_match(lookup, records)
            for own, value in zip(found, values, strict=True):
                own[name] = value
        return found

    def _by_feed(self, stage: str, records: list[Record]) -> list[Any]:
        found: dict[str, Shown] = {record.key_text: {} for record in records}
        for key, name, text in self.context.staged_by(reports.steps_of(self.context.run, stage), list(found)):
            if name in self.dataset.columns:
                found[key][name] = self.dataset.columns[name].to_json(text)
        return list(found.values())

    def _by_code(self, name: str, lookup: dict[str, str], records: list[Record]) -> list[Any]:
        with fenced(read_only=True):
            values = self.context.wait_for_code(lambda: code.call(lookup["code"], f"The lookup {name}", records))
        if not isinstance(values, list) or len(values) != len(records):
            raise Failed(f"The lookup {name} must return a list with one item for each record that it is given.")
        return values

    def _by_match(self, lookup: dict[str, str], records: list[Record]) -> list[Any]:
        other, by = self.context.dataset(lookup["dataset"]), self.dataset.columns[lookup["by"]]
        column = other.columns[lookup["match"]] if "match" in lookup else other.shape.key_columns[0]
        texts = [record.live_text[by.name] for record in records]
        owned = [by.targets(text) if by.many else [text] for text in texts]
        wanted = {}
        for text in {text for own in owned for text in own if text}:
            with suppress(ValidationError):
                wanted[text] = column.parse_key(text)
        place = Window(RowNumber(), partition_by=F(column.field.attname), order_by="pk")
        matching = other.records().filter(column.among(wanted.values())).alias(inkover_place=place)
        first = matching.filter(inkover_place__lte=MAX_MATCHES).order_by("pk")
        stamps = {stamp.name for stamp in other.shape.auto_now}
        matches: dict[str | None, list[Shown]] = defaultdict(list)
        for match in effective.view(other, first, self.context.changeset):
            values = {name: value for name, value in match.as_json(live=True).items() if name not in stamps}
            matches[match.live_text[column.name] if "match" in lookup else match.key_text].append(values)
        return [[match for text in own for match in matches.get(wanted.get(text or ""), ())] for own in owned]

    def show(self, record: Record, found: dict[str, Any]) -> Shown:
        columns, texts = self.dataset.columns, record.live_text
        shown = {name: columns[name].to_json(texts[name]) for name in self.fields} | found
        if rejected := [item._asdict() for item in record.rejections if item.field in self.written]:
            shown[self.word("rejected")] = rejected[-MAX_REJECTIONS:]
        return shown
