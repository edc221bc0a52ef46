"""A receipt or a preview, as the tables of a page."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.core.paginator import Page, Paginator

from inkover_approvals.desk import values
from inkover_approvals.desk.names import Names, is_whole
from inkover_approvals.receipts import Item, Receipt
from inkover_staging import datasets
from inkover_staging.models import Op, Organization

A_PAGE = 50
WRITTEN = ("restored", "applied", "ticked", "actions")
# What needs attention comes first.
HEADINGS = {
    "blocked": ("Blocked", "These cannot be written."),
    "kept": ("Kept", "Someone else wrote these later, and their work stays."),
    "stale": ("Stale", "The live value had changed, so these were not applied."),
    "waiting": ("Waiting", "These belong with a value that was not applied."),
    "overruled": ("Overruled", "A person's answer stands in these cells."),
    "skipped": ("Skipped", "These had been decided already."),
    "remaining": ("Still open", "These were staged for the same records."),
    "actions": ("Outside actions", ""),
    "restored": ("Restored", ""),
    "applied": ("Applied", ""),
}


@dataclass
class Section:
    name: str
    heading: str
    about: str
    page: Page[Item]
    lines: list[dict[str, Any]]

    @property
    def written(self) -> bool:
        return self.name in WRITTEN

    @property
    def explained(self) -> bool:
        return any(line["item"].reason for line in self.lines)

    @property
    def tickable(self) -> bool:
        return self.name == "ticked" or any(line["item"].tickable for line in self.lines)


def sections(
    receipt: Receipt, organization: Organization, pages: Mapping[str, Any], ticks: Collection[int] = ()
) -> list[Section]:
    """`pages` has the page number of each section, by its name."""
    lists: dict[str, Sequence[Item]] = {name: getattr(receipt, name) for name in HEADINGS}
    if ticks:
        lists = {"ticked": [item for item in receipt.restored if item.proposal in ticks]} | lists
    known, names = datasets.datasets_in(organization), Names(organization)
    found = {name: Paginator(items, A_PAGE).get_page(pages.get(name)) for name, items in lists.items() if items}
    headings = HEADINGS | {"ticked": ("Restored anyway", "You ticked these, so the later work on them is replaced.")}

    def column(item: Item) -> Any:
        return known[item.dataset].shape.columns.get(item.field) if item.dataset in known else None

    def line(item: Item, section: str) -> dict[str, Any]:
        if item.op != Op.UPDATE:
            return {"item": item}
        if item.field == "(hidden)" or (
            item.dataset in known and item.field in known[item.dataset].registration.hidden
        ):
            return {"item": item, "before": values.HIDDEN, "after": values.HIDDEN}
        its = column(item)
        old, new = names.of(its, item.before), names.of(its, item.after)
        if section not in WRITTEN:  # Marked as removed, a value that stays would look lost.
            return {"item": item, "before": values.show(old), "after": values.show(new)}
        before, after = values.diff(old, new, whole=is_whole(its))
        return {"item": item, "before": before, "after": after}

    for item in (item for page in found.values() for item in page if item.op == Op.UPDATE):
        names.want(column(item), item.before, item.after)
    return [
        Section(name, headings[name][0], headings[name][1], page, [line(item, name) for item in page])
        for name, page in found.items()
    ]
