"""A run's step log, which is also its checkpoint.

A step with a key happens once. A resumed run starts from the top, finds those steps here, and does only the rest.
"""

from typing import Any

from django.db import IntegrityError, transaction

from inkover_agents.endings import LeaseLost
from inkover_agents.models import Run, RunStatus, Step
from inkover_staging import sql
from inkover_staging.fence import bookkeeping


class Journal:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.resumed = run.logged > 0
        self.lease = Run._meta.get_field("lease").get_db_prep_value(run.lease, transaction.get_connection())

    def recall(self, key: str) -> Step | None:
        return Step.objects.filter(run=self.run.pk, key=key).first() if self.resumed else None

    def say(self, text: str) -> None:
        """Show what the model has written so far, until the next step."""
        held = Run.objects.filter(pk=self.run.pk, lease=self.run.lease, status=RunStatus.RUNNING)
        with bookkeeping():
            held.exclude(saying=text).update(saying=text)

    def write(self, **fields: Any) -> Step:
        """Raises LeaseLost, and so undoes the caller's transaction, if another worker has taken over."""
        with bookkeeping(), transaction.atomic(savepoint=False):
            numbered = sql.fetch(
                f"UPDATE {Run._meta.db_table} SET logged = logged + 1, saying = '' "
                "WHERE id = %s AND lease = %s RETURNING logged",
                [self.run.pk, self.lease],
            )
            if not numbered:
                raise LeaseLost
            try:
                return Step.objects.create(run_id=self.run.pk, number=numbered[0][0], **fields)
            except IntegrityError:
                raise ValueError(f"This run already has a step with the key {fields['key']!r}.") from None
