"""The main job in Chromium, with a worker in a process of its own. CI also runs it on PostgreSQL and Redis."""

import io

import pytest
from playwright.sync_api import expect

from inkover import api
from inkover_agents.models import Run
from inkover_approvals.verify import verify
from tests.model_server import call
from tests.workers import wait_for

pytestmark = pytest.mark.review_desk

TOWNS = "id,city,state\r\na,Madison WI,\r\nb,Bend OR,\r\nc,Gary,IN\r\n"
CHANGES = [
    {"key": "a", "values": {"city": "Madison", "state": "WI"}, "reason": "The state was in the city."},
    {"key": "b", "values": {"city": "Bend", "state": "OR"}, "reason": "The state was in the city."},
]


def test_run_correct_approve_run_again_and_roll_back(model, workers, visit, editor):
    def exported():
        api.export_table("towns", out := io.StringIO(), actor=editor)
        return out.getvalue().splitlines()

    def start_a_run():
        model.script(call("search_records"), call("propose_changes", changes=CHANGES), "Done.")
        runs = Run.objects.count()
        page.goto("/admin/inkover_agents/agent/")
        page.get_by_role("link", name="tidy-towns").click()
        page.get_by_role("button", name="Start a run").click()
        wait_for(lambda: Run.objects.filter(status="succeeded").count() > runs)
        page.reload()
        expect(page.locator("#content")).to_contain_text("propose_changes")
        return Run.objects.latest("pk")

    api.import_table(io.BytesIO(TOWNS.encode()), name="towns", key="id", actor=editor)
    agent = {"name": "tidy-towns", "instructions": "Tidy.", "datasets": {"towns": {"write": ["city", "state"]}}}
    api.save_agent(agent, actor=editor)
    workers.start()
    original, page = exported(), visit(editor)

    first = start_a_run()
    run_page = page.url
    page.locator("#content").get_by_role("link", name="Review").first.click()
    expect(page.locator(".ink-item")).to_have_count(4)
    assert [record.unconfirmed for record in api.read("towns", actor=editor)] == [{"city", "state"}] * 2 + [set()]
    assert exported() == original

    page.locator(".ink-item", has_text="Bend").get_by_role("button", name="Correct").click()
    page.locator(".ink-editor").get_by_role("textbox").fill("Bend City")
    page.keyboard.press("Enter")
    expect(page.locator(".ink-item")).to_have_count(3)
    page.get_by_role("button", name="Approve all").click()
    page.get_by_role("dialog").get_by_role("button", name="Approve", exact=True).click()
    expect(page.get_by_text("Nothing is waiting for review")).to_be_visible()
    assert exported()[1:] == ["a,Madison,WI", "b,Bend City,OR", "c,Gary,IN"]

    second = start_a_run()
    assert list(second.changeset.proposals.values_list("value", "status")) == [("Bend", "overruled")]
    assert "person" in model.requests[-1].last
    assert exported()[2] == "b,Bend City,OR"

    page.goto(run_page)
    page.locator("#content").get_by_role("link", name="Roll back").first.click()
    expect(page.locator("#kept")).to_contain_text("Bend City")
    assert exported()[1] == "a,Madison,WI"
    page.get_by_role("button", name="Roll back", exact=True).click()
    expect(page.get_by_role("heading", name="Receipt: roll back")).to_be_visible()
    assert exported() == [line.replace("Bend OR", "Bend City") for line in original]
    assert (first.changeset.proposals.filter(status="rolled_back").count(), verify().problems) == (3, [])
