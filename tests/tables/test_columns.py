import datetime

import pytest
from django.db import connection

from inkover import api
from inkover_approvals.verify import verify
from inkover_audit.models import Event
from inkover_staging import changesets, datasets, errors, tokens
from inkover_staging.models import LedgerEntry, Token

TABLE = "id,size,name\na,12,Al\nb,16,Bo\nc,,Cy\n"


@pytest.fixture(autouse=True)
def table(load):
    load(TABLE, key="id")
    yield
    assert verify().problems == []


def test_a_new_column_starts_empty_and_takes_values(editor, export, propose):
    deleted = propose({"op": "delete", "key": "c"}, approve=True)
    api.add_column("table", "note", actor=editor)
    api.add_column("table", "day", type="date", actor=editor)
    propose({"key": "a", "values": {"note": "new", "day": "2026-03-01"}}, approve=True)
    api.rollback(deleted, actor=editor)
    assert export() == "id,size,name,note,day\na,12,Al,new,2026-03-01\nb,16,Bo,,\nc,,Cy,,\n"
    assert next(api.read("table", actor=editor)).live["day"] == datetime.date(2026, 3, 1)


@pytest.mark.parametrize(
    ("change", "name", "after"),
    [
        ({"name": "ounces"}, "ounces", "13"),
        ({"type": "number"}, "size", 13.0),
        ({"name": "oz", "type": "number"}, "oz", 13.0),
    ],
)
def test_answers_proposals_rejections_and_rollback_follow_a_column(editor, propose, change, name, after):
    approved = propose({"key": "a", "values": {"size": "13"}}, {"op": "delete", "key": "c"}, approve=True)
    api.reject(propose({"key": "b", "values": {"size": "99"}}), reason="Too big", actor=editor)
    pending = propose({"key": "b", "values": {"size": "17"}}, {"op": "create", "values": {"id": "d", "size": "5"}})
    api.change_column("table", "size", actor=editor, **change)

    a, b = api.read("table", actor=editor)
    assert (a.live[name], a.answered, b.unconfirmed) == (after, {name}, {name})
    later = api.open_changeset(title="Later", actor=editor)
    outcomes = api.stage(later, "table", [{"key": k, "values": {name: "99"}} for k in "ab"], actor=editor)
    assert [outcome.status for outcome in outcomes] == ["overruled", "rejected"]
    assert len(api.approve(pending, actor=editor).applied) == 2
    for changeset in (approved, pending):
        assert len(api.rollback(changeset, actor=editor).restored) == 2
    assert [float(record.live[name] or 0) for record in api.read("table", actor=editor)] == [12, 16, 0]
    api.redo(approved, actor=editor)
    assert [record.live[name] for record in api.read("table", keys=["a", "c"], actor=editor)] == [after]


def test_two_columns_and_the_key_can_trade_names(editor, export, propose):
    changeset = propose({"key": "a", "values": {"size": "13", "name": "Alan"}}, approve=True)
    for old, new in [("size", "x"), ("name", "size"), ("x", "name"), ("id", "code")]:
        api.change_column("table", old, name=new, actor=editor)
    api.rollback(changeset, actor=editor)
    assert export() == TABLE.replace("id,size,name", "code,name,size")


@pytest.mark.parametrize("value", ["12 oz", "007", "+49", "1.000", "9" * 20])
@pytest.mark.parametrize("approve", [True, False])
def test_a_retype_that_would_lose_a_value_is_refused(editor, export, propose, value, approve):
    propose({"key": "b", "values": {"size": value}}, approve=approve)
    before = export(effective=True)
    with pytest.raises(errors.InvalidInput, match=r"Record b\b.*Nothing was changed"):
        api.change_column("table", "size", type="integer", actor=editor)
    assert export(effective=True) == before


@pytest.mark.parametrize(("old", "new", "kind"), [("007", "7", "integer"), ("yes", "true", "boolean")])
def test_an_old_value_that_the_type_cannot_hold_blocks_its_rollback(editor, load, old, new, kind):
    load(f"v\n{old}\n", name="other")
    changeset = api.open_changeset(title="Tidy", actor=editor)
    api.stage(changeset, "other", [{"key": 1, "values": {"v": new}}], actor=editor)
    api.approve(changeset, actor=editor)
    api.change_column("other", "v", type=kind, actor=editor)
    [blocked] = api.rollback(changeset, actor=editor).blocked
    assert "v has changed its type" in blocked.reason
    api.change_column("other", "v", type="text", actor=editor)
    api.rollback(changeset, actor=editor)
    assert next(api.read("other", actor=editor)).live == {"v": old}


def test_what_comes_back_into_the_queue_is_carried_over_or_withdrawn(editor, propose):
    changeset = propose({"key": "a", "values": {"size": "13"}}, {"key": "b", "values": {"size": "big"}})
    api.rollback(changeset, actor=editor)
    api.change_column("table", "size", name="oz", type="integer", actor=editor)
    api.redo(changeset, actor=editor)
    assert [record.values["oz"] for record in api.read("table", actor=editor)] == [13, 16, None]
    assert "not a whole number" in changeset.proposals.get(status="withdrawn").note


def test_what_a_run_read_follows_and_its_old_handle_is_refused(editor):
    changeset, handle = api.open_changeset(title="Run", actor=editor), datasets.find("table", actor=editor)
    list(api.read("table", actor=editor, changeset=changeset))
    api.edit("table", "a", {"size": "1"}, actor=editor)
    api.release("table", actor=editor)
    api.change_column("table", "size", name="oz", type="number", actor=editor)
    with pytest.raises(errors.Conflict, match="columns were changed"):
        api.stage(changeset, handle, [{"key": "a", "values": {"size": "x"}}], actor=editor)
    api.stage(changeset, "table", [{"key": key, "values": {"oz": 2}} for key in "ab"], actor=editor)
    receipt = api.approve(changeset, actor=editor)
    assert ([item.key for item in receipt.stale], [item.key for item in receipt.applied]) == (["a"], ["b"])


@pytest.mark.parametrize(
    ("dataset", "column", "change", "message"),
    [
        ("table", "size", {"name": "name"}, "already a column"),
        ("table", "size", {"name": " "}, "one line of text"),
        ("table", "size", {"type": "money"}, "The types are"),
        ("table", "id", {"type": "integer"}, "key keeps its type"),
        ("table", "nothing", {"name": "x"}, "no column 'nothing'"),
        ("products", "name", {"name": "x"}, "no imported file"),
    ],
)
def test_a_wrong_change_is_named(editor, dataset, column, change, message):
    with pytest.raises(api.InkoverError, match=message):
        api.change_column(dataset, column, actor=editor, **change)


def test_deleting_takes_an_owner_keeps_the_record_and_frees_the_name(editor, owner, reviewer, load, propose):
    approved = propose({"key": "a", "values": {"size": "13"}}, approve=True)
    pending = propose({"key": "b", "values": {"size": "17"}})
    table = datasets.find("table", actor=owner).row.schema["table"]
    with pytest.raises(errors.NotAllowed):
        api.add_column("table", "x", actor=reviewer)
    with pytest.raises(errors.NotAllowed):
        api.delete_table("table", actor=editor)
    api.change_column("table", "name", name="who", actor=editor)
    assert api.delete_table("table", actor=owner) == 1
    assert table not in connection.introspection.table_names()
    assert (changesets.counts(pending), LedgerEntry.objects.count()) == ({"withdrawn": 1}, 1)
    assert Event.objects.get(name="dataset.deleted").subject_name == "table"
    assert load(TABLE, key="id")[0]["size"] == "12"
    [item] = api.rollback(approved, actor=owner).blocked
    assert item.dataset.startswith("table (deleted") and item.reason == f"Its table, {item.dataset}, no longer exists."


def test_a_token_does_not_reach_another_file_that_takes_its_datasets_name(owner, load):
    api.create_token(actor=owner, name="helper", datasets=["table"])
    api.delete_table("table", actor=owner)
    load(TABLE, key="id")
    assert (Token.objects.get().for_agent, tokens.datasets_of(Token.objects.get())) == (True, {})


def test_a_tokens_rights_follow_a_column_and_not_its_name(editor):
    api.create_token(actor=editor, name="helper", datasets={"table": {"read": ["size"], "write": ["size"]}})
    api.change_column("table", "size", name="ounces", actor=editor)
    api.change_column("table", "name", name="size", actor=editor)
    granted = tokens.dataset_of(Token.objects.get(), "table")
    assert (list(granted.columns), list(granted.writable)) == (["ounces"], ["ounces"])
