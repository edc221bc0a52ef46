"""What a decision did, item by item. Items are kept compressed, so a receipt for a million values stays small."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple, overload

import orjson
import zstandard

from inkover_approvals.models import ReceiptPage
from inkover_staging.models import Decision

PAGE = 10_000


class Item(NamedTuple):
    """One value, create, delete or outside action. Values are in text form."""

    proposal: int
    dataset: str
    key: str
    field: str  # Empty for a create or delete.
    before: str | None  # The live value before the decision.
    after: str | None  # What was written, or would have been.
    op: str = "update"
    reason: str = ""
    by: str = ""  # Whose later work a kept item is.
    tickable: bool = False  # Whether passing it to `restore` would put it through anyway.


class Reader(NamedTuple):
    """A later changeset whose run read values that a rollback undoes."""

    changeset: int
    title: str
    run: int | None
    values: int


def pack(items: Sequence[Sequence[Any]]) -> bytes:
    return zstandard.compress(orjson.dumps(items, default=tuple), 1)


def unpack(page: Any) -> list[Item]:
    return [Item(*item) for item in orjson.loads(zstandard.decompress(page))]


class Items(Sequence[Item]):
    def __init__(self) -> None:
        self.pages: list[tuple[int, Any]] = []  # Each page's length, and its bytes or the id of its row.

    def add(self, items: Sequence[Sequence[Any]]) -> None:
        self.pages += [(len(part := items[n : n + PAGE]), pack(part)) for n in range(0, len(items), PAGE)]

    def __len__(self) -> int:
        return sum(count for count, _ in self.pages)

    def __iter__(self) -> Iterator[Item]:
        return chain.from_iterable(self._open(page) for _, page in self.pages)

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> list[Item]: ...
    def __getitem__(self, index: int | slice) -> Item | list[Item]:
        wanted = range(len(self))[index]
        if isinstance(wanted, int):
            return self[wanted : wanted + 1][0]
        found: dict[int, Item] = {}
        start, (low, high) = 0, sorted((wanted[0], wanted[-1])) if wanted else (0, -1)
        for count, page in self.pages:
            if start <= high and low < start + count:
                found.update(enumerate(self._open(page), start))
            start += count
        return [found[position] for position in wanted]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(self[:5])[:-1] + (f", and {len(self) - 5} more]" if len(self) > 5 else "]")

    @staticmethod
    def _open(page: Any) -> list[Item]:
        if isinstance(page, int):
            page = ReceiptPage.objects.values_list("items", flat=True).get(pk=page)
        return unpack(page)


@dataclass
class Receipt:
    decision: Decision | None = field(default=None, compare=False)  # None for a preview, or if there was nothing to do.
    # Approving and correcting.
    applied: Items = field(default_factory=Items)
    stale: Items = field(default_factory=Items)
    overruled: Items = field(default_factory=Items)
    waiting: Items = field(default_factory=Items)  # For a stale or blocked value of the same record.
    remaining: Items = field(default_factory=Items)  # Staged for the same records, and not part of this decision.
    skipped: Items = field(default_factory=Items)  # Someone had decided them already.
    # Rolling back and redoing.
    restored: Items = field(default_factory=Items)
    kept: Items = field(default_factory=Items)
    # Both.
    blocked: Items = field(default_factory=Items)
    actions: Items = field(default_factory=Items)
    # How many proposals or answers changed state without a write.
    rejected: int = 0
    withdrawn: int = 0
    reopened: int = 0
    released: int = 0
    # Only a preview looks for these.
    readers: list[Reader] = field(default_factory=list, compare=False)

    def counts(self) -> dict[str, int]:
        sizes = {name: len(getattr(self, name)) for name in LISTED} | {name: getattr(self, name) for name in COUNTED}
        return {name: size for name, size in sizes.items() if size}

    @property
    def token(self) -> str:
        """Stands for what a preview showed. A rollback that is given it does just that, or nothing."""
        lists = (self.restored, self.kept, self.blocked, self.actions)
        digest = hashlib.sha256()
        for _, page in chain.from_iterable(items.pages for items in lists):
            digest.update(page if isinstance(page, bytes) else b"stored")
        return "-".join([*(str(len(items)) for items in lists[:3]), digest.hexdigest()[:24]])

    def store(self, decision: Decision) -> None:
        self.decision = decision
        pages = [(name, *page) for name in LISTED for page in getattr(self, name).pages]
        pages += [(name, count, None) for name in COUNTED if (count := getattr(self, name))]
        ReceiptPage.objects.bulk_create(
            (ReceiptPage(decision=decision, outcome=name, count=count, items=items) for name, count, items in pages),
            batch_size=20,
        )

    @classmethod
    def of(cls, decision: Decision | None) -> "Receipt":
        """A stored receipt. Its items are fetched only as they are read."""
        receipt = cls(decision)
        pages = ReceiptPage.objects.filter(decision=decision).order_by("pk") if decision else ReceiptPage.objects.none()
        for pk, name, count in pages.values_list("pk", "outcome", "count"):
            if name in COUNTED:
                setattr(receipt, name, count)
            else:
                getattr(receipt, name).pages.append((count, pk))
        return receipt


LISTED = ("applied", "restored", "kept", "stale", "overruled", "waiting", "blocked", "remaining", "skipped", "actions")
COUNTED = ("rejected", "withdrawn", "reopened", "released")
