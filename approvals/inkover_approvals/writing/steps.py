"""What the planners hand to the writer: one step for each record, the same for both ways of writing."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, NamedTuple

from inkover_staging.shapes import Ref, Row, Shape


@dataclass(slots=True, eq=False)
class Step:
    op: Literal["update", "insert", "restore", "remove"]
    shape: Shape
    key: str  # An insert's is replaced by the one that the record gets.
    values: Row
    # Only for a rollback: the columns that the model's own code may still derive. Every other one ends as planned.
    loose: Collection[str] | None = None
    # Where the model's own code ran, or the record is new: the whole record as it was, and as it turned out.
    before: Row | None = None
    after: Row | None = None
    # A remove that only follows from another, as a cascade does. It does not go through the model's delete().
    follows: bool = False

    @property
    def ref(self) -> Ref:
        return self.shape.table, self.key


class Trouble(NamedTuple):
    """Why a step cannot be taken."""

    reason: str
    columns: tuple[str, ...] = ()  # Those at fault, if that is known.
    lasting: bool = False  # Whether it stays so whatever else this decision writes.


Troubles = dict[Step, Trouble]
