"""What the queue shows: a card for each record, an item for each cell, and a choice for each distinct value."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass, field
from html import escape
from itertools import pairwise
from typing import Any

from django.urls import NoReverseMatch, reverse
from django.utils.html import format_html, format_html_join
from django.utils.safestring import mark_safe

from inkover_approvals.actions import SUGGESTION
from inkover_approvals.desk import history, values
from inkover_approvals.desk.groups import Group
from inkover_approvals.desk.names import Names, changeset_label, is_whole, names_new_record, title_column
from inkover_approvals.desk.scope import NUMBER, SHOWN, Scope
from inkover_approvals.desk.sources import Sources, fields_of
from inkover_staging import unapplied
from inkover_staging.changes import NEW
from inkover_staging.columns import Column, Text
from inkover_staging.datasets import BoundDataset
from inkover_staging.models import OPEN, Changeset, Decision, Op, Proposal, Status
from inkover_staging.reach import Reach, reaches
from inkover_staging.shapes import Row

CONTEXT = 14
UNSURE = 0.7
LABELS = {"create": "New record", "delete": "Delete"}


@dataclass
class Choice:
    """One value, with every proposal of it. The first is the one that is decided."""

    proposals: list[Proposal]
    html: str = ""
    change: str = ""
    why: str = ""

    @property
    def id(self) -> str:
        return str(self.proposals[0].pk)

    @property
    def knowingly(self) -> bool:
        """Whether taking it replaces something that the agent did not read, or a person's answer."""
        return self.proposals[0].status != Status.PENDING


@dataclass
class Item:
    choices: list[Choice]
    label: str = ""
    old: str = ""
    read: str = ""  # What the agent read, if the live value is now another.
    notes: list[str] = field(default_factory=list)
    outcome: str = ""
    correctable: bool = False
    cut: bool = False
    group: Group | None = None
    record: str = ""
    dataset: str = ""  # Only where neither a card nor a filter says it.

    @property
    def first(self) -> Proposal:
        return self.choices[0].proposals[0]

    @property
    def size(self) -> str:
        return f"{self.group.size:,}" if self.group and self.group.size > 1 else ""

    @property
    def name(self) -> str:
        return f"{self.label} of {f'{self.size} records' if self.size else self.record}"

    @property
    def ids(self) -> str:
        return " ".join(str(proposal.pk) for choice in self.choices for proposal in choice.proposals)


@dataclass
class Card:
    dataset: str
    dataset_id: int | None
    key: str
    title: str
    exists: bool
    items: list[Item]
    context: str


def _slot(proposal: Proposal) -> tuple[Any, ...]:
    return proposal.table_id, proposal.key, proposal.op, proposal.field, proposal.op == Op.CREATE and proposal.value


class Listing:
    """Reads all that some proposals need in a fixed number of queries for each dataset."""

    def __init__(self, scope: Scope, proposals: list[Proposal]) -> None:
        self.scope, self.proposals = scope, proposals
        self.rows: dict[tuple[int | None, str], Row] = {}
        self.reaches: dict[tuple[int | None, str], Reach] = {}
        self.open: dict[tuple[Any, ...], list[Proposal]] = defaultdict(list)
        by_dataset = defaultdict(list)
        for proposal in proposals:
            by_dataset[proposal.dataset_id].append(proposal)
        for pk, its in by_dataset.items():
            if pk and (dataset := scope.datasets[pk]):
                self._read_records(dataset, its)
                self._read_rivals(dataset, its)
        self.typed = history.typed_into(proposals)
        everyone = [*proposals, *(rival for rivals in self.open.values() for rival in rivals)]
        self.changesets = Changeset.objects.in_bulk({proposal.changeset_id for proposal in everyone})
        self.names = Names(scope.organization, self.changesets.keys())
        self._want_names(everyone)
        self.sources = Sources(scope.organization, everyone)
        self.runs = {pk: run_url(changeset) for pk, changeset in self.changesets.items()}
        decisions = {p.decision_id for p in proposals if p.decision_id and p.status not in OPEN}
        self.decisions = Decision.objects.in_bulk(decisions)

    def _read_records(self, dataset: BoundDataset, proposals: list[Proposal]) -> None:
        keys = {p.key for p in proposals if p.op != Op.CREATE}
        rows = dataset.shape.read(dataset.owned(keys), dataset.columns)
        self.rows |= {(dataset.row.pk, key): row for key, row in rows.items()}
        if doomed := {p.key for p in proposals if p.op == Op.DELETE and p.status in OPEN} & rows.keys():
            found = reaches(dataset.shape, doomed, dataset.organization)
            self.reaches |= {(dataset.row.pk, key): reach for key, reach in found.items()}

    def _read_rivals(self, dataset: BoundDataset, proposals: list[Proposal]) -> None:
        if self.scope.status in OPEN:
            found = unapplied.on_table(dataset.row.table_id, {p.key for p in proposals})
            found = found.filter(status__in={*SHOWN, self.scope.status})
            for rival in found.filter(dataset__in=self.scope.names, tick__lte=self.scope.token):
                self.open[_slot(rival)].append(rival)

    def _dataset(self, proposal: Proposal) -> BoundDataset | None:
        return self.scope.datasets.get(proposal.dataset_id or 0)

    def _column(self, proposal: Proposal, name: str | None = None) -> Column | None:
        dataset = self._dataset(proposal)
        return dataset.columns.get(name or proposal.field) if dataset else None

    def _want_names(self, proposals: list[Proposal]) -> None:
        for proposal in proposals:
            cells = list(self.rows.get((proposal.dataset_id, proposal.key), {}).items())
            if proposal.op == Op.UPDATE:
                cells += [(proposal.field, text) for text in (proposal.value, proposal.seen, proposal.final)]
            elif proposal.op == Op.CREATE:
                cells += [*json.loads(proposal.value or "{}").items(), *self.typed.get(proposal.pk, {}).items()]
            for name, text in cells:
                self.names.want(self._column(proposal, name), text)

    def cards(self) -> list[Card]:
        records: dict[tuple[Any, ...], dict[Any, list[Proposal]]] = defaultdict(lambda: defaultdict(list))
        for proposal in self.proposals:
            slot = _slot(proposal) if self.scope.status in OPEN else proposal.pk
            records[proposal.table_id, proposal.key, _slot(proposal)[-1]][slot].append(proposal)
        return [self._card([self.item(matched) for matched in slots.values()]) for slots in records.values()]

    def _card(self, items: list[Item]) -> Card:
        first = items[0].first
        for earlier, later in reversed(list(pairwise(items))):  # Values staged together give their reason once.
            if len(earlier.choices) == len(later.choices) == 1 and earlier.choices[0].why == later.choices[0].why:
                later.choices[0].why = ""
        row, name = self.rows.get((first.dataset_id, first.key), {}), self.scope.names.get(first.dataset_id or 0, "")
        return Card(name, first.dataset_id, first.key, self.title(first), bool(row), items, self._context(items, row))

    def _context(self, items: list[Item], row: Row) -> str:
        """The rest of the record, with what waits for its other cells in pencil."""
        first = items[0].first
        if (dataset := self._dataset(first)) is None:
            return ""
        title = title_column(dataset)
        told = {item.first.field for item in items}
        told |= {column.name for column in dataset.shape.key_columns if not column.related}
        shown, left_out = [], 0
        for name in [name for name in row if name not in told]:
            waiting = self.open.get((first.table_id, first.key, "update", name, False))
            column = dataset.columns[name]
            if waiting:
                newest = max(waiting, key=lambda proposal: proposal.pk)
                text = self.names.glance(column, newest.value, newest.changeset_id)
                shown.append((name, values.pencil(values.brief(text))))
            elif title and name == title.name:
                continue
            elif len(shown) < CONTEXT:
                shown.append((name, values.brief(self.names.glance(column, row[name]))))
            else:
                left_out += 1
        html = format_html_join("", "<span><b>{}</b> {}</span>", shown)
        return format_html("{}<b>and {} more fields</b>", html, left_out) if left_out else html

    def title(self, proposal: Proposal) -> str:
        if proposal.op == Op.ACTION:
            return "Outside action"
        dataset, row = self._dataset(proposal), self.rows.get((proposal.dataset_id, proposal.key), {})
        row = json.loads(proposal.value or "{}") if proposal.op == Op.CREATE else row
        name = row.get(column.name) if dataset and (column := title_column(dataset)) else None
        if not name and dataset and proposal.op == Op.CREATE:
            name = ", ".join(filter(None, (row.get(c.name) for c in dataset.business_key if c.name in dataset.columns)))
        return (name or "").strip()[:100] or (
            "New record" if proposal.key.startswith(NEW) else f"Record {proposal.key}"
        )

    def item(self, matched: list[Proposal], group: Group | None = None) -> Item:
        """The newest that matches the filters leads. Other runs' values follow, whether or not they match."""
        matched = sorted(matched, key=lambda proposal: -proposal.pk)
        rivals = [] if group else [p for p in self.open.get(_slot(matched[0]), ()) if p not in matched]
        by_value: dict[tuple[Text, int | None], list[Proposal]] = defaultdict(list)
        for proposal in [*matched, *sorted(rivals, key=lambda proposal: -proposal.pk)]:
            value = None if proposal.op == Op.DELETE else proposal.value
            within = proposal.changeset_id if names_new_record(self._column(proposal), value) else None
            by_value[value, within].append(proposal)
        item = Item([Choice(same, why=self._why(same, group)) for same in by_value.values()], group=group)
        first = item.first
        item.label, item.record = LABELS.get(first.op, first.field), self.title(first)
        item.notes = list(dict.fromkeys(p.note for same in by_value.values() for p in same if p.note))
        if decision := self.decisions.get(first.decision_id):
            item.outcome = f"{first.get_status_display().capitalize()} by {decision.actor_name}"
        {"update": self._update, "create": self._create, "delete": self._delete, "action": self._action}[first.op](item)
        return item

    def _update(self, item: Item) -> None:
        first, column = item.first, self._column(item.first)
        if column is None:
            item.old = values.HIDDEN
            for choice in item.choices:
                choice.html = values.HIDDEN
            return
        row, whole = self.rows.get((first.dataset_id, first.key)), is_whole(column)
        old = row[first.field] if row and first.status in OPEN and not item.group else first.seen
        if old != first.seen:
            item.read = values.show(self.names.of(column, first.seen))
        if row is None and first.status in OPEN and not item.notes and not item.group:
            item.notes.append("The record no longer exists.")
        for choice in reversed(item.choices):
            proposal = choice.proposals[0]
            new = first.final if first.status == Status.CORRECTED else proposal.value
            named = self.names.of(column, new, proposal.changeset_id)
            item.old, choice.html = values.diff(self.names.of(column, old), named, whole=whole)
            choice.change = "" if column.related or column.field.choices else _change(old, new)
            item.cut = item.cut or max(len(old or ""), len(new or "")) > values.MOST
        item.correctable = row is not None or bool(item.size)  # A group outlives its first record.

    def _create(self, item: Item) -> None:
        fields = json.loads(item.first.value or "{}").items()
        shown = [
            (name, self.names.of(column, text, item.first.changeset_id))
            for name, text in fields
            if (column := self._column(item.first, name))
        ]
        item.choices[0].html, item.correctable = pairs_html(shown), bool(shown)
        for name, text in self.typed.get(item.first.pk, {}).items():
            if column := self._column(item.first, name):
                item.notes.append(f"{name} was corrected to “{(self.names.of(column, text) or '')[:200]}”.")
        if not item.size and (cited := fields_of(item.first)):
            dataset, texts = self._dataset(item.first), dict(shown)
            names = [name for name in (dataset.columns if dataset else ()) if name in texts or name in cited]
            item.choices[0].html = self.sources.beside(item.first, names, texts)

    def _delete(self, item: Item) -> None:
        reach = self.reaches.get((item.first.dataset_id, item.first.key))
        summary = reach.summary() if reach else json.loads(item.first.value or "{}")
        lines = ["Deletes this record."]
        for name, verb in (("deletes", "Also deletes"), ("unlinks", "Unlinks")):
            if counts := summary.get(name):
                lines.append(f"{verb} {', '.join(f'{kind} ({count:,})' for kind, count in counts.items())}.")
        item.choices[0].html = format_html('<span class="ink-doom">{}</span>', " ".join(lines))
        if reach and reach.blocked and reach.blocked not in item.notes:
            item.notes.append(reach.blocked)

    def _action(self, item: Item) -> None:
        arguments = json.loads(item.first.value or "{}").items()
        item.choices[0].html = pairs_html([(name, _as_text(value)) for name, value in arguments])
        item.notes.append(f"Sent once approved. A rollback calls {item.first.seen}." if item.first.seen else SUGGESTION)

    def _why(self, proposals: list[Proposal], group: Group | None) -> str:
        """Each one's reason, confidence, evidence and step. A group shows those of its first, and its range."""
        lines, said = [], ""
        for proposal in proposals:
            run, changeset = self.runs[proposal.changeset_id], self.changesets[proposal.changeset_id]
            title = escape(changeset_label(changeset.title, changeset.run_number))
            url = f"{run}?step={proposal.step}#step-{proposal.step}" if proposal.step else run
            facts = [f'<a href="{escape(url)}">{title}</a>' if run else title]
            low, high = (group.lowest, group.highest) if group else (proposal.confidence,) * 2
            if low is not None:
                sure = f"{low:.0%} sure" if low == high else f"{low:.0%} to {high:.0%} sure"
                facts.insert(0, f'<span class="ink-unsure">{sure}</span>' if low < UNSURE else sure)
            reason = values.show(proposal.reason) if proposal.reason and proposal.reason != said else ""
            said = proposal.reason or ""
            line = f'{reason}<span class="ink-from">{" · ".join(facts)}</span>'
            if cited := fields_of(proposal):
                if group and group.size > 1:  # The first one's source says nothing of the others'.
                    line += "Open its records to see the source of each."
                elif proposal.field in cited and self._column(proposal):
                    line += self.sources.of(proposal, proposal.field)
            elif proposal.evidence is not None:
                line += f"<details><summary>Evidence</summary>{values.show(_as_text(proposal.evidence))}</details>"
            lines.append(f"<div>{line}</div>")
        return mark_safe("".join(lines))


def run_url(changeset: Changeset) -> str:
    try:
        return reverse("admin:inkover_agents_run_change", args=[changeset.run_number]) if changeset.run_number else ""
    except NoReverseMatch:
        return ""


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def pairs_html(pairs: list[tuple[str, Text]]) -> str:
    lines = format_html_join("", "<dt>{}</dt><dd>{}</dd>", ((name, values.show(text)) for name, text in pairs))
    return format_html('<dl class="ink-pairs">{}</dl>', lines)


def _change(old: Text, new: Text) -> str:
    if not (old and new and re.match(NUMBER, old) and re.match(NUMBER, new) and float(old)):
        return ""
    share = (float(new) - float(old)) / abs(float(old))
    return f"{share:+,.{0 if abs(share) >= 0.1 else 1}%}" if share else ""
