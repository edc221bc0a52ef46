import io

import pytest
from django.contrib.auth import get_user_model
from django.core.management import CommandError, call_command

from inkover_audit.models import Event
from inkover_staging.commands import OPERATOR
from inkover_staging.tokens import find_token


def run(*arguments):
    call_command(*map(str, arguments), stdout=(out := io.StringIO()))
    return out.getvalue()


@pytest.fixture
def file(tmp_path, organization):
    (path := tmp_path / "in.csv").write_text("Stock list\n\nid;n\na;01\n")
    return path


def test_import_says_what_it_skipped_and_export_writes_both_ways(file, tmp_path):
    said = run("import_table", file, "--name", "stock", "--key", "id", "--type", "n=integer")
    assert said == "The header is on line 3. Skipped above it: 'Stock list'.\nImported 1 record as stock.\n"
    run("export_table", "stock", tmp_path / "out.csv")
    assert run("export_table", "stock") == (tmp_path / "out.csv").read_text() == "id,n\na,1\n"


def test_commands_act_as_an_operator_who_cannot_log_in_until_there_is_a_superuser(file):
    run("import_table", file, "--name", "one")
    get_user_model().objects.create_superuser("root")
    run("import_table", file, "--name", "two")
    imports = Event.objects.filter(name="dataset.imported").order_by("pk")
    assert [event.actor_name for event in imports] == [OPERATOR, "root"]
    operator = get_user_model().objects.get(username=OPERATOR)
    assert not (operator.has_usable_password() or operator.is_staff or operator.is_superuser)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["import_table", "nowhere.csv", "--name", "x"], "Cannot read nowhere.csv: No such file"),
        (["import_table", "-", "--name", "x", "--type", "number"], "COLUMN=TYPE"),
        (["export_table", "nothing"], "no dataset 'nothing'"),
        (["create_token", "nobody"], "no user 'nobody'"),
    ],
)
def test_a_fault_ends_in_a_message(organization, arguments, message):
    with pytest.raises(CommandError, match=message):
        run(*arguments)


def test_create_token_prints_a_token_for_that_user(viewer):
    assert find_token(run("create_token", "viewer").strip()).user == viewer


def test_update_table_stages_the_edits_to_a_workbook_export(file, tmp_path):
    run("import_table", file, "--name", "stock", "--key", "id")
    run("export_table", "stock", book := tmp_path / "out.xlsx")
    assert run("update_table", "stock", book, "--edited") == "Nothing differs, so nothing was staged.\n"
    file.write_text("id,n\nb,2\n")
    assert run("update_table", "stock", file, "--no-deletes").endswith(": 1 pending.\n")
