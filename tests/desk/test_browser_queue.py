import re

import pytest
from playwright.sync_api import expect

from inkover import api
from tests.desk.conftest import QUEUE, accessible, button, told
from tests.shop.models import Product
from tests.verbs import approved, live, person_edits, raw_update, staged, statuses, update

pytestmark = pytest.mark.review_desk


def test_a_review_by_keyboard_alone(visit, shop, editor, reviewer):
    changes = update(shop.lamp, name="Desk lamp", price=12), update(shop.desk, stock=3, category=shop.furniture.pk)
    changeset = staged(editor, "products", *changes)
    page = visit(reviewer, QUEUE)
    page.evaluate("window.sameDocument = true")
    press = page.keyboard.press
    press("?")
    expect(page.get_by_role("dialog", name="Shortcuts")).to_be_visible()
    accessible(page)
    press("Escape")
    press("a")
    told(page, "Approved 1 proposal. Still open on the same records: 1 proposal.")
    press("c")
    expect(page.locator(".ink-editor input[type=number]")).to_be_focused()
    page.keyboard.type("-1\n")
    expect(page.get_by_role("alert")).to_contain_text("greater than or equal to 0")
    press("Control+a")
    page.keyboard.type("11.5\n")
    told(page, "Corrected 1 proposal.")
    press("r")
    page.keyboard.type("Counted by hand\n")
    told(page, "Rejected 1 proposal.")
    assert changeset.proposals.get(field="stock").note == "Counted by hand"
    press("u")
    told(page, "Undone.")
    expect(page.locator(".ink-item.current")).to_contain_text("stock")
    for key in "xjxa":
        press(key)
    told(page, "Approved 2 proposals.")
    expect(page.get_by_text("Nothing is waiting for review")).to_be_visible()
    assert statuses(changeset) == ["approved", "corrected", "approved", "approved"]
    assert [str(value) for value in live(shop.lamp, "name", "price")] == ["Desk lamp", "11.50"]
    assert page.evaluate("window.sameDocument")


def test_filters_groups_and_approve_all(visit, editor, reviewer):
    products = Product.objects.bulk_create(Product(name=f"Item {n}", price=10) for n in range(30))
    changeset = staged(editor, "products", *(update(p, status="live", price=11 + n) for n, p in enumerate(products)))
    page = visit(reviewer, f"{QUEUE}?changeset={changeset.pk}", color_scheme="dark")
    page.get_by_role("link", name="Next page").click()
    expect(page.locator("[data-card]")).to_have_count(5)
    page.get_by_role("link", name="Grouped").click()
    expect(page.locator("#ink-total")).to_contain_text("in 31 groups")
    accessible(page)
    group = page.get_by_role("group", name="status of 30 records")
    button(group, "Correct").click()
    group.get_by_label("status", exact=True).select_option("Draft")
    button(group, "Save correction").click()
    told(page, "Corrected 30 proposals.")
    button(page.locator("#ink-toast"), "Undo").click()
    told(page, "Undone.")
    button(group, "Approve").click()
    told(page, "Approved 30 proposals.")
    page.get_by_label("Numbers that change by over").fill("250")
    page.keyboard.press("Enter")
    expect(page.locator("#ink-total")).to_contain_text("5 matching")
    late = staged(editor, "products", update(products[-1], stock=9))
    button(page, "Approve all").click()
    button(page.get_by_role("dialog", name="Approve 5 proposals?"), "Approve").click()
    told(page, "Approved 5 proposals.")
    assert Product.objects.filter(status="live", price__gt=35).count() == Product.objects.exclude(price=10).count() == 5
    assert statuses(late) == ["pending"]


def test_rivals_stale_values_and_disagreements(visit, shop, editor, reviewer):
    approved(editor, "products", update(shop.desk, name="Oak desk"))
    staged(editor, "products", update(shop.lamp, price=12), update(shop.desk, name="Pine desk", stock=4))
    newer = staged(editor, "products", update(shop.lamp, price=13))
    raw_update(shop.desk, stock=7)
    page = visit(reviewer, QUEUE, viewport={"width": 390, "height": 800})
    accessible(page)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    price = page.get_by_role("group", name="price of Lamp")
    price.get_by_role("radio", name="12.00").check()
    button(price, "Approve").click()
    told(page, "Approved 1 proposal.")
    assert (live(shop.lamp, "price"), statuses(newer)) == (12, ["superseded"])
    button(page.get_by_role("group", name="stock of Oak desk"), "Approve").click()
    told(page, "1 stale, and not applied")
    page.get_by_role("link", name="Stale").click()
    expect(page.locator(".ink-item")).to_contain_text(re.compile(r"The agent read\s*0\s*Live now\s*7\s*→\s*4"))
    button(page, "Apply anyway").click()
    told(page, "Approved 1 proposal.")
    page.get_by_role("link", name="Disagreements").click()
    button(page, "Release").click()
    told(page, "Released 1 answer.")
    page.get_by_role("link", name="To review 1").click()
    expect(page.locator(".ink-item")).to_contain_text("Pine desk")
    assert live(shop.desk, "name", "stock") == ("Oak desk", 4)


def test_the_second_reviewer_is_told_and_markup_stays_text(visit, shop, editor, reviewer):
    markup = "<img src=x onerror=alert(1)>"
    changeset = staged(editor, "products", update(shop.lamp, name=markup) | {"reason": markup}, title=markup)
    page = visit(reviewer, QUEUE)
    expect(page.locator(".ink-new")).to_have_text(markup)
    expect(page.locator("#ink img")).to_have_count(0)
    api.approve(changeset, actor=editor)
    button(page, "Approve").click()
    told(page, "It was already approved by editor.")
    assert shop.lamp.history.count() == 2


def test_roll_back_with_a_tick_then_redo(visit, shop, editor, reviewer):
    changeset = approved(editor, "products", update(shop.lamp, price=12), update(shop.desk, price=55, stock=2))
    person_edits(editor, shop.desk, price=60, stock=3)
    page = visit(reviewer, f"{QUEUE}?changeset={changeset.pk}")
    page.get_by_role("link", name="Roll back").click()
    expect(page.locator("#kept")).to_contain_text("by editor")
    expect(page.locator("#kept del")).to_have_count(0)
    accessible(page)
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.get_by_label("Restore stock of").bounding_box()["x"] < 370
    page.get_by_label("Restore stock of").check()
    expect(page.locator("#ticked")).to_contain_text("stock")
    assert live(shop.lamp, "price") == 12
    button(page, "Roll back").click()
    expect(page.get_by_role("heading", name="Receipt: roll back")).to_be_visible()
    accessible(page)
    assert (live(shop.lamp, "price"), live(shop.desk, "price", "stock")) == (10, (60, 0))
    page.get_by_role("link", name="Redo").click()
    button(page, "Redo").click()
    expect(page.get_by_role("heading", name="Receipt: redo")).to_be_visible()
    assert live(shop.lamp, "price") == 12


def test_a_rollback_says_what_becomes_of_created_and_deleted_records(client, shop, editor):
    changeset = approved(editor, "products", {"op": "delete", "key": shop.desk.pk})
    client.force_login(editor)
    url = f"/admin/inkover_staging/changeset/{changeset.pk}"
    assert "The deleted record returns" in client.get(f"{url}/rollback/").text
    api.rollback(changeset, actor=editor)
    assert "The deleted record returns" in client.get(f"{url}/rollback/", follow=True).text
    assert "The deletion of this record" in client.get(f"{url}/redo/").text


def test_approve_all_says_which_rival_it_takes(visit, shop, editor, reviewer):
    for price in (12, 12, 13):
        staged(editor, "products", update(shop.lamp, price=price) | {"reason": f"Listed at {price}"})
    page = visit(reviewer, QUEUE)
    expect(page.get_by_text("Listed at 12")).to_have_count(1)
    page.get_by_role("radio", name="12.00").check()
    button(page, "Approve all").click()
    expect(page.get_by_role("dialog")).to_contain_text("it takes the newest that matches")
    button(page.get_by_role("dialog"), "Approve").click()
    told(page, "Approved")
    assert live(shop.lamp, "price") == 13


def test_approve_all_says_that_it_includes_a_delete(visit, shop, editor, reviewer):
    staged(editor, "products", update(shop.lamp, price=12), {"op": "delete", "key": shop.desk.pk})
    page = visit(reviewer, QUEUE)
    button(page, "Approve all").click()
    expect(page.get_by_role("dialog")).to_contain_text("Up to 1 of them create or delete a whole record.")
