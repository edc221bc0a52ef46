"""Every admin page, REST call and MCP tool, as an outsider, a viewer, a reviewer, an agent token and nobody.

What an outsider gets must not differ by a letter from what they get when the organization holds nothing. That covers
counts, filters, pick lists and errors, which a search for secret words would miss.
"""

import json
import re
from contextlib import contextmanager
from typing import NamedTuple

from django.contrib.contenttypes.models import ContentType
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection, transaction
from django.urls import URLResolver, get_resolver

from inkover import health
from inkover_agents import events
from inkover_agents.mcp_server import tools
from inkover_agents.models import Run
from inkover_staging.datasets import datasets_in
from tests.interfaces import world
from tests.interfaces.conftest import HIDDEN, Rest, as_agent, as_person
from tests.interfaces.routes import ANYONE, ELSEWHERE, NONE, OWNER, REVIEWER, ROUTES, TOOLS, VIEWER
from tests.shop.models import Account
from tests.verbs import staged, update

WRITE = re.compile(r'\s*(INSERT|UPDATE|DELETE)\b(?! (INTO )?"django_session)')
# What an outsider may try on any list.
PROBES = [
    {"q": world.SECRET},
    {"org": "default", "organization": "default"},
    {"changeset": "{changeset}"},
    {"check": "{check}"},
]


class Reply(NamedTuple):
    status: int
    text: str
    wrote: bool


def discovered(patterns=None, above=""):
    """Each route's address with {} for its parameters, and its methods."""
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        path = above + re.sub(r"\(\?P<\w+>[^)]*\)|<[\w:]+>", "{}", str(pattern.pattern)).strip("^$")
        if isinstance(pattern, URLResolver):
            yield from discovered(pattern.url_patterns, path)
        elif not re.fullmatch(ELSEWHERE, path):
            methods = getattr(pattern.callback, "actions", ["get", "post"] if path.startswith("admin/") else ["get"])
            yield from ((path, method) for method in list(methods) if method != "head")


def filled(data, things):
    return json.loads(re.sub(r"\{(\w+)\}", lambda match: str(things[match[1]]), json.dumps(data or {})))


@contextmanager
def undone():
    """Gives the writes that the block makes, and takes them back."""
    writes = []

    def watch(execute, sql, *rest):
        writes.extend([sql] if WRITE.match(str(sql)) else ())
        return execute(sql, *rest)

    with transaction.atomic(), connection.execute_wrapper(watch):
        yield writes
        transaction.set_rollback(True)


def ask(client, path, method, things, query=None):
    route = ROUTES[path]
    thing, data = things.get(route.thing), filled(route.data, things)
    data |= (route.patch or {}) if method == "patch" else {}
    url = "/" + path.format(*thing if isinstance(thing, tuple) else [thing])
    with undone() as writes:
        if method == "get":
            response = client.get(url, (data if route.write == NONE else {}) | filled(query, things))
        else:
            form = "json" if "api/" in path and "file" not in data else "multipart"
            data |= {"file": SimpleUploadedFile("table.csv", data["file"].encode())} if "file" in data else {}
            response = getattr(client, method)(url, data, format=form)
        text = response.getvalue().decode(errors="replace")
    text = re.sub(r"\b[a-zA-Z0-9]{64}\b|\d+\W+minutes?( ago)?|just now", "…", f"{response.get('Location', '')} {text}")
    return Reply(response.status_code, text, bool(writes))


def call_tool(client, name, things):
    with undone() as writes:
        response = client.exchange("tools/call", name=name, arguments=filled(TOOLS[name], things))
    return Reply(response.status_code, re.sub(r'(run\\?":)\d+', r"\g<1>0", response.content.decode()), bool(writes))


def person(user):
    """One client for the admin, with a session, and one for REST, with a token."""
    browser = Rest()
    browser.force_login(user)
    return {"admin": browser, "api": as_person(user)}


def walk(clients, calls, things, query=None):
    return {
        (path, method): ask(clients["admin" if "admin/" in path else "api"], path, method, things, query)
        for path, method in calls
    }


def as_outsider(clients, agent, calls, things):
    lists = [
        (path, method) for path, method in calls if method == "get" and ROUTES[path].read == VIEWER and "{}" not in path
    ]
    seen = walk(clients, calls, things)
    for probe in PROBES:
        seen |= {(*call, *probe): reply for call, reply in walk(clients, lists, things, probe).items()}
    return seen | {(name, "tool"): call_tool(agent, name, things) for name in TOOLS}


def needed(path, method):
    return ROUTES[path].read if method == "get" else ROUTES[path].write


def faults_of_member(role, replies):
    for (path, method), reply in replies.items():
        least, may_read = needed(path, method), role >= ROUTES[path].read
        if HIDDEN in reply.text or reply.status >= 500:
            yield path, method, "shows a hidden value, or breaks"
        elif role >= least and reply.status >= 400:
            yield path, method, f"refuses its role with {reply.status}: {reply.text[-200:]}"
        elif role < least and reply.wrote:
            yield path, method, "writes for a lesser role"
        elif role < least and reply.status not in (403, 404, 405) and not (may_read and "admin/" in path):
            yield path, method, f"answers a lesser role with {reply.status}"


def faults_of_stranger(replies, *, agent):
    for (path, method), reply in replies.items():
        if world.SECRET in reply.text.replace(path.format(*[world.SECRET] * 2), "") and "next=" not in reply.text:
            yield path, method, "leaks"
        elif needed(path, method) == ANYONE or (agent and ROUTES[path].agents):
            if reply.status >= 500 or (ROUTES[path].thing and reply.status != 404):
                yield path, method, f"answers {reply.status}"
        elif reply.wrote or not (
            reply.text.startswith("/admin/login/") if "admin/" in path else reply.status == (403 if agent else 401)
        ):
            yield path, method, f"lets a stranger in, with {reply.status}"


def faults_of_outsider(full, empty):
    for call, reply in full.items():
        made_their_own = reply.wrote and call[1] != "tool" and "{}" not in call[0]
        if reply.status >= 500 or reply.status != empty[call].status or (reply != empty[call] and not made_their_own):
            differences = set(reply.text.splitlines()) ^ set(empty[call].text.splitlines())
            yield *call, f"tells an outsider something: {reply.status}, {empty[call].status}, {differences}"


def test_every_route_and_tool_as_everyone(
    organization, elsewhere, outsider, viewer, reviewer, owner, settings, monkeypatch
):
    calls = sorted(set(discovered()))
    assert {path for path, _ in calls} == set(ROUTES), "Classify each route in tests/interfaces/routes.py."
    assert set(tools.TOOLS) == set(TOOLS)
    settings.INKOVER_WEBHOOK_URLS = [world.RECEIVER]
    monkeypatch.setattr(events.Feed, "open", property(lambda feed: not feed.status))  # One poll, and a stream ends.
    monkeypatch.setattr(health, "probes", {"database": health.probes["database"]})  # No worker runs here.
    datasets_in(organization)
    staged(outsider, "accounts", update(Account.objects.create(organization=elsewhere, name="Own"), name="Ours"))
    outside, outside_agent = person(outsider), as_agent(outsider, datasets=["accounts"])

    with transaction.atomic():
        things = world.build(organization, reviewer, owner) | {"app": "inkover_agents"}
        things["link"] = (ContentType.objects.get_for_model(Run).pk, things["run"])
        faults = {
            "viewer": [*faults_of_member(VIEWER, walk(person(viewer), calls, things))],
            "reviewer": [*faults_of_member(REVIEWER, walk(person(reviewer), calls, things))],
            # This shows that what the others were refused was a request that works.
            "owner": [
                *faults_of_member(
                    OWNER, walk(person(owner), [c for c in calls if REVIEWER < needed(*c) < NONE], things)
                )
            ],
        }
        for name, client in (("nobody", Rest()), ("agent", as_agent(owner, datasets=["tags"]))):
            replies = walk({"admin": client, "api": client}, calls, things)
            faults[name] = [*faults_of_stranger(replies, agent=name == "agent")]
        faults["tools"] = [*faults_of_tools(things, owner, [person(viewer), person(reviewer), outside])]
        full = as_outsider(outside, outside_agent, calls, things)
        transaction.set_rollback(True)
    faults["outsider"] = [*faults_of_outsider(full, as_outsider(outside, outside_agent, calls, things))]

    assert not (found := [f"{who}: {fault}" for who, listed in faults.items() for fault in listed]), "\n".join(found)


def faults_of_tools(things, owner, people):
    allowed, other = as_agent(owner, documents=[world.SECRET]), as_agent(owner, datasets=["tags"])
    for name in TOOLS:
        reply = call_tool(allowed, name, things)
        if HIDDEN in reply.text or json.loads(reply.text)["result"].get("isError"):
            yield name, "fails, or shows a hidden value"
        if world.SECRET in call_tool(other, name, things).text:
            yield name, "leaks to an agent with other datasets"
        refused = [(Rest(), 401), *((clients["admin"], 401) for clients in people)]
        for client, status in [*refused, *((clients["api"], 403) for clients in people)]:
            if (reply := call_tool(client, name, things)).status != status or reply.wrote:
                yield name, f"answers {reply.status} without an agent token"
