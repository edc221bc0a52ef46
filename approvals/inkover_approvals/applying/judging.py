"""Whether the proposals for one record may be applied. Pure: promises 3 and 4, with no database."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from inkover_approvals.selection import Open
from inkover_staging import ledger
from inkover_staging.columns import Text
from inkover_staging.shapes import Row

GONE = "The record no longer exists."


@dataclass(frozen=True)
class Terms:
    """What the person chose, and what they had been shown."""

    ids: set[int] | None = None
    token: int | None = None
    replace_answers: bool = False
    apply_stale: bool = False
    # Decisions made since the token. What they found in a cell, this person has not seen.
    unseen: Container[int | None] = ()
    typed: Mapping[int, Text] = field(default_factory=dict)
    how: int = ledger.APPROVED  # EDITED where the person confirms values that they typed into a file.

    def covers(self, proposal: Open) -> bool:
        return (
            (self.ids is None or proposal.id in self.ids)
            and (self.token is None or proposal.tick <= self.token)
            and (self.replace_answers or proposal.status != "overruled")
        )

    def accepts(self, proposal: Open, live: Text) -> bool:
        """Whether the person knows that this, and not what the agent read, is what they replace."""
        shown = proposal.status == "stale" and proposal.found == live and proposal.decision not in self.unseen
        if self.token is None:
            return self.apply_stale or (shown and proposal.id in self.typed)
        return self.apply_stale and shown


class Held(NamedTuple):
    """A proposal that is not applied: its line in the receipt, and the status that it takes, if any."""

    proposal: Open
    outcome: str
    reason: str
    live: Text = None
    status: str | None = None


def judge(
    proposals: list[Open], row: Row | None, marks: ledger.Marks, changing: Container[str], terms: Terms
) -> tuple[list[Open], list[Held]]:
    """Split one record's open values into those to apply and the rest. `row` has the columns that may be written."""
    if row is None:
        return [], [Held(p, "blocked", GONE, None, "stale") for p in proposals if terms.covers(p)]
    ready, held, obstacle = [], [], None
    for proposal in proposals:
        name, chosen = proposal.field, terms.covers(proposal)
        if name not in row:
            if chosen:
                held.append(Held(proposal, "blocked", f"The field {name} no longer exists, or is no longer writable."))
                obstacle = name
        elif not chosen:
            if proposal.status != "overruled":
                held.append(Held(proposal, "remaining", "It was staged for the same record.", row[name]))
                obstacle = name if row[name] != proposal.seen else obstacle
            elif terms.ids and proposal.id in terms.ids:
                held.append(Held(proposal, "overruled", "A person's answer stands in this cell.", row[name]))
        elif (live := row[name]) != proposal.seen and not terms.accepts(proposal, live):
            held.append(Held(proposal, "stale", "The live value has changed since it was read.", live, "stale"))
            obstacle = name
        elif (
            name in marks
            and not terms.replace_answers
            and ledger.overrules(marks[name], live, name in changing)
            and live != proposal.value
        ):
            held.append(Held(proposal, "overruled", "A person's answer stands in this cell.", live, "overruled"))
        else:
            ready.append(proposal)
    if obstacle and not terms.typed:
        reason = f"It belongs with the value for {obstacle}, which has to be decided first."
        return [], held + [Held(proposal, "waiting", reason, row[proposal.field]) for proposal in ready]
    return ready, held
