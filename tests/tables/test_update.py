import io

import pytest

from inkover import api
from inkover_approvals.verify import verify
from inkover_staging import errors
from inkover_staging.models import Changeset

TABLE = "id,name,city\n1,Al,Rome\n2,Bo,Oslo\n3,Cy,Bern\n"


@pytest.fixture
def update(editor):
    return lambda content, **options: api.update_table("table", io.BytesIO(content.encode()), actor=editor, **options)


def staged(result):
    return sorted(result.changeset.proposals.values_list("op", "key", "field", "status"))


def test_a_newer_file_is_matched_by_key_and_waits_for_a_review(load, update, export, editor):
    load(TABLE, key="id")
    result = update("City;ID\nKyiv;4\nBern;3\nRoma;1\n")
    assert staged(result) == [
        ("create", "4", "", "pending"),
        ("delete", "2", "", "pending"),
        ("update", "1", "city", "pending"),
    ]
    assert (export(), result.notes) == (TABLE, ["Not in the file, and left as they are: 'name'."])
    with pytest.raises(errors.InvalidInput, match="edited export"):
        api.confirm_edits(result.changeset, actor=editor)
    api.approve(result.changeset, actor=editor)
    assert export() == "id,name,city\n1,Al,Roma\n3,Cy,Bern\n4,,Kyiv\n"


def test_a_newer_file_does_not_beat_an_answer_and_may_be_partial(load, update, editor):
    load(TABLE, key="id")
    assert update(TABLE).changeset is None
    assert not Changeset.objects.exists()
    api.edit("table", "1", {"city": "Roma"}, actor=editor)
    assert staged(update("id,city\n1,Rome\n", deletes=False)) == [("update", "1", "city", "overruled")]


@pytest.mark.parametrize("effective", [False, True])
def test_untouched_cells_of_an_export_never_undo_later_work(load, update, export, propose, effective):
    load(TABLE, key="id")
    propose({"key": "1", "values": {"name": "Alan"}})
    copy = export(effective=effective)
    assert ("Alan" in copy) == effective
    later = [
        {"key": "2", "values": {"city": "Bergen"}},
        {"op": "delete", "key": "3"},
        {"op": "create", "key": "4", "values": {}},
    ]
    propose(*later, approve=True)
    assert update(copy, export="latest").changeset is None
    result = update(copy.replace("Bo", "Bob").replace("Cy", "Cyd"), export="latest")
    assert staged(result) == [("update", "2", "name", "pending")]
    assert "deleted since the export, and left out: '3'" in result.notes[0]


def test_confirmed_edits_win_over_earlier_answers_and_later_runs_and_roll_back(
    load, update, export, propose, editor, owner
):
    load(TABLE, key="id")
    propose({"key": "1", "values": {"city": "Roma"}}, approve=True)
    before = export()
    edits = update(before.replace("Roma", "Milan").replace("3,Cy", "5,Ed"), export="latest").changeset
    with pytest.raises(errors.NotAllowed, match="Only editor"):
        api.confirm_edits(edits, actor=owner)
    assert export() == before
    assert len(api.confirm_edits(edits, actor=editor).applied) == 3
    assert export() == "id,name,city\n1,Al,Milan\n2,Bo,Oslo\n5,Ed,Bern\n"
    assert propose({"key": "1", "values": {"city": "Turin"}}).proposals.get().status == "overruled"
    api.rollback(edits, actor=editor)
    assert (export(), verify().problems) == (before, [])


def test_an_edit_or_delete_of_what_changed_since_the_export_turns_stale(load, update, export, propose, editor):
    load(TABLE, key="id")
    export()
    propose(*({"key": key, "values": {"city": "Paris"}} for key in "12"), approve=True)
    edits = update("id,name,city\n1,Alan,Milan\n3,Cyd,Bern\n", export="latest").changeset
    receipt = api.confirm_edits(edits, actor=editor)
    assert (len(receipt.stale), len(receipt.waiting), edits.proposals.get(field="city").seen) == (2, 1, "Rome")
    assert export() == "id,name,city\n1,Al,Paris\n2,Bo,Paris\n3,Cyd,Bern\n"


def test_an_export_is_named_by_its_id_and_outlives_a_rename(load, update, propose, export, editor, owner):
    load(TABLE, key="id")
    first, theirs = (api.export_table("table", io.StringIO(), actor=actor).id for actor in (editor, owner))
    propose({"key": "1", "values": {"city": "Roma"}}, approve=True)
    api.change_column("table", "city", name="town", actor=editor)
    export()
    assert staged(update(TABLE.replace("Oslo", "Hamar"), export=first)) == [("update", "2", "town", "pending")]
    with pytest.raises(errors.InvalidInput, match="no such export"):
        update(TABLE, export=theirs)


def test_numbered_records_are_matched_by_their_number_and_never_by_position(load, update, export, editor):
    load("name\nAl\nBo\n")
    with pytest.raises(errors.InvalidInput, match="no column '#'"):
        update("name\nBo\nAl\n")
    with pytest.raises(errors.InvalidInput, match="Line 2: there is no record 9"):
        update("#,name\n9,Al\n")
    api.approve(update("#,name\n2,Bob\n,Cy\n,Cy\n1,Al\n").changeset, actor=editor)
    assert export(numbers=True) == "#,name\n1,Al\n2,Bob\n3,Cy\n4,Cy\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,n\n1,2\n1,3\n", "Line 3: duplicate key"),
        ("id,n\n1,2\n,3\n", "Line 3: the key 'id' is empty"),
        ("id,n\n1,2\n2,x\n", "Line 3, column 'n'"),
        ("id,other\n1,2\n", "no column 'other'"),
        ("id,n,N\n1,2,3\n", "Two of the file's columns"),
    ],
)
def test_a_fault_is_named_and_nothing_is_staged(load, update, content, message):
    load("id,n\n1,1\n", key="id", types={"n": "integer"})
    with pytest.raises(errors.InvalidInput, match=message):
        update(content)
    assert not Changeset.objects.exists()
