"""Chromium against a live server. A page fails its test if it logs an error."""

import pytest
from django.db import connections
from playwright.sync_api import sync_playwright

from tests import needs

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture
def browser(monkeypatch):
    path = needs.program("chromium", "chromium-browser", "google-chrome")
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "true")  # Playwright keeps an event loop running in this thread.
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)
        connections.close_all()  # Under that loop Django opens a second connection, which would outlive the test.


@pytest.fixture
def visit(live_server, browser, client):
    """`visit(user, path, **context_options)` gives a page that is logged in and open at that path."""
    errors = []

    def open_page(user, path="/admin/", **options):
        client.cookies.clear()
        client.force_login(user)
        context = browser.new_context(base_url=live_server.url, **options)
        context.add_cookies([{"name": "sessionid", "value": client.cookies["sessionid"].value, "url": live_server.url}])
        page = context.new_page()
        page.set_default_timeout(20_000)
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda m: m.type == "error" and "favicon" not in m.location["url"] and errors.append(m.text))
        page.goto(path)
        return page

    yield open_page
    assert errors == []
