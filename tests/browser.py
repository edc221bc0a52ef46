"""Chromium against a live server. A page fails its test if it logs an error."""

import pytest
from django.core.handlers.wsgi import WSGIHandler
from django.db import connections
from playwright.sync_api import Locator, expect, sync_playwright

from tests import needs
from tests.workers import wait_for

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
ACTIONS = ["click", "dblclick", "fill", "press", "press_sequentially", "check", "uncheck", "focus"]
ACTIONS += ["select_option", "set_input_files"]

expect.set_options(timeout=30_000)


def on_a_loaded_page(action):
    """Playwright acts as soon as an element is there, which can be before the page's scripts listen to it."""

    def act(locator, *arguments, **options):
        locator.wait_for(state="attached", timeout=options.get("timeout"))
        locator.page.wait_for_load_state()
        action(locator, *arguments, **options)
        locator.page.wait_for_load_state()

    return act


def once_loaded(page, keystroke):
    def strike(*arguments, **options):
        page.wait_for_load_state()
        keystroke(*arguments, **options)

    return strike


@pytest.fixture
def _requests_finish(live_server, monkeypatch):
    """A request that outlived its page could deadlock with the emptying of the tables."""
    under_way, answer = [], WSGIHandler.get_response

    def counted(handler, request):
        under_way.append(request)
        try:
            return answer(handler, request)
        finally:
            under_way.remove(request)

    monkeypatch.setattr(WSGIHandler, "get_response", counted)
    yield
    wait_for(lambda: not under_way)


@pytest.fixture
def browser(_requests_finish, monkeypatch):
    for name in ACTIONS:
        monkeypatch.setattr(Locator, name, on_a_loaded_page(getattr(Locator, name)))
    path = needs.chromium()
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
        page.set_default_timeout(30_000)
        for name in ("press", "type"):
            setattr(page.keyboard, name, once_loaded(page, getattr(page.keyboard, name)))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda m: m.type == "error" and "favicon" not in m.location["url"] and errors.append(m.text))
        page.goto(path)
        return page

    yield open_page
    assert errors == []
