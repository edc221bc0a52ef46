"""Starting templates: a draft from a column and a few words. What comes out is an ordinary definition."""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import cycle, islice
from typing import Any, NamedTuple

from django.db import transaction
from django.utils.text import slugify

from inkover_agents.drafts import verbs
from inkover_agents.extraction.schema import creates
from inkover_agents.models import Agent, Draft
from inkover_agents.text import as_text
from inkover_audit.log import Actor
from inkover_staging import datasets, effective
from inkover_staging.datasets import BoundDataset
from inkover_staging.models import Organization, Role
from inkover_staging.tables.altering import add_column
from inkover_staging.tables.importing import import_table

# Examples are chosen among the first so many records.
SCANNED, EXAMPLES, MAX_EXAMPLE_LENGTH = 500, 4, 2000


class Starter(NamedTuple):
    label: str
    about: str
    sample: tuple[str, str]
    purpose: str
    hint: str  # What a description of the job might say.
    rule: str  # Follows that description.
    only: str | None = None  # The filter on the column.


STARTERS = {
    "clean": Starter(
        "Clean a column",
        "Bring every value into one spelling or format.",
        ("12.0 oz.", "12"),
        "Cleans up {column} in {dataset}",
        "A bare number, with no unit.",
        "If {column} is already right, keep it as it is.",
        "not_empty",
    ),
    "fill": Starter(
        "Fill gaps",
        "Work out empty values from the rest of the record.",
        ("empty", "Oregon"),
        "Fills in {column} in {dataset}",
        "The state that the address names.",
        "If the record does not tell, leave {column} empty.",
        "empty",
    ),
    "categorize": Starter(
        "Categorize",
        "Put each record into one of your categories.",
        ("Hex bolts", "Hardware"),
        "Sorts the records of {dataset} by {column}",
        "Go by what the supplier mainly sells.",
        "Choose the {column} that fits the record best.",
    ),
    "other": Starter("Something else", "", ("", ""), "Keeps {column} in {dataset}", "One sentence on the product.", ""),
}
EXTRACT = Starter(
    "Extract fields from documents",
    "Read values out of files, each with its quote.",
    ("invoice.pdf", "1,240.00"),
    "Reads {collection} into {dataset}",
    "",
    "",
)


class Example(NamedTuple):
    key: str
    given: dict[str, Any]
    right: str


@dataclass
class Job:
    starter: str
    column: str  # It is added to the dataset if it is not there.
    description: str = ""
    reads: list[str] = field(default_factory=list)
    categories: list[str] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)


def suggest_examples(dataset: BoundDataset, job: Job) -> list[Example]:
    """A few records that differ. Where the job is to find what others already hold, theirs is the right answer."""
    seen = dataset.narrowed(read=[name for name in [*job.reads, job.column] if name in dataset.columns])
    copies, groups = job.starter in ("fill", "categorize"), Counter[str]()
    found: dict[str, dict[str, Example]] = defaultdict(dict)
    for record in effective.view(seen, seen.records().order_by("pk")[:SCANNED]):
        given, value = record.as_json(live=True), record.live_text.get(job.column) or ""
        if len(as_text(given)) > MAX_EXAMPLE_LENGTH or not any(record.live_text.values()):
            continue
        if copies or job.column not in given:
            given[job.column] = "" if job.column not in seen.columns or seen.columns[job.column].is_text else None
        group = value if copies else re.sub(r"\d+", "0", re.sub(r"[a-z]+", "a", re.sub(r"[A-Z]+", "A", value)))
        if value or job.starter != "clean":
            group = group or f"\0{as_text(given)}"
            groups[group] += bool(value)
            start = (value or group)[:2].casefold()
            found[group].setdefault(start, Example(record.key_text, given, value if copies else ""))
    return _varied([found[group] for group, _ in groups.most_common(EXAMPLES)])


def _varied(groups: list[dict[str, Example]]) -> list[Example]:
    """One of each group, starting differently if they can. From answers that are all alike, a model learns that one."""
    chosen: dict[str, Example] = {}
    used = Counter[str]()
    for group in islice(cycle(groups), EXAMPLES):
        start = min(group, key=lambda start: (group[start].key in chosen, used[start]))
        chosen[group[start].key] = group[start]
        used[start] += 1
    return list(chosen.values())


def free_name(wish: str, organization: Organization) -> str:
    stem = slugify(wish, allow_unicode=True)[:90].strip("-_")
    taken = set(Agent.objects.filter(organization=organization, name__startswith=stem).values_list("name", flat=True))
    return next(name for name in (stem, *(f"{stem}-{n}" for n in range(2, len(taken) + 3))) if name not in taken)


def _example(example: Example, dataset: BoundDataset, name: str) -> dict[str, Any]:
    """Raises ValidationError."""
    column = dataset.columns[name]
    return {"input": example.given, "output": {name: column.to_json(column.parse(example.right, validate=False))}}


def _lines(parts: Iterable[str]) -> str:
    return "\n".join(part.strip() for part in parts if part.strip())


def definition_of(job: Job, dataset: BoundDataset) -> dict[str, Any]:
    starter, names = STARTERS[job.starter], {"column": job.column, "dataset": dataset.name}
    stage: dict[str, Any] = {
        "name": "records" if job.starter == "other" else job.starter,
        "each": dataset.name,
        "where": [{"field": job.column, "op": starter.only}] if starter.only else None,
        "choices": {job.column: job.categories} if job.categories else None,
        "examples": [_example(example, dataset, job.column) for example in job.examples if example.right],
    }
    if job.starter == "fill" and len(job.reads) == 1:  # Given nothing to go by, a small model makes a value up.
        stage["where"].append({"field": job.reads[0], "op": "not_empty"})
    return {
        "name": free_name(f"{'keep' if job.starter == 'other' else job.starter} {job.column}", dataset.organization),
        "purpose": starter.purpose.format(**names)[:1000],
        "instructions": _lines(
            [f"{job.column}: {job.description}" * bool(job.description), starter.rule.format(**names)]
        ),
        "datasets": {dataset.name: {"read": [name for name in job.reads if name != job.column], "write": [job.column]}},
        "workflow": [{key: part for key, part in stage.items() if part}],
    }


def start_draft(dataset: BoundDataset, job: Job, *, actor: Actor) -> Draft:
    """A new column is added at once, and empty."""
    dataset = datasets.find(dataset, actor=actor, role=Role.EDITOR)
    with transaction.atomic():
        if job.column not in dataset.columns:
            add_column(dataset, job.column, actor=actor)
            dataset = datasets.find(dataset.name, actor=actor, organization=dataset.organization)
        return verbs.open_draft(actor=actor, organization=dataset.organization, definition=definition_of(job, dataset))


def start_extraction(
    collection: str,
    name: str,
    fields: dict[str, str],
    *,
    new: bool,
    on_upload: bool,
    actor: Actor,
    organization: Organization,
) -> Draft:
    """`fields` says what is wanted in each. With `new`, an empty dataset with those columns is made at once."""
    with transaction.atomic():
        if new:
            csv.writer(header := io.StringIO(), quoting=csv.QUOTE_ALL).writerow(fields)
            file = io.BytesIO(header.getvalue().encode())
            import_table(file, name=name, delimiter=",", actor=actor, organization=organization)
        dataset = datasets.find(name, actor=actor, organization=organization, role=Role.EDITOR)
        stage = {"name": "read", "extract": name, "from": collection, "fields": fields}
        rights = {"read": [], "write": [field for field in fields if field in dataset.writable]}
        definition = {
            "name": free_name(f"read {collection.replace('/', ' ')}", organization),
            "purpose": EXTRACT.purpose.format(collection=collection, dataset=name),
            "instructions": "Take each value from the document's own words.",
            "datasets": {name: rights | ({"create": True} if creates(stage) else {})},
            **({"on_upload": True} if on_upload else {}),
            "workflow": [stage],
        }
        return verbs.open_draft(actor=actor, organization=organization, definition=definition)
