import yaml
from playwright.sync_api import expect

from inkover import api
from inkover_agents.models import Run, Schedule
from inkover_agents.runtime import runner
from inkover_agents.schedules import firing
from tests.table_runs import cleaner
from tests.table_runs.test_cases import CARELESS, CASES, moody

PAGES = "/admin/inkover_agents"


def click(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).or_(page.get_by_role("link", name=name, exact=True)).click()


def work(page):
    """As a worker would."""
    runner.execute(Run.objects.get(status="queued").pk)
    page.reload()


def test_an_editor_tries_runs_tests_and_schedules_an_agent(visit, broker, model, beers, owner):
    beers(30)
    model.script(lambda r: "No." if "Town 25" in str(cleaner.records_in(r)) else moody(r))
    agent = api.save_agent(cleaner.definition(), actor=owner)
    page = visit(owner, f"{PAGES}/agent/{agent.pk}/change/")
    click(page, "Try on 20 records")
    work(page)
    expect(page.get_by_text("The other 10 would take about")).to_be_visible()
    first = Run.objects.get()
    click(page, "Run on the other records")
    work(page)
    expect(page.get_by_role("cell", name="It is not one complete JSON value.")).to_be_visible()
    model.script(moody)
    click(page, "Run the failed records again")
    work(page)
    expect(page.get_by_text("tidy: 1 of 1 records.")).to_be_visible()

    api.approve(first.changeset.proposals.filter(key__in=["1", "2"]), actor=owner)
    page.goto(f"{PAGES}/run/{first.pk}/change/")
    click(page, "Make test cases from its review")
    click(page, "Edit as YAML")
    page.locator("textarea").fill(yaml.dump(CARELESS))
    click(page, "Save")
    work(page)
    expect(page.get_by_text("Version 2 is saved but not live: it fails")).to_be_visible()
    click(page, "See its test run")
    expect(page.get_by_text("Against version 1: 2 newly failing")).to_be_visible()
    page.go_back()
    click(page, "Make it live anyway")
    page.get_by_label("and compare with").select_option("2")
    page.locator("select[name=version]").select_option("1")
    click(page, "Run the cases")
    work(page)
    expect(page.get_by_text("0 newly failing, 2 fixed")).to_be_visible()

    page.go_back()
    click(page, "Add a schedule")
    page.get_by_label("Cron").fill("30 2 * * *")
    page.get_by_label("Time zone").select_option("Asia/Tokyo")
    click(page, "Save")
    expect(page.get_by_text("02:30 JST")).to_have_count(5)
    firing.fire_due(Schedule.objects.get().next_at)
    work(page)
    page.goto(f"/admin/inkover_staging/changeset/{Run.objects.latest('pk').changeset_id}/rollback/")
    with page.expect_navigation():  # A tick loads the preview anew.
        page.get_by_label("Also pause its schedule").check()
    click(page, "Roll back")
    expect(page.get_by_role("heading", name="Receipt: roll back")).to_be_visible()
    assert "when rolling back" in Schedule.objects.get().paused


def test_the_pages_are_for_members_and_their_buttons_for_editors(client, beers, owner, viewer, outsider):
    beers(1)
    agent = api.save_agent(cleaner.definition(), actor=owner)
    run = api.start_run(agent, actor=owner, wait=True)
    schedule = api.save_schedule(agent, every="1 day", actor=owner)
    client.force_login(owner)
    assert "is not valid" in client.post(f"{PAGES}/case/of/{agent.pk}/write/", {"cases": "- name: x"}).text
    client.post(f"{PAGES}/case/of/{agent.pk}/write/", {"cases": yaml.dump(CASES)})
    case = agent.cases.get(name="unit")
    shown = [f"case/{case.pk}/change/", f"schedule/{schedule.pk}/change/"]
    acts = [f"case/of/{agent.pk}/{act}/" for act in ("write", "run", "override")]
    acts += [f"case/from/{run.pk}/", f"case/{case.pk}/remove/", f"schedule/{schedule.pk}/act/"]
    for user, seeing, acting in ((viewer, 200, 403), (outsider, 404, 404)):
        client.force_login(user)
        assert {client.get(f"{PAGES}/{path}").status_code for path in shown} == {seeing}
        assert {client.post(f"{PAGES}/{path}", {"version": 1}).status_code for path in acts} == {acting}
        for path in (f"case/?agent={agent.pk}", "schedule/"):
            assert ("tidy-beers" in client.get(f"{PAGES}/{path}").text) == (user == viewer)
