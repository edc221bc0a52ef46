"""History in words: who wrote a cell, for which run and over what, and who decided about a changeset."""

from dataclasses import dataclass
from datetime import datetime

import orjson
from django.db.models import Q

from inkover_approvals import cells
from inkover_approvals.desk import values
from inkover_approvals.desk.names import Names, is_whole
from inkover_staging import alterations, ledger
from inkover_staging.columns import Column, Text
from inkover_staging.datasets import BoundDataset
from inkover_staging.models import Changeset, Decision, LedgerEntry, Proposal, Verb

ENTRIES = 500
DECISIONS = 50
WRITES = {
    ledger.OUTSIDE: "Changed by other code",
    ledger.DERIVED: "Set by the model's own code, in a save by {}",
    ledger.APPROVED: "Approved by {}",
    ledger.CORRECTED: "Corrected by {}",
    ledger.EDITED: "Edited by {}",
    ledger.RELEASE: "Answer released by {}",
}
LIFTS = {Verb.ROLL_BACK.value: "Rolled back by {}", Verb.REDO.value: "Redone by {}", Verb.UNDO.value: "Undone by {}"}
REVIEWS = {
    Verb.APPROVE.value: "Approved by {}",
    Verb.CORRECT.value: "Corrected by {}",
    Verb.REJECT.value: "Rejected by {}",
}


@dataclass
class Line:
    what: str
    before: Text = None
    after: Text = None
    at: datetime | None = None
    decision: int | None = None
    changeset: Changeset | None = None
    taken_back: bool = False
    change: tuple[str, str] | None = None


def of(dataset: BoundDataset, key: str, column: Column, live: Text) -> list[Line]:
    """Newest first, from the record's latest entries."""
    entries = LedgerEntry.objects.filter(table=dataset.row.table_id, key=key).select_related("decision", "changeset")
    latest = list(entries.order_by("-number")[:ENTRIES])[::-1]
    altered = alterations.of(dataset.row.table_id)
    parsed = [
        cells.Entry(
            e.number, e.changeset_id, e.decision_id, e.cause, orjson.loads(altered.writes(e.pk, e.writes) or "null")
        )
        for e in latest
    ]
    cell = cells.replay(parsed).get(column.name)
    lifted = {write.number for write in cell.writes if not cell.stands(write)} if cell else set()
    lines: list[Line] = []
    for entry, read in zip(latest, parsed, strict=True):
        if entry.decision.organization_id != dataset.row.organization_id:
            continue  # The record belonged to another organization then.
        for name, before, after, how, *_ in read.writes or ():
            if name == column.name and (how != ledger.OUTSIDE or before != after):
                _meet(lines, before)
                what = WRITES.get(how) or LIFTS.get(entry.decision.verb, "Changed by {}")
                about = (entry.decision.at, entry.decision_id, entry.changeset, entry.number in lifted)
                lines.append(Line(what.format(entry.decision.actor_name), before, after, *about))
    _meet(lines, live)
    names = Names(dataset.organization)
    names.want(column, *(text for line in lines for text in (line.before, line.after)))
    for line in lines:
        if line.before != line.after:
            line.change = values.diff(
                names.of(column, line.before), names.of(column, line.after), whole=is_whole(column)
            )
    erased = [Line("Earlier history was erased")] * any(entry.writes is None for entry in latest)
    return lines[::-1] + erased


def decisions_on(changeset: Changeset) -> list[tuple[Decision, str]]:
    """The latest, with those that span other changesets too, and what to call each."""
    words = REVIEWS | LIFTS
    # As text, since SQLite has no lookup for a member of a JSON list.
    spanning = Q(changeset=None, covers__regex=f"[^0-9]{changeset.pk}[^0-9]")
    found = changeset.organization.decisions.filter(Q(changeset=changeset) | spanning, verb__in=words)
    return [(one, words[one.verb].format(one.actor_name)) for one in found.order_by("-tick")[:DECISIONS]]


def typed_into(proposals: list[Proposal]) -> dict[int | None, dict[str, Text]]:
    """For each corrected create, what the person typed. Its proposal keeps only what was proposed."""
    made = {
        (p.pk, p.decision_id, p.table_id, p.final) for p in proposals if p.op == "create" and p.status == "corrected"
    }
    entries = LedgerEntry.objects.filter(cause__in=[pk for pk, *_ in made])
    return {
        cause: {name: after for name, _, after, how, *_ in orjson.loads(writes or "[]") if how == ledger.CORRECTED}
        for writes, cause, *rest in entries.values_list("writes", "cause", "decision", "table", "key")
        if (cause, *rest) in made
    }


def _meet(lines: list[Line], found: Text) -> None:
    if lines and lines[-1].after != found:
        lines.append(Line(WRITES[ledger.OUTSIDE], lines[-1].after, found))
