"""Promise 7, and `verify`."""

from contextlib import contextmanager

import pytest
from django.core.management import CommandError, call_command
from django.db import DatabaseError, connection, transaction

from inkover import api
from inkover_audit import guards
from inkover_audit.models import Event
from inkover_staging import stage
from inkover_staging.models import Decision, Delivery, LedgerEntry, Proposal, Tally
from tests.shop.models import Product
from tests.verbs import approved, raw_update, statuses, update


@pytest.fixture
def changeset(editor):
    return approved(editor, "products", update(Product.objects.create(name="Lamp"), name="Light"))


@pytest.mark.parametrize(
    ("model", "rewrite"),
    [
        (Event, {"actor_name": "x"}),
        (Event, {"data": {}}),
        (Decision, {"actor_name": "x"}),
        (LedgerEntry, {"key": "x"}),
        (LedgerEntry, {"writes": "[]"}),
        (Proposal, {"value": "x"}),
        (Proposal, {"field": "x"}),
    ],
)
def test_the_database_refuses_to_delete_or_rewrite_the_record(changeset, model, rewrite):
    table = model._meta.db_table
    statements = [f"DELETE FROM {table}", *[f"TRUNCATE {table} CASCADE"] * (connection.vendor == "postgresql")]
    connection.check_constraints()

    with pytest.raises(DatabaseError, match="cannot be deleted or rewritten"), transaction.atomic():
        model.objects.update(**rewrite)
    for statement in statements:
        with pytest.raises(DatabaseError, match="cannot be deleted or rewritten"), transaction.atomic():
            connection.cursor().execute(statement)


def test_the_log_outlives_the_user(changeset, editor):
    api.rollback(changeset, actor=editor)
    editor.delete()

    assert list(Event.objects.order_by("pk").values_list("name", "actor_name")) == [
        (name, "editor")
        for name in ("changeset.opened", "changeset.staged", "proposals.approved", "changeset.rolled_back")
    ]


def test_verify_passes_and_counts_outside_writes(changeset, capsys):
    raw_update(Product.objects.get(), name="Other")
    call_command("verify")

    assert "1 ledger entries agree.\nOther code has since changed 1 values" in capsys.readouterr().out


@contextmanager
def unguarded():
    connection.check_constraints()
    guards.remove(connection)
    yield


DAMAGE = {
    "its write stands": lambda: Proposal.objects.update(status="rolled_back"),
    "not in the ledger": lambda: LedgerEntry.objects.all().delete(),
    "disagrees with its history": lambda: LedgerEntry.objects.update(marks='{"name": ["x", 2, 1]}'),
    "have a gap": lambda: LedgerEntry.objects.update(number=2),
    "tallies disagree": lambda: Tally.objects.update(count=9),
    "list of unapplied records": lambda: Proposal.objects.update(status="pending"),
}


@pytest.mark.parametrize("words", DAMAGE)
def test_verify_names_what_is_wrong(changeset, damaged, capsys, words):
    with unguarded():
        DAMAGE[words]()

    with pytest.raises(CommandError, match="problems"):
        call_command("verify")
    assert words in capsys.readouterr().err


def test_an_outside_action_goes_through_the_outbox_and_has_its_own_line(editor):
    changeset = api.open_changeset(title="Calls", actor=editor)
    for tool, undo in (("tag", "untag"), ("book", "cancel"), ("email", None)):
        stage.stage_action(changeset, tool, {"id": 1}, undo=undo, actor=editor)

    assert api.approve(changeset, actor=editor).counts() == {"actions": 2, "blocked": 1}
    Delivery.objects.filter(proposal__field="book").update(state="sent", attempts=1)
    preview = api.preview_rollback(changeset, actor=editor)
    assert api.rollback(changeset, actor=editor, token=preview.token).counts() == {"actions": 2, "withdrawn": 1}

    outbox = Delivery.objects.order_by("pk").values_list("proposal__field", "state", "undoes__state")
    assert list(outbox) == [("tag", "cancelled", None), ("book", "sent", None), ("book", "waiting", "sent")]
    api.redo(changeset, actor=editor)
    assert (statuses(changeset), Delivery.objects.count()) == (["approved", "approved", "pending"], 5)
