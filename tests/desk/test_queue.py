import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils.html import strip_tags

from inkover import api
from inkover_approvals import jobs
from inkover_approvals.desk import deciding, groups, paging
from inkover_approvals.models import Job
from inkover_staging.models import Dataset
from inkover_staging.stage import stage_action
from tests.desk.conftest import QUEUE
from tests.shop.models import Country, Everything, Product, Rate, Review, Tag
from tests.verbs import approved, create, delete, live, person_edits, raw_update, staged, statuses, update

pytestmark = pytest.mark.review_desk


def many(count, **values):
    return Product.objects.bulk_create(Product(name=f"Item {n}", **values) for n in range(count))


def test_rivals_are_one_item_also_when_filtered_by_run(desk, shop, editor):
    first, same, other = (staged(editor, "products", update(shop.lamp, price=price)) for price in (12, 12, 13))
    for view in ("records", "groups"):
        [item] = desk.open(changeset=first.pk, view=view).items
        assert [[p.value for p in choice.proposals] for choice in item.choices] == [["12.00", "12.00"], ["13.00"]]
    later = staged(editor, "products", update(shop.lamp, price=14))
    desk.decide("approve", item)
    assert [statuses(one)[0] for one in (first, same, other, later)] == ["approved", *["superseded"] * 2, "overruled"]


@pytest.mark.parametrize("view", ["records", "groups"])
def test_the_newest_rival_leads_as_it_does_in_the_grid(desk, shop, editor, view):
    for price in (12, 13):
        staged(editor, "products", update(shop.lamp, price=price))
    desk.decide("approve", *desk.open(view=view).items)
    assert live(shop.lamp, "price") == 13


def test_a_group_never_hides_a_rival_or_a_note(desk, editor):
    products = many(4)
    approved(editor, "products", update(products[1], status="live"))
    raw_update(products[1], status="draft")
    staged(editor, "products", *(update(product, status="live", stock=1) for product in products))
    staged(editor, "products", update(products[0], stock=2), update(products[2], stock=1))
    found = [(item.label, item.size, len(item.choices), len(item.notes)) for item in desk.open(view="groups").items]
    assert sorted(found) == [("status", "", 1, 1), ("status", "3", 1, 0), ("stock", "", 2, 0), ("stock", "3", 1, 0)]
    desk.decide("approve", next(item for item in desk.items if item.label == "stock" and item.size))
    assert [live(product, "stock") for product in products] == [0, 1, 1, 1]


@pytest.mark.parametrize("verb", ["approve", "reject"])
def test_all_covers_only_what_was_listed(desk, shop, editor, verb):
    changeset = staged(editor, "products", update(shop.lamp, price=12), update(shop.desk, price=60))
    person_edits(editor, shop.desk, price=55)
    api.approve(changeset.proposals.filter(key=shop.desk.pk), actor=editor)
    desk.open(changeset=changeset.pk)
    api.stage(changeset, "products", [update(shop.lamp, stock=1)], actor=editor)
    desk.post(verb, all=desk.page["total"])
    assert statuses(changeset) == [f"{verb.removesuffix('e')}ed", "stale", "pending"]


def test_what_was_reopened_after_the_listing_is_not_swept_in(desk, editor):
    changeset = staged(editor, "products", *(update(product, stock=1) for product in many(3)))
    rejection = api.reject(changeset.proposals.first(), actor=editor)
    [group] = desk.open(view="groups").items
    api.undo(rejection.decision, actor=editor)
    assert "More proposals match" in desk.decide("approve", group)["error"]
    assert "More proposals match" in desk.post("approve", all=2).json()["error"]
    api.approve(changeset, actor=editor)
    assert "already approved by editor" in desk.decide("approve", group)["message"]


def test_a_stale_value_is_applied_only_over_what_was_shown(desk, shop, editor):
    changeset = staged(editor, "products", update(shop.lamp, stock=1))
    raw_update(shop.lamp, stock=2)
    api.approve(changeset, actor=editor)
    [item] = desk.open(status="stale").items
    raw_update(shop.lamp, stock=3)
    assert "1 stale" in desk.decide("approve", item, knowingly=1)["message"]
    desk.open(status="stale").post("approve", all=1, knowingly=1)
    assert live(shop.lamp, "stock") == 1


def test_filters_search_and_order(desk, shop, editor):
    changes = [
        update(shop.lamp, price=12, category=shop.furniture.pk) | {"confidence": 0.4, "reason": "A rumour"},
        update(shop.desk, price=20, stock=5) | {"confidence": 0.95},
    ]
    staged(editor, "products", *changes)

    def found(**filters):
        return [f"{item.record} {item.label}" for item in desk.open(**filters).items]

    assert found(over=20, sort="change") == ["Desk stock", "Desk price"]
    assert found(over=19.9, field="price", sort="change", view="groups") == ["Desk price", "Lamp price"]
    assert found(confidence="low") == found(q="RUMOUR") == found(q="lamp") == ["Lamp price", "Lamp category"]
    assert found(sort="confidence")[0] == "Lamp price"
    assert found(q="secret") == found(agent="nobody") == found(dataset="tags") == found(status="rejected") == []


@pytest.mark.parametrize(
    ("filters", "sorted_up_to"), [({}, 0), ({}, 5000), ({"sort": "change"}, 0), ({"view": "groups"}, 0)]
)
def test_pages_show_everything_once(desk, editor, monkeypatch, filters, sorted_up_to):
    monkeypatch.setattr(paging, "SORTED", sorted_up_to)
    products, tags = many(30, price=1), Tag.objects.bulk_create(Tag(name=str(n)) for n in range(20))
    changeset = staged(editor, "products", *(update(p, name=f"New {p.pk}", price=2 + p.pk % 3) for p in products))
    api.stage(changeset, "tags", [delete(tag) for tag in tags], actor=editor)
    stage_action(changeset, "open_ticket", {"title": "Hello"}, undo="close_ticket", actor=editor)

    def walk(**filters):
        seen = desk.open(**filters).items
        while desk.page["after"]:
            seen += desk.open(**filters, after=desk.page["after"]).items
        assert len({item.ids for item in seen}) == len(seen)
        return sum(item.group.size if item.group else 1 for item in seen)

    assert walk(**filters) == 81
    api.reject(changeset, actor=editor)
    assert walk(**filters, status="rejected") == 81


def test_queries_do_not_grow_with_the_page(desk, shop, editor):
    tag, counts = Tag.objects.create(name="New"), []
    for size in (2, 20):
        changes = [update(p, name=f"New {p.pk}", category=shop.furniture.pk, tags=[tag.pk]) for p in many(size)]
        staged(editor, "products", *changes)
        staged(editor, "products", update(shop.lamp, name=str(size)))
        grid = f"/admin/inkover_staging/dataset/{Dataset.objects.get(name='products').pk}/change/"
        with CaptureQueriesContext(connection) as queries:
            assert {desk.client.get(url).status_code for url in (QUEUE, f"{QUEUE}?view=groups", grid, "/admin/")} == {
                200
            }
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_creates_deletes_and_actions(desk, shop, editor):
    Review.objects.create(product=shop.lamp, text="Bright")
    changeset = staged(editor, "products", create(name="Vase", category=shop.lighting.pk), delete(shop.lamp))
    stage_action(changeset, "send_mail", {"to": "<ann>"}, undo=None, actor=editor)
    Review.objects.create(product=shop.lamp, text="Too bright")
    desk.open()
    for text in ("Vase", "Lighting", "Also deletes reviews (2)", "&lt;ann&gt;", "stays a suggestion"):
        assert text in desk.html
    assert "secret-cost" not in desk.html and changeset.proposals.get(op="delete").seen not in desk.html
    vase = changeset.proposals.get(op="create")
    assert "Corrected 1" in desk.post("correct", proposal=vase.pk, v0=shop.furniture.pk, v1="Urn ").json()["message"]
    assert Product.objects.get(name="Urn ").category == shop.furniture
    stale = desk.post("approve", proposals=changeset.proposals.get(op="delete").pk).json()
    assert changeset.proposals.get(op="delete").found not in desk.client.get(stale["receipt"]).text


def test_every_kind_of_field_has_an_editor_that_keeps_its_value(desk, editor):
    values = {
        "text": "\n a\nb ", "integer": 5, "real": 0.1, "decimal": "1.5", "boolean": False, "date": "2020-02-03",
        "time": "04:05:06.7", "moment": "2020-02-03T04:05:06.7+02:00", "duration": "P1DT2S", "data": {"a": [None]},
        "token": "6ba7b810-9dad-11d1-80b4-00c04fd430c8", "blob": "AAE=", "address": "::1", "email": "a@example.com",
    }  # fmt: skip
    changeset = staged(editor, "everything", update(Everything.objects.create(), **values))
    scope = desk.open().page["scope"]
    for proposal in changeset.proposals.all():
        field = deciding.editor_for(scope, proposal)["v0"]
        shown = field.field.widget.format_value(field.value())
        assert "error" not in desk.post("correct", proposal=proposal.pk, v0=shown.replace("\n", "\r\n")).json()
    assert [p.final for p in changeset.proposals.all()] == [p.value for p in changeset.proposals.all()]
    assert set(statuses(changeset)) == {"corrected"} and changeset.size == len(values)


def test_a_composite_key(desk, editor):
    rate = Rate.objects.create(country=Country.objects.create(code="NL", name="Netherlands"), day="2020-01-01")
    staged(editor, "rates", update(rate, percent=21))
    assert "Netherlands" in desk.open().html
    grid = f"/admin/inkover_staging/dataset/{Dataset.objects.get(name='rates').pk}/change/"
    assert "(unconfirmed)" in desk.client.get(grid).text
    assert "No record matches" in desk.client.get(grid, {"after": desk.items[0].first.key, "q": "x"}).text


def test_a_large_decision_goes_to_a_worker(desk, editor, monkeypatch):
    monkeypatch.setattr(jobs, "AT_ONCE", 2)
    changeset = staged(editor, "products", *(update(product, stock=1) for product in many(3)))
    job = desk.open().post("approve", all=3).json()["job"]
    assert "Waiting for a worker" in desk.client.get(job).json()["message"]
    jobs.work(Job.objects.get().pk)
    assert desk.client.get(job).json()["message"] == "Approved 3 proposals."
    url = reverse("admin:inkover_rollback", args=[changeset.pk])
    token = desk.client.get(url).context["receipt"].token
    assert "data-job" in desk.client.post(url, {"token": token}, follow=True).text
    jobs.work(Job.objects.latest("pk").pk)
    assert "Redo" in desk.client.get(url, follow=True).text and statuses(changeset) == ["rolled_back"] * 3


def test_an_outdated_preview_does_nothing(desk, shop, editor):
    url = reverse("admin:inkover_rollback", args=[approved(editor, "products", update(shop.lamp, stock=1)).pk])
    token = desk.client.get(url).context["receipt"].token
    raw_update(shop.lamp, stock=2)
    page = desk.client.post(url, {"token": token}, follow=True)
    assert "changed since the preview" in page.text and len(page.context["receipt"].kept) == 1


def test_cached_groups_follow_staging_and_decisions(desk, editor, monkeypatch):
    monkeypatch.setattr(groups, "CACHED_FROM", 1)
    products = many(4)
    changeset = staged(editor, "products", *(update(product, stock=1) for product in products[:3]))
    for _ in range(2):
        groups.prepare()
    with CaptureQueriesContext(connection) as queries:
        assert desk.open(view="groups").items[0].size == "3"
    assert not any("GROUP BY" in query["sql"] for query in queries)
    api.stage(changeset, "products", [update(products[3], stock=1)], actor=editor)
    assert desk.open(view="groups").items[0].size == "4"
    api.reject(changeset.proposals.order_by("pk")[:2], actor=editor)
    assert desk.open(view="groups").items[0].size == "2"
    api.stage(changeset, "products", [update(product, price=1) for product in products], actor=editor)
    desk.decide("approve", desk.open(view="groups").items[0])
    with CaptureQueriesContext(connection) as queries:
        assert [(item.label, item.size) for item in desk.open(view="groups").items] == [("stock", "2")]
    assert not any("GROUP BY" in query["sql"] for query in queries)


@pytest.mark.parametrize("query", ["status=x", "over=nan", "after=[1]", "changeset=-1", f"like={'9' * 30}", "q=%00"])
def test_a_wrong_filter_is_named(desk, query):
    page = desk.client.get(f"{QUEUE}?{query}", follow=True)
    assert page.status_code == 200 and len(page.context["messages"]) == 1


def test_a_group_whose_first_record_is_gone_can_be_corrected(desk, editor):
    products = many(3)
    staged(editor, "products", *(update(product, stock=1) for product in products))
    Product.objects.filter(pk=products[0].pk).delete()
    [item] = desk.open(view="groups").items
    assert item.correctable
    desk.decide("correct", item, proposal=item.first.pk, v0=5)
    assert [live(product, "stock") for product in products[1:]] == [5, 5]


def moved_to_a_new_category(editor, name, *products):
    changeset = staged(editor, "categories", create("c1", name=name))
    api.stage(changeset, "products", [update(product, category={"ref": "c1"}) for product in products], actor=editor)
    return changeset


def test_the_same_ref_in_two_changesets_is_two_records(desk, editor):
    contested, *others = many(5)
    stools = moved_to_a_new_category(editor, "Stools", contested, *others[:2])
    sofas = moved_to_a_new_category(editor, "Sofas", contested, *others[2:])
    desk.open(view="groups", field="category")
    shown = [(item.size, [strip_tags(choice.html) for choice in item.choices]) for item in desk.items]
    stool, sofa = "the new record “Stools”", "the new record “Sofas”"
    assert shown == [("2", [stool]), ("2", [sofa]), ("", [sofa, stool])]
    desk.decide("reject", desk.items[0])
    assert statuses(stools) == ["pending", "pending", "rejected", "rejected"] and statuses(sofas) == ["pending"] * 4


def test_a_changeset_lists_the_decisions_that_it_shares(desk, shop, editor):
    both = [staged(editor, "products", update(product, stock=1)) for product in (shop.lamp, shop.desk)]
    desk.open().post("approve", all=2)
    other = staged(editor, "products", update(shop.lamp, price=1))
    pages = [desk.client.get(reverse("admin:inkover_staging_changeset_change", args=[c.pk])) for c in [*both, other]]
    assert ["Approved by reviewer" in page.text for page in pages] == [True, True, False]


def test_a_receipt_names_its_records(desk, shop, editor):
    changeset = approved(editor, "products", update(shop.lamp, stock=1), delete(shop.desk), create(name="Stool"))
    for url in [
        reverse("admin:inkover_receipt", args=[changeset.receipt.decision.pk]),
        reverse("admin:inkover_rollback", args=[changeset.pk]),
    ]:
        [section] = desk.client.get(url).context["sections"]
        assert {line.item.op: line.title for line in section.lines}["update"] == "Lamp"
    assert sorted(line.title for line in section.lines) == ["", "Lamp", "Stool"]
