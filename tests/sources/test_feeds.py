import csv
import io
import json
from dataclasses import replace

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from inkover import api
from inkover_agents import retention
from inkover_agents.drafts.verbs import open_draft
from inkover_agents.endings import Draining
from inkover_agents.feeds import reports, running
from inkover_agents.models import FeedRow, Run
from inkover_agents.runtime import runner
from inkover_agents.schedules import firing
from inkover_staging import registry
from tests.builder.drafting import tried
from tests.interfaces.conftest import as_person
from tests.model_server import call
from tests.shop.models import Account, Category, Country, Product, Rate, Tag
from tests.sources.feeding import definition, feed, left_out, staged, supplier

pytestmark = pytest.mark.sources


@pytest.fixture
def products(db):
    return [Product.objects.create(name=f"Item {sku}", sku=sku, price=10) for sku in ("A-1", "B-2", "C-3", "D-4")]


def prices():
    return [float(price) for price in Product.objects.order_by("sku").values_list("price", flat=True)]


def test_a_price_feed_runs_three_nights(products, editor, reviewer, settings, monkeypatch):
    known = registry.registered()
    monkeypatch.setitem(known, "products", replace(known["products"], changing=frozenset(["price"])))
    monkeypatch.delenv("INKOVER_MODEL", raising=False)

    def night(*amounts):
        lines = [f"{product.sku};{amount},00 €" for product, amount in zip(products, amounts, strict=True)]
        server.pages["/prices.csv"] = (200, {}, "\n".join(["Artikel;Preis", *lines]).encode())
        schedule.refresh_from_db()
        firing.fire_due(schedule.next_at)
        runner.execute((run := Run.objects.get(status="queued")).pk)
        run.refresh_from_db()
        assert (run.status, run.uses_model) == ("succeeded", False)
        queued = [float(value) for _, value in staged(run)]
        api.approve(run.changeset, actor=reviewer)
        return run, queued

    with supplier() as server:
        settings.INKOVER_AGENTS = {"feeds": {"acme": {"url": server.url}}}
        written = definition(source=f"{server.url}/prices.csv", columns={"sku": "Artikel", "price": "Preis"})
        schedule = api.save_schedule(api.save_agent(written, actor=editor), cron="30 2 * * *", actor=editor)
        assert night(11, 11, 11, 10)[1] == [11, 11, 11]
        api.edit("products", products[2].pk, {"price": "99"}, actor=reviewer)
        second, queued = night(12, 12, 12, 10)
        assert (queued, staged(second, "overruled"), prices()) == ([12, 12], [("price", "12.00")], [12, 12, 99, 10])
        assert night(13, 12, 13, 13)[1] == [13, 13]

    receipt = api.rollback(second.changeset, actor=reviewer)
    assert (len(receipt.restored), len(receipt.kept), prices()) == (1, 1, [13, 11, 99, 13])


MESSY = """Price list of March

SKU,Price,Remark
 a-1 ,11,
B-2,POA,"=HYPERLINK(""x"")"
C-3,12,
C-3,13,
D-4,14,
D-4,14,again
Z-9,1,<b>new</b>
,5,
"""


def test_rows_that_are_left_out_are_reported_everywhere(products, editor, viewer, client):
    run = feed(editor, MESSY)
    assert staged(run) == [("price", "11.00"), ("price", "14.00")]
    assert left_out(run) == [(5, "invalid"), (6, "ambiguous"), (7, "ambiguous"), (10, "unmatched"), (11, "invalid")]
    assert run.changeset.proposals.order_by("pk")[0].reason == "prices.csv, line 4"
    assert run.output["unmatched_rows"] == [{"SKU": "Z-9", "Price": "1", "Remark": "<b>new</b>"}]

    client.force_login(viewer)
    page = client.get(f"/admin/inkover_agents/run/{run.pk}/change/?problem=ambiguous").text
    assert "Lines 6 and 7 have the same sku" in page and "2 invalid" in page and "POA" not in page
    rest = as_person(viewer)
    [row] = rest.listed(f"runs/{run.pk}/feed-rows/?problem=unmatched")
    assert (row["line"], row["key"], row["values"]["Price"]) == (10, "Z-9", "1")
    files = (
        client.get(f"/admin/inkover_agents/feedfile/report/{run.pk}/"),
        rest.get(f"/api/v1/runs/{run.pk}/feed-report/"),
    )
    for response in files:
        rows = list(csv.DictReader(io.StringIO(response.getvalue().decode("utf-8-sig"))))
        assert (len(rows), rows[0]["Remark"]) == (5, '\'=HYPERLINK("x")')


def test_a_heading_a_footer_or_a_line_cut_short_is_reported_and_the_rest_is_read(products, editor):
    run = feed(editor, "sku,price,remark\nLamps\nA-1,11,'tis\nB-2,12,\nC-3,1\nTotal: 312 items\n")
    assert staged(run) == [("price", "11.00"), ("price", "12.00")]
    assert left_out(run) == [(2, "invalid"), (5, "invalid"), (6, "invalid")]
    assert reports.rows(run).last().values["sku"] == "Total: 312 items"


def test_an_exact_key_comes_first_and_two_records_are_ambiguous(editor):
    for name in ("lamp", "LAMP", "Desk", "Desk", "Étagère"):
        Product.objects.create(name=name)
    run = feed(editor, "name,stock\nlamp,1\nLAMP,2\nLamp,3\nDesk,4\nétagère,5", match=["name"])
    assert (staged(run), left_out(run)) == ([("stock", n) for n in "125"], [(4, "ambiguous"), (5, "ambiguous")])


def test_related_records_and_choices_go_by_name(products, editor):
    lamps, red, blue = (
        Category.objects.create(name="Lamps"),
        Tag.objects.create(name="red"),
        Tag.objects.create(name="blue"),
    )
    Tag.objects.bulk_create([Tag(name="twin"), Tag(name="twin")])
    run = feed(editor, "sku,category,tags,status\nA-1,lamps,Red | blue,Live\nB-2,Desks,,\nC-3,,twin,\nD-4,,,gone")
    assert dict(staged(run)) == {"category": str(lamps.pk), "tags": f'["{red.pk}","{blue.pk}"]', "status": "live"}
    assert left_out(run) == [(3, "invalid"), (4, "ambiguous"), (5, "invalid")]
    assert staged(feed(editor, f"sku,category\nB-2,{lamps.pk}", related={"category": "id"})) == [
        ("category", str(lamps.pk))
    ]


def test_a_key_of_several_fields(editor):
    germany = Country.objects.create(code="DE", name="Germany")
    for day in ("2027-01-13", "2027-02-01"):
        Rate.objects.create(country=germany, day=day)
    text = "country,day,percent\nGermany,13/01/2027,7\nde,01/02/2027,19\nDE,02/01/2027,5"
    run = feed(editor, text, dataset="rates", write=["percent"], match=None)
    api.approve(run.changeset, actor=editor)
    assert list(Rate.objects.order_by("day").values_list("percent", flat=True)) == [7, 19]
    assert left_out(run) == [(4, "unmatched")]


def test_na_is_a_value_where_it_names_a_record(editor):
    Rate.objects.create(country=Country.objects.create(code="NA", name="Namibia"), day="2027-01-13")
    run = feed(editor, "country,day,percent\nNA,2027-01-13,15", dataset="rates", write=["percent"], match=None)
    assert staged(run) == [("percent", "15")]


def test_other_organizations_records_are_neither_matched_nor_named(editor, organization, elsewhere):
    Account.objects.create(organization=elsewhere, name="Theirs")
    Account.objects.create(organization=organization, name="Ours")
    run = feed(editor, "name,parent\nTheirs,Ours\nOurs,Theirs", dataset="accounts", write=["parent"], match=["name"])
    assert (staged(run), left_out(run)) == ([], [(2, "unmatched"), (3, "invalid")])


def test_an_imported_table_with_a_changing_column(editor):
    api.import_table(io.BytesIO(b"Item no,Net price\n007,1\n7,1"), name="list", key="Item no", actor=editor)
    api.change_column("list", "Net price", type="number", changing=True, actor=editor)
    for price in ("2,5", "3,5"):
        run = feed(editor, f"ITEM_NO;net price\n007;{price}", dataset="list", write=["Net price"], match=None)
        api.approve(run.changeset, actor=editor)
    assert [record.live["Net price"] for record in api.read("list", actor=editor)] == [3.5, 1]


def test_a_blank_keeps_the_value_unless_told_to_clear_it(editor):
    Product.objects.create(name="Lamp", sku="A-1", category=Category.objects.create(name="Lamps"))
    assert staged(feed(editor, "sku,category\nA-1,")) == []
    assert staged(feed(editor, "sku,category\nA-1,", blank="clear")) == [("category", None)]


def test_creates_come_once(products, editor):
    text = "sku,name,price\nN-1,New,5\nN-1,New,5\nN-2,,5\nN-3,Odd,POA\nA-1,,11"
    run = feed(editor, text, create=True)
    assert (run.output["created"], left_out(run)) == (1, [(4, "invalid"), (5, "invalid")])
    assert [field for field, _ in staged(feed(editor, text, create=True))] == ["price"]
    api.approve(run.changeset, actor=editor)
    assert staged(feed(editor, text, create=True)) == []
    api.reject(feed(editor, "sku,name\nN-9,Junk", create=True).changeset, reason="Not ours.", actor=editor)
    api.set_business_key("products", ["sku"], actor=editor)
    assert feed(editor, "sku,name\nn-9,Junk again", create=True, match=None).output["rejected"] == 1
    assert Product.objects.get(sku="N-1").price == 5


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("sku,price\nA-1,11\n" + "Z,1\n" * 5000 + 'B-2,"12', "Line 5003 opens a quote"),
        ("article,price\nA-1,11", "no column 'sku'. It has: 'article', 'price'"),
        ("sku,colour\nA-1,red", "no column 'name' or 'price'"),
        ("<!DOCTYPE html><title>Log in</title>", "web page"),
        ("sku,name\nA-1,Café".encode("cp1252"), "with `encoding`"),
        ("sku,price\nA-1,POA", "None of its rows could be used. Line 2: price: 'POA' is not a number"),
    ],
    ids=range(6),
)
def test_a_broken_file_stages_nothing(products, editor, content, said):
    run = feed(editor, content)
    assert (run.status, run.changeset.size) == ("failed", 0)
    assert said in run.reason


@pytest.mark.parametrize(
    ("stage", "said"),
    [
        ({"match": ["cost"]}, "not a field that it can match on"),
        ({"columns": {"Net price": "price"}}, "field: column of the file"),
        ({"match": None}, "Say under `match`"),
        ({"create": True, "write": ["price"]}, "needs its sku"),
        ({"related": {"category": "colour"}}, "It can by: id, name"),
        ({"source": None}, "source: Give the name"),
    ],
)
def test_a_definition_that_cannot_work_is_refused(editor, stage, said):
    with pytest.raises(api.InkoverError, match=said):
        api.save_agent(definition(**stage), actor=editor)


def test_a_resumed_feed_stages_and_reports_nothing_twice(products, editor, monkeypatch):
    take, taken = running._Feed._take, []

    def take_until_drained(self, batch):
        taken.append(batch)
        if len(taken) == 2:
            raise Draining
        take(self, batch)

    monkeypatch.setattr(running, "BATCH", 2)
    monkeypatch.setattr(running._Feed, "_take", take_until_drained)
    run = feed(editor, "sku,price\nA-1,11\nZ,1\nB-2,12")
    assert (len(taken), run.changeset.size, left_out(run), run.output["pending"]) == (4, 2, [(3, "unmatched")], 2)


def test_a_table_stage_follows_on_the_records_that_changed(products, editor, model):
    model.script({"status": "live"})
    follow = {"name": "check", "each": "products", "changed_by": "prices", "read": ["price"], "write": ["status"]}
    run = feed(editor, "sku,price\nA-1,10\nB-2,25", follow | {"batch": 1})
    [asked] = model.requests
    assert json.loads(asked.last) == {"price": "10.00", "status": "draft", "feed": {"price": "25.00"}}
    assert set(run.changeset.proposals.values_list("key", flat=True)) == {str(products[1].pk)}
    assert staged(run) == [("price", "25.00"), ("status", "live")]
    trial = tried(open_draft(run.agent, actor=editor))
    assert [(item["field"], item["value"]) for item in trial.items] == staged(run)


def test_a_tool_loop_follows_on_the_unmatched_rows(products, editor, model):
    model.script(call("feed_rows", offset=50), "Done.")
    text = "sku,price\n" + "".join(f"Z-{n},1\n" for n in range(52))
    parts = {"agent": {"tools": ["feed_rows"]}, "next": [{"when": {"unmatched": 0}, "to": "end"}]}
    follow = {"name": "find", "loop": "Find their records.", "tools": ["feed_rows"]}
    assert feed(editor, text, follow, **parts).output == "Done."
    assert "Z-19" in model.requests[0].last and "Z-20" not in model.requests[0].last
    assert [row["values"]["sku"] for row in json.loads(model.requests[1].last)["rows"]] == ["Z-50", "Z-51"]
    assert (feed(editor, "sku,price\nA-1,11", follow, **parts).output["pending"], len(model.requests)) == (1, 2)


def test_a_feed_is_untrusted_content(editor):
    with pytest.raises(api.InkoverError, match=r"untrusted content \(the feed prices\)"):
        api.save_agent(definition() | {"tools": ["fetch_page"]}, actor=editor)


def test_uploading_on_the_agents_page_and_trying_a_sample(products, editor, client):
    agent = api.save_agent(definition(), actor=editor)
    assert "No file has been uploaded" in api.start_run(agent, actor=editor, wait=True).reason
    client.force_login(editor)
    for price in (11, 12):
        file = SimpleUploadedFile("March.csv", f"sku,price\nA-1,{price}\nB-2,{price}".encode())
        page = client.post(
            f"/admin/inkover_agents/feedfile/of/{agent.pk}/", {"name": "prices.csv", "file": file}, follow=True
        )
    assert "editor uploaded its file" in page.text
    assert staged(api.start_run(agent, actor=editor, wait=True, sample=1)) == [("price", "12.00")]


def test_retention_and_an_erasure_reach_the_report(products, editor, owner, django_user_model):
    feed(editor, "sku,price\nZ-9,11")
    retention.prune_runs(days=0, actor=owner)
    run = feed(editor, "sku,price,stock\nA-1,11,many")
    assert reports.rows(run).count() == 1
    api.erase("products", products[0].pk, actor=django_user_model.objects.create_superuser("root"))
    assert not FeedRow.objects.exists()
