"""What an export held, worked out from the ledger: nothing else writes to an imported file's table."""

import orjson
from django.db.models import Q

from inkover_audit.models import Event
from inkover_staging import alterations, changesets, ledger
from inkover_staging.columns import Text
from inkover_staging.models import Dataset, LedgerEntry, Op, Proposal, Status
from inkover_staging.shapes import Row


class Original:
    def __init__(self, dataset: Dataset, export: Event) -> None:
        about, self.table = export.data or {}, dataset.table_id
        self.tick, self.altered = about["tick"], alterations.of(self.table)
        self.overwritten: dict[str, Row] = {}  # By key: what has been written over since.
        self.unconfirmed: set[tuple[str, str, Text]] = self._unconfirmed() if about["effective"] else set()
        self.organization, self.followed = dataset.organization, self.tick

    def catch_up(self) -> None:
        """Call it after reading live values, so that each write that they show is known here too."""
        if (now := changesets.current_token(self.organization.pk)) == self.followed:
            return
        later = self.organization.decisions.filter(tick__gt=self.followed, tick__lte=now).values("pk")
        entries = LedgerEntry.objects.filter(table=self.table, decision__in=later).order_by("pk")
        self.followed = now
        for pk, key, writes in entries.values_list("pk", "key", "writes").iterator(2000):
            for name, before, *_ in orjson.loads(self.altered.writes(pk, writes) or "[]"):
                self.overwritten.setdefault(key, {}).setdefault(name, before)

    def row(self, key: str, live: Row | None) -> Row | None:
        """The record's live values at that time. None if it was not there; if it is gone, those that are known."""
        then = self.overwritten.get(key, {})
        if then.get(ledger.EXISTS, live and ledger.PRESENT) is None:
            return None
        return (live or {}) | {name: text for name, text in then.items() if name != ledger.EXISTS}

    def _unconfirmed(self) -> set[tuple[str, str, Text]]:
        """The values that may have been pending then: they still are, or stopped being so later."""
        undecided = Q(decision=None, status__in=[Status.PENDING, Status.SUPERSEDED, Status.OVERRULED])
        staged = Proposal.objects.filter(table=self.table, op=Op.UPDATE, tick__lte=self.tick)
        staged = staged.filter(undecided | Q(decision__tick__gt=self.tick))
        found = staged.values_list("pk", "key", "field", "value").iterator(2000)
        return {(key, *self.altered.since_proposal(pk).cell(name, value)) for pk, key, name, value in found}
