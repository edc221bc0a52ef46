from playwright.sync_api import expect

from inkover_agents.models import Run
from tests.verbs import update


def test_an_owner_sets_up_an_agent_and_a_webhook_and_tries_the_docs(visit, live_server, owner, lamp, settings):
    settings.INKOVER_WEBHOOK_URLS = ["https://hooks.invalid/"]  # No worker runs, so nothing is sent.
    page, requested = visit(owner, "/admin/inkover_staging/token/"), []
    page.get_by_label("The agent's name").fill("claude")
    page.get_by_label("Rights in products").select_option("stage")
    page.get_by_role("button", name="Create an agent token").click()
    headers = {"Authorization": f"Bearer {page.locator('#secret').inner_text()}", "Accept": "application/json"}
    call = {"name": "propose_changes", "arguments": {"changes": [update(lamp, price=9)]}}
    message = {"headers": headers, "data": {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}}
    assert page.request.post("/api/v1/mcp", **message).json()["result"]["structuredContent"]["counts"] == {"pending": 1}
    page.get_by_role("button", name="Revoke claude").click()
    expect(page.get_by_text("claude is revoked.")).to_be_visible()
    assert page.request.post("/api/v1/mcp", **message).status == 401

    page.goto(f"/admin/inkover_agents/run/{Run.objects.get().pk}/change/")
    expect(page.get_by_text("Calling propose_changes")).to_be_visible()
    page.get_by_role("link", name="claude (outside), version 1").click()
    expect(page.get_by_text("This agent runs outside Inkover.")).to_be_visible()

    page.goto("/admin/inkover_staging/webhook/")
    page.get_by_label("Address").fill("https://hooks.invalid/inkover")
    page.get_by_role("button", name="Add", exact=True).click()
    expect(page.locator("#secret")).to_contain_text("whsec_")
    page.get_by_role("button", name="Send a test").click()
    expect(page.get_by_role("cell", name="ping")).to_be_visible()

    page.on("request", lambda request: requested.append(request.url))
    page.goto("/api/v1/docs/")
    page.locator("[data-path='/api/v1/switches/stop/']").click(timeout=60_000)
    page.get_by_role("button", name="Try it out").click()
    page.locator("textarea").fill("{}")
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"stopped": 1')
    assert all(url.startswith((live_server.url, "data:")) for url in requested)
