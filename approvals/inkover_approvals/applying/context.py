"""What applying updates, creates and deletes for one changeset has in common."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from operator import attrgetter
from typing import Any

from inkover_approvals.acts import Act
from inkover_approvals.applying.judging import Held, Terms
from inkover_approvals.rivals import Rivals
from inkover_approvals.selection import Open
from inkover_staging import sql, statuses
from inkover_staging.changes import NEW
from inkover_staging.columns import ManyColumn, Text
from inkover_staging.datasets import BoundDataset
from inkover_staging.models import Changeset, Op, Status
from inkover_staging.shapes import Row, shape_of

# A proposal, the value that it replaced, and the one that was written.
Applied = tuple[Open, Text, Text]


@dataclass(eq=False)
class Applying:
    """One dataset's share of an approval."""

    act: Act
    changeset: Changeset
    dataset: BoundDataset
    terms: Terms

    @cached_property
    def rivals(self) -> Rivals:
        return Rivals(self.act, self.dataset.row.table_id, besides=self.changeset.pk)

    def applied(self, proposals: Sequence[Open], record: Callable[[], Sequence[Applied]]) -> None:
        """Mark proposals as decided, and have `record` enter them in the ledger while the database is at that."""
        if not proposals:
            return
        act, name, typed = self.act, self.dataset.name, self.terms.typed
        left = Counter(map(attrgetter("field", "status"), proposals))
        buckets = {(self.changeset.pk, self.dataset.row.pk, *bucket): count for bucket, count in left.items()}
        ids, status = [proposal.id for proposal in proposals], Status.CORRECTED if typed else Status.APPROVED
        with sql.Backlog([partial(statuses.move_known, ids, buckets, status, act.decision.pk)]).meanwhile():
            done = record()
            act.receipt.applied.add([(p.id, name, p.key, p.field, before, after, p.op) for p, before, after in done])
            finals = [(after, p.id) for p, _, after in done if typed or p.op == "create"]
        statuses.annotate(["final"], finals)
        self.rivals.supersede(proposals, typed, shown_until=self.terms.token)
        act.happened = True
        act.advance(len(done))

    def hold(self, held: Sequence[Held]) -> None:
        """Report what was not applied, and keep the cause with each proposal for its next reviewer."""
        act, items, moves = self.act, defaultdict(list), defaultdict(list)
        for one in held:
            items[one.outcome].append(one.proposal.item(self.dataset.name, one.live, one.reason))
            if one.status:
                moves[one.status].append(one.proposal.id)
        for outcome, listed in items.items():
            getattr(act.receipt, outcome).add(listed)
        for status, ids in moves.items():
            statuses.move(ids, status, decision=act.decision)
        noted = [one for one in held if one.outcome in ("stale", "blocked")]
        statuses.annotate(["found", "note"], [(one.live, one.reason, one.proposal.id) for one in noted])
        act.happened = act.happened or bool(items.keys() - {"remaining"})

    def resolve(self, rows: Sequence[Row]) -> list[Row | str]:
        """Each row with real keys for the staged records that it names, or else why that cannot be yet."""
        relations = [column for column in self.dataset.columns.values() if column.related]
        resolved: list[Row | str] = list(rows)
        for column in relations:
            table, name = shape_of(column.field.related_model).table, column.name
            staged = {key for row in rows for key in column.targets(row.get(name)) if key.startswith(NEW)}
            known = self._created(column, table, staged) if staged else {}
            for position, row in enumerate(resolved) if known else ():
                if isinstance(row, str) or staged.isdisjoint(keys := column.targets(row.get(name))):
                    continue
                real = [known.get(key, key) for key in keys]
                if None in real:
                    resolved[position] = f"{name}: the new record that it names has not been approved."
                else:
                    resolved[position] = row | {name: column.join(real) if isinstance(column, ManyColumn) else real[0]}
        return resolved

    def _created(self, column: Any, table: str, staged: set[str]) -> dict[str, Text]:
        """What the relation holds to name each staged record: None while that is not created."""
        creates = self.changeset.proposals.filter(sql.Among("key", staged), table__label=table, op=Op.CREATE)
        known: dict[str, Text] = dict.fromkeys(staged) if column.codec.encode else {}  # A text key may start so too.
        for key, status, final in creates.order_by("pk").values_list("key", "status", "final"):
            known[key] = final if status in (Status.APPROVED, Status.CORRECTED) else known.get(key)
        if not (target := column.field.target_field).primary_key:
            rows = shape_of(target.model).read(filter(None, known.values()), [target.name])
            known = {key: rows.get(str(final), {}).get(target.name) for key, final in known.items()}
        return known
