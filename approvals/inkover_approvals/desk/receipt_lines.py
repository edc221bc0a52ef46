"""A receipt or a preview, as the tables of a page."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.core.paginator import Page, Paginator

from inkover_approvals.desk import values
from inkover_approvals.desk.names import Names, is_whole, title_column
from inkover_approvals.receipts import Item, Receipt
from inkover_staging import datasets
from inkover_staging.columns import Column, Text
from inkover_staging.datasets import BoundDataset
from inkover_staging.models import Op, Organization

A_PAGE = 50
WRITTEN = ("restored", "applied", "ticked", "actions")
# What needs attention comes first.
HEADINGS = {
    "ticked": ("Restored anyway", "You ticked these, so the later work on them is replaced."),
    "blocked": ("Blocked", "These cannot be written."),
    "kept": ("Kept", "Someone else wrote these later, and their work stays."),
    "stale": ("Stale", "The live value had changed, so these were not applied."),
    "waiting": ("Waiting", "These belong with a value that was not applied."),
    "overruled": ("Overruled", "A person's answer stands in these cells."),
    "skipped": ("Skipped", "These had been decided already."),
    "actions": ("Outside actions", ""),
    "restored": ("Restored", ""),
    "applied": ("Applied", ""),
    "remaining": ("Still open", "These were staged for the same records."),
}


class Line(NamedTuple):
    item: Item
    title: str
    before: str = ""
    after: str = ""


@dataclass
class Section:
    name: str
    heading: str
    about: str
    page: Page[Item]
    lines: list[Line]

    @property
    def written(self) -> bool:
        return self.name in WRITTEN

    @property
    def explained(self) -> bool:
        return self.name != "remaining" and any(line.item.reason for line in self.lines)  # Its heading says why.

    @property
    def tickable(self) -> bool:
        return self.name == "ticked" or any(line.item.tickable for line in self.lines)


def sections(
    receipt: Receipt, organization: Organization, pages: Mapping[str, Any], ticks: Collection[int] = ()
) -> list[Section]:
    """`pages` has the page number of each section, by its name."""
    ticked = [item for item in receipt.restored if item.proposal in ticks] if ticks else []
    lists: dict[str, Sequence[Item]] = {
        name: ticked if name == "ticked" else getattr(receipt, name) for name in HEADINGS
    }
    pages_by_name = {name: Paginator(items, A_PAGE).get_page(pages.get(name)) for name, items in lists.items() if items}
    describer = Describer(organization, [item for page in pages_by_name.values() for item in page])
    return [
        Section(name, *HEADINGS[name], page, [describer.line(item, written=name in WRITTEN) for item in page])
        for name, page in pages_by_name.items()
    ]


class Describer:
    """Reads the names that some items need, in a fixed number of queries for each dataset."""

    def __init__(self, organization: Organization, items: list[Item]) -> None:
        self.datasets, self.names = datasets.datasets_in(organization), Names(organization)
        keys = defaultdict(set)
        for item in items:
            if item.op == Op.UPDATE:
                self.names.want(self._column(item), item.before, item.after)
            keys[item.dataset].add(item.key)
        self.titles = {name: _titles(self.datasets[name], keys[name]) for name in keys if name in self.datasets}

    def _column(self, item: Item) -> Column | None:
        dataset = self.datasets.get(item.dataset)
        return dataset.shape.columns.get(item.field) if dataset else None

    def line(self, item: Item, *, written: bool) -> Line:
        title = self.titles.get(item.dataset, {}).get(item.key) or ""
        return Line(item, title, *self._sides(item, written)) if item.op == Op.UPDATE else Line(item, title)

    def _sides(self, item: Item, written: bool) -> tuple[str, str]:
        dataset, column = self.datasets.get(item.dataset), self._column(item)
        if item.field == "(hidden)" or (dataset and item.field in dataset.registration.hidden):
            return values.HIDDEN, values.HIDDEN
        old, new = self.names.of(column, item.before), self.names.of(column, item.after)
        if not written:  # Marked as removed, a value that stays would look lost.
            return values.show(old), values.show(new)
        return values.diff(old, new, whole=is_whole(column))


def _titles(dataset: BoundDataset, keys: set[str]) -> dict[str, Text]:
    """What those of the records that exist are called now."""
    if (title := title_column(dataset)) is None:
        return {}
    valid = []
    for key in keys:
        with suppress(ValidationError):  # A ref, or a key from before a migration.
            valid.append(dataset.shape.parse_key(key))
    return {key: row[title.name] for key, row in dataset.shape.read(dataset.owned(valid), [title.name]).items()}
