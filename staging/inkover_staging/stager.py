"""Judging one batch of changes against live data, answers and earlier proposals."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import orjson

from inkover_staging import ledger, ownership, readings, sql, statuses
from inkover_staging.changes import NEW, Change, by_field, names_staged, sorted_json
from inkover_staging.columns import Column, Text
from inkover_staging.datasets import BoundDataset
from inkover_staging.duplicates import Twins
from inkover_staging.models import Changeset, Proposal
from inkover_staging.reach import Reach, reaches
from inkover_staging.shapes import Row, shape_of
from inkover_staging.unapplied import enter, unapplied

COLUMNS = (
    *("status", "value", "field", "key", "op", "seen", "note"),
    *("changeset_id", "dataset_id", "table_id", "tick", "step", "reason", "confidence", "evidence"),
)
OVERRULED = "A person has answered this cell, and their value stands. Yours is listed under Disagreements."
# Takes the place of a delete's digest, which then matches nothing.
CHANGED_SINCE_READ = "changed"


class Outcome(NamedTuple):
    """What became of one value, create or delete: a proposal's status, or `unchanged`, or `invalid`."""

    status: str
    reason: str
    key: str
    field: str

    def replaced(self) -> "Outcome":
        return self._replace(status="superseded", reason="A later change replaced it.")


class Earlier(NamedTuple):
    """An open proposal of this changeset: a stored one's id, or else a row that is yet to be inserted."""

    status: str
    value: Text
    id: int | None
    row: int = 0
    outcome: int = 0


class Stager:
    def __init__(self, changeset: Changeset, dataset: BoundDataset, changes: list[Change], origin: tuple[Any, ...]):
        self.changeset, self.dataset, self.changes = changeset, dataset, changes
        self.origin = (changeset.pk, dataset.row.pk, dataset.row.table_id, *origin)
        self.outcomes: list[Outcome] = []
        self.rows: list[tuple[Any, ...]] = []
        self.superseded: dict[int, tuple[str, str]] = {}  # Stored proposals, each with its key and field.
        # By key and slot. A slot is a column's name, or else an op in a tuple, which no name can equal.
        self.earlier: dict[tuple[str, Any], Earlier] = {}
        self.rejected: dict[tuple[str, Any, Text], str] = {}
        self.creates: dict[str, Row] = {}
        self._look_up([change for change in changes if not change.error])

    def _look_up(self, changes: list[Change]) -> None:
        dataset, table = self.dataset, self.dataset.row.table_id
        keys = list({change.key: None for change in changes})
        stored = [key for key in keys if self._could_be_stored(key)]
        deletes = [change.key for change in changes if change.op == "delete"]
        names = {name for change in changes if change.op == "update" for name in change.values}
        names = set(dataset.columns) if deletes else names & set(dataset.writable)
        self.live = dataset.shape.read(stored, names, within=dataset.records())
        self.heads = ledger.heads(table, self.live)
        self.read = readings.recall(self.changeset.pk, table, self.live)
        self.reaches = reaches(dataset.shape, set(deletes) & set(self.live), dataset.organization) if deletes else {}
        mine = f"changeset_id = {self.changeset.pk} OR (status = 'rejected' AND {self._same_organization()})"
        found = unapplied(table, keys, "id, op, key, field, value, status, note, changeset_id", mine)
        for pk, op, key, name, value, status, note, changeset in found:
            slot = name if op == "update" else (op,)
            if status == "rejected":
                if changeset == self.changeset.pk or not names_staged(dataset.shape, op, name, value):
                    self.rejected[key, slot, None if op == "delete" else value] = note or ""
            else:
                self.earlier[key, slot] = Earlier(status, value, pk)
                if op == "create" and value:
                    self.creates[key] = orjson.loads(value)
        amended = {change.key for change in changes if change.op == "update"} if self.creates else set()
        waiting = [self.earlier[key, ("create",)].id for key in amended & self.creates.keys()]
        evidence = Proposal.objects.filter(sql.Among("id", waiting)).values_list("id", "evidence") if waiting else ()
        self.evidence: dict[int | None, Any] = dict(evidence)
        self.created = self._already_created([change.key for change in changes if change.op == "create"])
        self.twins = Twins(self.changeset, dataset, [change for change in changes if change.op == "create"])
        relations = [column for column in (*dataset.shape.key_columns, *dataset.writable.values()) if column.related]
        self.targets = {column.name: self._find_targets(column, changes) for column in relations}

    def _already_created(self, keys: list[str]) -> dict[str, tuple[str, Text]]:
        """A run that is resumed stages its creates again, and a person may have approved them in between."""
        applied = self.changeset.proposals.filter(
            sql.Among("key", keys), table=self.dataset.row.table_id, op="create", status__in=["approved", "corrected"]
        )
        found = applied.values_list("key", "status", "value") if keys else ()
        return {key: (status, value) for key, status, value in found}

    def _same_organization(self) -> str:
        organization = self.changeset.organization_id
        return f"changeset_id IN (SELECT id FROM {Changeset._meta.db_table} WHERE organization_id = {organization})"

    def _could_be_stored(self, key: str) -> bool:
        return not key.startswith(NEW) or (len(keys := self.dataset.shape.key_columns) == 1 and keys[0].is_text)

    def _find_targets(self, column: Column, changes: Iterable[Change]) -> tuple[Column, set[str]]:
        """The column, and which of the records that it is to name are visible or staged in this changeset."""
        wanted = {key for change in changes for key in column.targets(change.values.get(column.name))}
        choices = ownership.choices_for(column, self.dataset.organization)
        found = ownership.present(column, {key for key in wanted if not key.startswith(NEW)}, choices)
        if missing := wanted - found:
            staged = self.changeset.proposals.filter(
                sql.Among("key", missing),
                table__label=shape_of(column.field.related_model).table,
                op="create",
                status__in=["pending", "approved", "corrected"],
            )
            found.update(staged.values_list("key", flat=True))
        return column, found

    def run(self) -> list[Outcome]:
        for change in self.changes:
            if change.error:
                names = change.values if change.op == "update" and change.values else [""]
                self.outcomes += [Outcome("invalid", change.error, change.key, str(name)) for name in names]
            elif change.op == "delete":
                self._delete(change)
            elif change.op == "create":
                self._create(change)
            elif change.key in self.creates:
                self._amend(change)
            else:
                self._update(change)
        return self.outcomes

    def save(self) -> None:
        statuses.move(list(self.superseded), "superseded", decided_by=None)
        sql.insert(Proposal, COLUMNS, self.rows)
        keys = list({row[3]: None for row in self.rows if row[0] != "superseded"})
        enter(self.changeset.pk, self.dataset.row.table_id, keys)
        self.twins.save()
        tally = Counter([(row[2], row[0]) for row in self.rows])
        statuses.count(
            {(self.changeset.pk, self.dataset.row.pk, name, status): n for (name, status), n in tally.items()}
        )

    def _tell(self, status: str, reason: str, key: str, name: str = "") -> None:
        self.outcomes.append(Outcome(status, reason, key, name))

    def _no_record(self, key: str) -> str:
        return f"{self.dataset.name} has no record with the key {key!r}."

    def _fault(self, change: Change, name: str) -> str | None:
        if change.errors and name in change.errors:
            return f"{name}: {change.errors[name]}"
        if name in self.targets:
            column, found = self.targets[name]
            own = shape_of(column.field.related_model).table == self.dataset.shape.table
            for key in column.targets(change.values[name]):
                if key not in found and not (own and key in self.creates):
                    return f"{name}: There is no {column.field.related_model._meta.verbose_name} with the key {key!r}."
        return None

    def _update(self, change: Change) -> None:
        key, changing = change.key, self.dataset.registration.changing
        row, marks = self.live.get(key), self.heads.get(key, ledger.NO_HEAD)[1]
        seen = self._seen(change, row or {})
        for name, value in change.values.items():
            if (change.errors or self.targets) and (fault := self._fault(change, name)):
                self._tell("invalid", fault, key, name)
            elif row is None:
                self._tell("invalid", self._no_record(key), key, name)
            elif value == (live := row[name]):
                self._supersede(key, name)
                self._tell("unchanged", "It already has this value.", key, name)
            elif (mark := marks.get(name)) is None or mark[1] < ledger.APPROVED:
                self._propose(change, name, "pending", value, seen[name])
            elif ledger.overrules(mark, live, name in changing):
                self._propose(change, name, "overruled", value, seen[name])
            else:
                lapsed = None if mark[0] == live else f"A person's answer, {mark[0]!r}, lapsed: other code changed it."
                self._propose(change, name, "pending", value, seen[name], lapsed)

    def _seen(self, change: Change, row: Row) -> Row:
        read = self.read.get(change.key)
        return row | (read or {}) | (change.seen or {}) if read or change.seen else row

    def _create(self, change: Change) -> None:
        if faults := [fault for name in change.values if (fault := self._fault(change, name))]:
            self._tell("invalid", " ".join(faults), change.key)
        elif (made := self.created.get(change.key)) and made[1] == sorted_json(change.values):
            self._tell(made[0], "This changeset has already created it.", change.key)
        elif made and change.key.startswith(NEW):
            self._tell("invalid", "That ref names a record which this changeset has already created.", change.key)
        elif twin := self.twins.refusal(change.key, change.values, change.source):
            self._tell(*twin, change.key)
        elif change.key in self.live:
            self._tell("invalid", f"{self.dataset.name} already has a record with the key {change.key!r}.", change.key)
        elif self._propose(change, ("create",), "pending", sorted_json(change.values), None):
            self._remember(change, change.values)

    def _remember(self, change: Change, values: Row) -> None:
        if (before := self.creates.get(change.key)) not in (None, values):
            self.twins.drop(change.key, before or {})
        self.twins.add(change.key, values, change.source)
        self.creates[change.key] = values

    def _amend(self, change: Change) -> None:
        """New values for a record that this changeset has yet to create go into that create."""
        faults = {name: self._fault(change, name) for name in change.values}
        values = self.creates[change.key] | {name: change.values[name] for name in faults if not faults[name]}
        change.about = (*change.about[:2], self._amended_evidence(change, values))
        if self._propose(change, ("create",), "pending", sorted_json(values), None):
            self._remember(change, values)
        merged = self.outcomes[-1]
        outcomes = [merged._replace(field=name) if not fault else Outcome("invalid", fault, change.key, name)
                    for name, fault in faults.items()]  # fmt: skip
        self.outcomes[-1:] = outcomes

    def _amended_evidence(self, change: Change, values: Row) -> Text:
        """A field that keeps its value keeps its evidence, and a value that was refused brings none."""
        earlier, before = self.earlier[change.key, ("create",)], self.creates[change.key]
        old = self.evidence[earlier.id] if earlier.id else orjson.loads(self.rows[earlier.row][-1] or "null")
        new = orjson.loads(change.about[2] or "{}")
        if not isinstance(new, dict) or not (by_field(old) or by_field(new)):
            return change.about[2]
        kept = {name: one for name, one in by_field(old).items() if values.get(name) == before.get(name)}
        taken = {name for name in change.values if not self._fault(change, name)}
        brought = {name: one for name, one in by_field(new).items() if name in taken}
        return sql.dumps(new | {"fields": kept | brought})

    def _delete(self, change: Change) -> None:
        key = change.key
        if (cancelled := self.creates.pop(key, None)) is not None:
            self.twins.drop(key, cancelled)
            self._supersede(key, ("create",))
            self._tell("unchanged", "This cancels the create that was staged before it.", key)
        elif (reach := self.reaches.get(key)) is None:
            self._tell("invalid", self._no_record(key), key)
        else:
            summary = sql.dumps(reach.summary())
            self._propose(change, ("delete",), "pending", summary, self._digest(change, reach), reach.blocked)

    def _digest(self, change: Change, reach: Reach) -> str:
        row, stamps = self.live[change.key], {column.name for column in self.dataset.shape.auto_now}
        same = all(row[name] == text for name, text in self._seen(change, row).items() if name in row.keys() - stamps)
        return reach.digest() if same else CHANGED_SINCE_READ

    def _propose(self, change: Change, slot: Any, status: str, value: Text, seen: Text, note: Text = None) -> bool:
        """Stage it, unless a person rejected it or it is staged already. Returns whether it now stands."""
        key, (op, name) = change.key, ("update", slot) if type(slot) is str else (slot[0], "")
        if self.rejected and (why := self.rejected.get((key, slot, None if op == "delete" else value))) is not None:
            self._tell("rejected", f"A person has rejected this{f': {why}' if why else '.'}", key, name)
            return False
        reason = OVERRULED if status == "overruled" else note or ""
        if earlier := self.earlier.get((key, slot)):
            if earlier.value == value and earlier.status == status:
                self._tell(status, reason or "It is already staged.", key, name)
                return True
            self._supersede(key, slot)
        self.earlier[key, slot] = Earlier(status, value, None, len(self.rows), len(self.outcomes))
        self.rows.append((status, value, name, key, op, seen, note, *self.origin, *change.about))
        self.outcomes.append(Outcome(status, reason, key, name))
        return True

    def _supersede(self, key: str, slot: Any) -> None:
        if (earlier := self.earlier.pop((key, slot), None)) is None:
            return
        if earlier.id is not None:
            self.superseded[earlier.id] = key, slot if type(slot) is str else ""
            return
        self.rows[earlier.row] = ("superseded", *self.rows[earlier.row][1:])
        if self.outcomes[earlier.outcome].status != "invalid":
            self.outcomes[earlier.outcome] = self.outcomes[earlier.outcome].replaced()
