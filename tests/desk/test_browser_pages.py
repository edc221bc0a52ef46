import re
import threading
from pathlib import Path

import pytest
from django.db import connection
from playwright.sync_api import expect

from inkover import api
from inkover_agents.models import Run, Switch
from inkover_agents.runtime import runner
from inkover_audit.models import Event
from inkover_staging.models import Dataset, Membership
from tests.desk.conftest import QUEUE, accessible, button, told
from tests.model_server import call, say
from tests.shop.models import Product
from tests.verbs import approved, live, raw_update, staged, update

pytestmark = pytest.mark.review_desk


def test_a_spot_check(visit, editor, reviewer):
    products = Product.objects.bulk_create(Product(name=f"Item {n}") for n in range(100))
    changeset = staged(editor, "products", *(update(product, stock=1) for product in products))
    page = visit(reviewer, f"{QUEUE}?changeset={changeset.pk}")
    button(page, "Spot check").click()
    page.get_by_label("Values of each field").select_option("29")
    button(page, "Draw the sample").click()
    expect(button(page, "Approve 71")).to_be_disabled()
    accessible(page)
    for keys, message in (("Xa", "Approved 25"), ("aaa", "Approved 1"), (["r", "Enter"], "Rejected 1")):
        for key in keys:
            page.keyboard.press(key)
        told(page, message)
    expect(page.locator("#ink-findings")).to_contain_text(re.compile(r"at most 13%\s+Up to 12 of the other 71"))
    button(page, "Approve 71").click()
    button(page.get_by_role("dialog"), "Approve").click()
    told(page, "Approved 71 proposals.")
    assert Product.objects.filter(stock=1).count() == 99


def test_the_grid_and_a_cells_history(visit, shop, editor, reviewer):
    api.approve(staged(editor, "products", update(shop.lamp, name="Oil lamp"), title="Names"), actor=editor)
    staged(editor, "products", update(shop.desk, category=shop.furniture.pk))
    page = visit(reviewer, "/admin/inkover_staging/dataset/")
    accessible(page)
    page.get_by_role("link", name="products", exact=True).click()
    expect(page.get_by_role("gridcell", name="Furniture (unconfirmed)")).to_be_visible()
    page.get_by_role("gridcell", name="Oil lamp (an answer)").click()
    expect(page.locator(".ink-history")).to_contain_text(
        re.compile(r"Approved by editor\s+Lamp → Oil lamp.*Names", re.S)
    )
    accessible(page)
    for key in ("Escape", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("textbox", name="name")).to_have_value("Desk")
    page.keyboard.type("Table\n")
    told(page, "Saved as your answer.")
    expect(page.get_by_role("gridcell", name="Table (an answer)")).to_be_focused()
    assert staged(editor, "products", update(shop.desk, name="Bench")).outcomes[0].status == "overruled"
    page.keyboard.press("Enter")
    button(page, "Release").click()
    told(page, "Released.")
    expect(page.get_by_role("gridcell", name="Bench (unconfirmed)")).to_be_visible()


def test_a_hosts_change_form(visit, shop, editor, reviewer):
    raw_update(shop.lamp, status="live")
    type(reviewer).objects.filter(pk=reviewer.pk).update(is_superuser=True)
    staged(editor, "products", update(shop.lamp, price=12))
    page = visit(reviewer, f"/admin/shop/liveproduct/{shop.lamp.pk}/change/")
    button(page, "Approve").click()
    expect(page.locator("#id_price")).to_have_value("12.00")
    raw_update(shop.lamp, stock=5)
    page.locator("#id_name").fill("Oil lamp")
    for _ in range(2):
        button(page, "Save").click()
        expect(page.locator(".errorlist")).to_contain_text("has changed since you opened this form")
    page.goto(page.url)
    page.locator("#id_name").fill("Oil lamp")
    button(page, "Save").click()
    expect(page.locator(".messagelist")).to_contain_text("changed successfully")
    assert live(shop.lamp, "name", "price", "stock") == ("Oil lamp", 12, 5)


def test_a_live_run_and_the_stop_switch(visit, model, shop, owner):
    api.save_agent({"name": "checker", "instructions": "Check."}, actor=owner)
    parts = {"abilities": ["todos"], "specialists": ["checker"], "datasets": {"products": {"write": ["name"]}}}
    agent = api.save_agent({"name": "tidy", "instructions": "Tidy."} | parts, actor=owner)
    go_on = threading.Event()
    model.script(
        call("write_todos", todos=[{"content": "<b>Rename</b> the lamp", "status": "in_progress"}]),
        call("propose_changes", dataset="products", changes=[update(shop.lamp, name="Oil lamp")]),
        lambda request: go_on.wait(90) and say("Done."),
    )
    run = api.start_run(agent, "Go.", actor=owner)
    page = visit(owner, f"/admin/inkover_agents/run/{run.pk}/change/", color_scheme="dark")
    expect(page.locator("#run-status")).to_have_text("Queued")
    worker = threading.Thread(target=lambda: (runner.execute(run.pk), connection.close()))
    worker.start()
    try:
        expect(page.locator(".run-checklist .going")).to_contain_text("<b>Rename</b> the lamp", timeout=60_000)
        page.locator("#run-review").click()
        page.locator(".ink-why a").click()
        expect(page.locator(".run-steps details[open]")).to_contain_text("Oil lamp")
        page.get_by_text("Read its instructions").click()
        expect(page.locator(".run-steps details[open]").first).to_contain_text("Tidy.")
        accessible(page)
        page.goto("/admin/")
        expect(page.get_by_role("link", name=str(run), exact=True)).to_be_visible()
        button(page, "Stop everything").click()
        expect(page.get_by_text("Nothing can run.")).to_be_visible()
    finally:
        go_on.set()
        worker.join()
    accessible(page)
    assert Run.objects.get().status == "stopped"
    button(page, "Let agents run again").click()
    expect(button(page, "Stop everything")).to_be_visible()
    assert not Switch.objects.exists()


def test_giving_a_role_four_eyes_and_the_audit_log(visit, shop, owner, organization):
    colleague = type(owner).objects.create_user("colleague", is_staff=True)
    approved(owner, "products", update(shop.lamp, price=12))
    page = visit(owner, f"/admin/inkover_staging/organization/{organization.pk}/change/")
    page.get_by_label("Username").fill("colleague")
    button(page, "Give the role").click()
    expect(page.get_by_label("Role of colleague")).to_have_value("reviewer")
    accessible(page)
    assert Membership.objects.get(user=colleague, organization=organization).history.get().history_user == owner
    page.goto(f"/admin/inkover_staging/dataset/{Dataset.objects.get(name='products').pk}/rules/")
    button(page, "Switch on").click()
    expect(button(page, "Switch off")).to_be_visible()
    page.get_by_label("price", exact=True).check()
    button(page, "Release these fields").click()
    expect(page.locator(".messagelist")).to_contain_text("Released 1 answer.")
    page.goto("/admin/inkover_audit/event/")
    page.locator("#searchbar").fill("colleague")
    page.keyboard.press("Enter")
    expect(page.locator("#result_list tbody tr")).to_have_count(1)
    accessible(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="Export as CSV").click()
    _, row = Path(download.value.path()).read_text().splitlines()
    assert row.startswith(f"{Event.objects.get(name='membership.set').pk},")
