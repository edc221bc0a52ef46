import io

import openpyxl
import pytest
from asgiref.sync import async_to_sync
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from playwright.sync_api import expect

from inkover_staging.models import Changeset
from inkover_staging.tables import files
from tests.interfaces.conftest import as_person, refusal
from tests.tables.test_formats import book

STOCK = book(
    Notes=[["Read me"]],
    Stock=[["Stock in March"], [], ["code", "name", "n"], ["007", "<b>Tea</b>", 4], ["008", "Café", 5]],
)


def upload(rest, path, content, **fields):
    return rest.post(f"/api/v1/{path}", {"file": SimpleUploadedFile("file", content), **fields}, format="multipart")


def test_a_file_goes_in_is_edited_and_goes_away_over_rest(owner, viewer):
    rest = as_person(owner)
    assert upload(rest, "table-previews/", STOCK).json()["error"]["sheets"] == ["Notes", "Stock"]
    assert upload(rest, "table-previews/", STOCK, sheet="Stock").json()["rows"][0] == ["007", "<b>Tea</b>", "4"]
    assert refusal(upload(as_person(viewer), "tables/", STOCK, name="stock")) == (403, "permission_denied")
    assert refusal(upload(rest, "tables/", STOCK, name="stock", sheet="Stock", types="[1]")) == (400, "invalid")
    made = upload(rest, "tables/", STOCK, name="stock", sheet="Stock", key="code", types='{"n": "integer"}')
    assert (made.status_code, made.json()["records"]) == (201, 2)
    rest.send("tables/stock/columns/", name="note")
    changed = rest.patch("/api/v1/tables/stock/columns/", {"column": "n", "name": "count"}, format="json")
    assert [column["name"] for column in changed.json()["columns"]] == ["code", "name", "count", "note"]

    export = rest.get("tables/stock/export/")
    edited = export.getvalue().replace(b",4,", b",6,")
    staged = upload(rest, "tables/stock/upload/", edited, export=export["Inkover-Export"]).json()
    assert rest.send(f"changesets/{staged['changeset']}/confirm/").json()["counts"]["applied"] == 1
    sheet = openpyxl.load_workbook(io.BytesIO(rest.get("tables/stock/export/", {"format": "xlsx"}).getvalue())).active
    assert sheet["C2"].value == 6
    assert rest.delete("/api/v1/tables/stock/").status_code == 204
    assert refusal(rest.get("tables/stock/export/")) == (404, "not_found")


def test_an_upload_past_the_limit_is_refused(editor, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 5)
    assert refusal(upload(as_person(editor), "tables/", b"a\n1\n2\n3\n", name="x")) == (422, "limit_reached")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
def test_the_start_of_a_long_file_is_previewed(client, editor, encoding):
    client.force_login(editor)
    start = SimpleUploadedFile("file", "a,b\n1,é\n2,é".encode(encoding)[:-1])
    html = client.post(reverse("admin:inkover_upload_preview"), {"file": start, "partial": "1"}).json()["html"]
    assert "<td>1</td><td>é</td>" in html


def test_an_export_streams_under_asgi(async_client, editor, load):
    load("a\né\n")
    async_client.force_login(editor)

    async def fetch():
        response = await async_client.get("/api/v1/tables/table/export/")
        return b"".join([chunk async for chunk in response.streaming_content])

    assert async_to_sync(fetch)() == "a\né\n".encode()


def test_a_person_uploads_edits_an_export_and_deletes_in_the_admin(visit, owner, export, tmp_path):
    page = visit(owner, reverse("admin:inkover_staging_dataset_changelist"))

    def press(name, role="link"):
        page.get_by_role(role, name=name, exact=True).last.click()

    (path := tmp_path / "Café stock.xlsx").write_bytes(STOCK)
    press("Upload a file")
    page.get_by_label("File").set_input_files(path)
    expect(page.get_by_role("columnheader", name="Read me")).to_be_visible()
    page.locator("[name=sheet]").select_option("Stock")
    page.get_by_label("Type of name").select_option("integer")
    page.locator("[name=key]").select_option("code")
    press("Import", "button")
    page.get_by_text("“<b>Tea</b>” is not a whole number").wait_for()
    page.get_by_label("Type of name").select_option("text")
    press("Import", "button")
    press("Export")
    with page.expect_download() as saved:
        press("Download XLSX", "button")
    saved.value.save_as(path := tmp_path / saved.value.suggested_filename)
    (edited := openpyxl.load_workbook(path)).active["B2"] = "Green tea"
    edited.active["A3"] = "009"
    edited.save(path)

    press("Cafe-stock")
    press("Update from a file")
    page.locator("[name=file]").set_input_files(path)
    press("Stage the differences", "button")
    expect(page.locator("#ink :is(ins, del)").first).to_be_visible()
    press("Confirm 3 edits", "button")
    page.wait_for_url("**/decisions/*/")
    page.goto(reverse("admin:inkover_staging_changeset_change", args=[Changeset.objects.get().pk]))
    expect(page.get_by_role("link", name="Roll back")).to_be_visible()
    expect(page.get_by_role("link", name="Confirm your edits")).to_have_count(0)
    page.goto(reverse("admin:inkover_staging_dataset_changelist"))
    press("Cafe-stock")
    press("Columns")
    page.get_by_label("Name of n", exact=True).fill("count")
    press("Save n", "button")
    page.get_by_text("Saved the column").wait_for()
    assert export("Cafe-stock") == "code,name,count\n007,Green tea,4\n009,Café,5\n"
    page.get_by_label("The dataset's name").fill("Cafe-stock")
    press("Delete", "button")
    page.get_by_text("Deleted Cafe-stock").wait_for()
    expect(page.get_by_role("link", name="Cafe-stock")).to_have_count(0)


def test_the_schema_describes_an_upload_and_an_export(editor):
    paths = as_person(editor).get("schema/").json()["paths"]
    assert "multipart/form-data" in paths["/api/v1/tables/"]["post"]["requestBody"]["content"]
    assert "text/csv" in paths["/api/v1/tables/{name}/export/"]["get"]["responses"]["200"]["content"]
