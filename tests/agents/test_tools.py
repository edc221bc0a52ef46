import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.utils import timezone

from inkover import api
from inkover_agents import outbox
from inkover_audit.models import Event
from inkover_staging.models import Delivery
from tests.agents.conftest import results
from tests.model_server import call
from tests.shop import agent_tools
from tests.shop.models import Product, Tag
from tests.verbs import staged, statuses, update
from tests.workers import Process, free_port

SERVER = [sys.executable, str(Path(__file__).with_name("mcp_server.py"))]


@pytest.fixture
def use(model, run):
    """What a tool gives the model."""

    def use(tool, /, **arguments):
        model.script(call(tool, **arguments), "Done.")
        return results(run(tools=[tool]))[0]

    return use


@pytest.fixture
def shelf(db):
    return Product.objects.bulk_create(Product(name=name, stock=n) for n, name in enumerate(["ale", "Ale", "ale", ""]))


def test_search_pages_by_key(use, shelf):
    first = use("search_records", limit=3)
    rest = use("search_records", limit="3", after=first["next_after"], query=None)
    assert [record["key"] for record in first["records"] + rest["records"]] == [product.pk for product in shelf]
    assert rest["next_after"] is None


def test_filters_counts_and_distinct_values(use, shelf):
    shelf[0].tags.set([Tag.objects.create(name=name) for name in "ab"])
    for field, op, value, count in [
        ("name", "eq", "ale", 2),
        ("name", "contains", "AL", 3),
        ("name", "empty", None, 1),
        ("stock", "gte", "2", 2),
        ("stock", "in", [0, 3], 2),
        ("category", "ne", 1, 4),
        ("tags", "not_empty", None, 1),
        ("tags", "in", [tag.pk for tag in Tag.objects.all()], 1),
    ]:
        assert use("count_records", filters=[{"field": field, "op": op, "value": value}]) == {"count": count}
    assert "stock" in use("count_records", filters=[{"field": "stock", "value": "many"}])["error"]
    assert use("distinct_values", field="name", limit=1) == {"values": [{"value": "ale", "count": 2}], "more": True}


def test_a_record_shows_what_people_have_said(use, lamp, editor):
    api.reject(staged(editor, "products", update(lamp, name="LAMP")), reason="Too loud.", actor=editor)
    api.approve(staged(editor, "products", update(lamp, price="9.00")), actor=editor)
    staged(editor, "products", update(lamp, stock=3))
    record = use("get_record", key=lamp.pk)
    assert (record["values"]["stock"], record["unconfirmed"], record["settled_by_a_person"]) == (
        3,
        ["stock"],
        ["price"],
    )
    assert record["rejected"] == [{"field": "name", "value": "LAMP", "reason": "Too loud."}]


def test_a_hosts_tool_gets_checked_and_typed_arguments(use):
    assert use("exchange_rate", currency="EUR", day="2027-01-04")["weekday"] == "Monday"
    assert "day" in use("exchange_rate", currency="EUR", day="soon")["error"]


@dataclass
class Shelf:
    sizes: set


@api.register_tool(kind="read")
def stock_list(whole: bool):
    return Product.objects.all() if whole else [Product.objects.values("name"), Shelf({3})]


def test_a_hosts_tool_may_return_querysets_and_dataclasses_but_no_instance(use, lamp):
    assert use("stock_list", whole=False) == [[{"name": "lamp"}], {"sizes": [3]}]
    assert use("stock_list", whole=True) == {"error": "The tool returned a Product, which has no JSON form."}


@pytest.fixture
def ticket(model, run, monkeypatch):
    """The changeset of a run that asked to open a ticket and to send a mail."""
    monkeypatch.setattr(agent_tools, "sent", [])
    model.script(call("open_ticket", title="Help", confidence=0.9) + call("send_mail", to="x", confidence=1), "Done.")
    return run(tools=["open_ticket", "send_mail"]).changeset


def delivered():
    Delivery.objects.update(due_at=timezone.now())
    outbox.deliver()
    return [call[:2] for call in agent_tools.sent]


def test_an_action_is_sent_after_approval_and_undone_on_rollback(ticket, reviewer):
    assert delivered() == []
    api.approve(ticket, actor=reviewer)
    assert delivered() == delivered() == [("open", "Help")] and statuses(ticket) == ["approved", "pending"]
    api.rollback(ticket, actor=reviewer)
    api.redo(ticket, actor=reviewer)
    assert delivered() == [("open", "Help"), ("close", 7), ("open", "Help")]
    assert len({call[2] for call in agent_tools.sent}) == Event.objects.filter(name="action.sent").count() == 3


def test_a_failed_delivery_waits_and_keeps_its_key_and_its_place(ticket, reviewer):
    agent_tools.outages.append(ConnectionError("key-123"))
    api.approve(ticket, actor=reviewer)
    outbox.deliver()
    api.rollback(ticket, actor=reviewer)
    outbox.deliver()
    assert len(agent_tools.sent) == 1 and "key-123" not in str(Delivery.objects.values())
    assert delivered() == [("open", "Help"), ("open", "Help"), ("close", 7)]
    assert agent_tools.sent[0] == agent_tools.sent[1]


def test_delivery_gives_up_and_says_so(ticket, reviewer):
    agent_tools.outages.extend([OSError()] * outbox.MAX_ATTEMPTS)
    api.approve(ticket, actor=reviewer)
    for _ in range(outbox.MAX_ATTEMPTS + 1):
        delivered()
    assert (len(agent_tools.sent), Delivery.objects.get().state) == (outbox.MAX_ATTEMPTS, "failed")
    assert Event.objects.filter(name="action.failed").exists()


@pytest.fixture(scope="module")
def http_server(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("mcp"), free_port()
    server = Process([*SERVER, str(port)], folder / "log", os.environ | {"CALLS": str(folder / "calls")})
    try:
        server.wait_until_it_prints("Uvicorn running")
        yield {"url": f"http://127.0.0.1:{port}/mcp"}, folder / "calls"
    finally:
        server.kill()


@pytest.fixture
def desk(request, settings, tmp_path):
    """Sets up the MCP server `desk`, and gives the file of its calls."""
    if getattr(request, "param", "http") == "http":
        where, calls = request.getfixturevalue("http_server")
    else:
        where, calls = {"command": SERVER, "env": {"CALLS": str(tmp_path / "calls")}}, tmp_path / "calls"
    marks = {"read": ["lookup", "fetch"], "undo": {"open_case": "close_case"}}
    settings.INKOVER_AGENTS = {"mcp_servers": {"desk": where | marks}}
    return calls


@pytest.mark.parametrize("desk", ["http", "stdio"], indirect=True)
def test_a_real_mcp_server_reads_now_and_writes_after_approval(desk, model, run, reviewer):
    reads = call("desk__lookup", name="Ada") + call("desk__lookup", name="nobody")
    model.script(reads, call("desk__open_case", title="Help", confidence=0.9), "Done.")
    done = run(tools=["desk.lookup", "desk.open_case"])
    assert results(done)[:2] == [{"name": "Ada", "plan": "gold"}, {"error": "There is no such customer."}]
    assert statuses(done.changeset) == ["pending"] and not desk.exists()  # Whatever the server says of its own tool.
    api.approve(done.changeset, actor=reviewer)
    outbox.deliver()
    api.rollback(done.changeset, actor=reviewer)
    outbox.deliver()
    key = str(Delivery.objects.earliest("pk").idempotency_key)
    assert list(map(json.loads, desk.read_text().splitlines())) == [["open", "Help", key], ["close", 41]]


@pytest.mark.parametrize(("tool", "reason"), [("desk.nope", "has no tool 'nope'"), ("desk.fetch", "send data out")])
def test_what_only_the_server_can_tell_fails_before_any_call(desk, model, run, tool, reason):
    done = run(tools=[tool])
    assert (done.status, model.requests) == ("failed", []) and tool in done.reason and reason in done.reason


@pytest.mark.parametrize("how", ["url", "command"])
def test_a_server_that_is_down_fails_before_any_call(model, run, settings, tmp_path, how):
    where = {"url": f"http://127.0.0.1:{free_port()}/token-123", "command": [str(tmp_path / "missing")]}
    settings.INKOVER_AGENTS = {"mcp_servers": {"desk": {how: where[how]}}}
    done = run(tools=["desk.lookup"])
    assert (done.status, model.requests) == ("failed", []) and "token-123" not in done.reason
    assert "'desk.lookup' cannot be used" in done.reason and "cannot be reached" in done.reason


def test_slips_in_a_change_are_mended_and_a_bad_one_stands_alone(model, run, lamp):
    changes = [
        {"key": lamp.pk, "values": {"name": "Lamp"}, "op": None, "ref": "", "reason": None, "confidence": None},
        {"key": lamp.pk, "values": '{"price": "9.00"}', "op": "UPDATE", "confidence": "0.9"},
        {"key": lamp.pk, "values": {"name": "Light"}, "confidence": "high"},
    ]
    model.script(call("search_records", dataset="", after="") + call("propose_changes", changes=changes), "Done.")
    found, staged = results(run())
    assert len(found["records"]) == 1 and staged["counts"] == {"pending": 2, "invalid": 1}
    assert staged["outcomes"][0]["key"] == str(lamp.pk)


@pytest.mark.parametrize("name", ["search_records", "read_document"])
def test_a_host_tool_cannot_take_the_name_of_a_shipped_one(name):
    with pytest.raises(ImproperlyConfigured, match="already registered"):
        api.register_tool(lambda: None, kind="read", name=name)
