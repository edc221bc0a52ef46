"""Files that are too large to take in within a request."""

import pytest
from django.urls import reverse
from playwright.sync_api import expect

from inkover import api
from inkover_approvals import jobs as decisions
from inkover_staging import jobs
from inkover_staging.models import Job, JobChunk
from inkover_staging.tables import jobs as files
from inkover_staging.tables import sheet, updating
from tests.interfaces.conftest import as_person, refusal
from tests.tables.test_interfaces import STOCK, upload


@pytest.fixture(autouse=True)
def _small_is_large(monkeypatch):
    for name in ("TEXT_AT_ONCE", "WORKBOOK_AT_ONCE"):
        monkeypatch.setattr(files, name, 1)
    monkeypatch.setattr(decisions, "AT_ONCE", 0)


def finished(rest, accepted):
    assert (accepted.status_code, accepted.json()["done"]) == (202, None)
    for _ in range(2):  # A broker may deliver it twice.
        jobs.work(accepted.json()["id"])
    assert not JobChunk.objects.exists()
    return rest.get(accepted["Location"]).json()


def test_a_large_file_is_imported_edited_and_confirmed_by_a_worker(editor, export):
    rest = as_person(editor)
    accepted = upload(rest, "tables/", STOCK, name="stock", sheet="Stock", key="code", types='{"n": "integer"}')
    assert rest.get("datasets/stock/").status_code == 404
    assert finished(rest, accepted)["result"]["records"] == 2
    assert refusal(upload(rest, "tables/", STOCK, name="stock")) == (409, "conflict")

    mine = rest.get("tables/stock/export/")
    edited = mine.getvalue().replace(b",4", b",6")
    staged = finished(rest, upload(rest, "tables/stock/upload/", edited, export=mine["Inkover-Export"]))["result"]
    assert staged["counts"] == {"pending": 1}
    assert finished(rest, rest.send(f"changesets/{staged['changeset']}/confirm/"))["receipt"]["counts"]["applied"] == 1
    assert export("stock") == edited.decode()


def test_a_fault_in_a_large_file_fails_its_job_and_leaves_nothing(editor):
    rest = as_person(editor)
    job = finished(rest, upload(rest, "tables/", b"a,b\n1,2\n3\n", name="short"))
    assert (job["state"], job["result"], job["receipt"]) == ("failed", None, None) and "Line 3" in job["error"]
    assert rest.get("datasets/short/").status_code == 404


def test_a_write_during_the_comparison_is_not_undone_by_an_untouched_cell(editor, reviewer, tmp_path, monkeypatch):
    (path := tmp_path / "table.csv").write_text("id,a\n1,old\n2,old\n")
    api.import_table(path, name="table", key="id", actor=editor)
    api.export_table("table", path, actor=editor)
    compare = updating._Comparison.changes

    def with_a_write_between_batches(self, deletes):
        def batches():
            yield sheet.Batch([["1", "mine"]], [2])
            api.edit("table", "2", {"a": "theirs"}, actor=reviewer)
            yield sheet.Batch([["2", "old"]], [3])

        self.sheet.batches = batches()
        return compare(self, deletes)

    monkeypatch.setattr(updating._Comparison, "changes", with_a_write_between_batches)
    edits = api.update_table("table", path, export="latest", actor=editor).changeset
    assert list(edits.proposals.values_list("key", "value")) == [("1", "mine")]


def test_the_upload_page_waits_for_the_worker(visit, editor, tmp_path):
    page = visit(editor, reverse("admin:inkover_upload"))
    (path := tmp_path / "stock.csv").write_text("code,name\n7,Tea\n7,Milk\n")
    page.get_by_label("File").set_input_files(path)
    for key, outcome in (("code", "duplicate key"), ("name", "Imported 2 records")):
        page.locator("[name=key]").select_option(key)
        page.get_by_role("button", name="Import", exact=True).click()
        expect(page.get_by_text("Waiting for a worker")).to_be_visible()
        jobs.work(Job.objects.latest("pk").pk)
        expect(page.get_by_text(outcome)).to_be_visible()
