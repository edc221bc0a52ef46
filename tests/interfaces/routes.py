"""Every route, and the least role that may use it. A new route needs one line here.

`Route(thing, read=ROLE, write=ROLE, data=…)`: `thing` names what in world.py its address points to. `read` is GET, and
`write` any other method. In `data`, "{name}" stands for the key of that thing, and `file` is uploaded.
"""

from typing import Any, NamedTuple

from tests.interfaces.world import RECEIVER, SECRET

ANYONE, VIEWER, REVIEWER, EDITOR, OWNER, NONE = range(6)


class Route(NamedTuple):
    thing: str | None = None
    read: int = VIEWER
    write: int = NONE
    data: Any = None
    patch: Any = None  # What a PATCH adds to it.
    agents: bool = False  # Whether an agent token gets in. It still finds only what is its own.


def post(role, thing=None, /, **data):
    return Route(thing, NONE, role, data)


def both(role, thing=None, /, **data):
    return Route(thing, VIEWER, role, data)


def form(role, thing=None, /, **data):
    return Route(thing, role, role, data)


def get(thing=None, /, **data):
    return Route(thing, data=data)


def for_agents(route):
    return route._replace(agents=True)


DEFINITION = {"name": "new", "instructions": "Be new."}
YAML = f"name: {SECRET}\ninstructions: Be new."
CHANGES = [{"key": "{product}", "values": {"price": "2"}}]
SCHEDULE = {"every": "2 days", "timezone": "UTC", "max_failures": 3, "max_backlog": 9}
LISTING = {"organization": "{organization}", "token": "{clock}", "proposal": "{proposal}"}
FILE = "name,city\nAda,Oslo\n"
CELL = {"key": "{product}", "field": "price"}

REST = {
    "agents/": both(EDITOR, definition=DEFINITION),
    "agents/{}/": get("agent_name"),
    "agents/{}/versions/": get("agent_name"),
    "changesets/": for_agents(both(EDITOR, title="New")),
    "changesets/{}/": for_agents(get("changeset")),
    "changesets/{}/approve/": post(REVIEWER, "script"),
    "changesets/{}/close/": for_agents(post(EDITOR, "script")),
    "changesets/{}/confirm/": post(OWNER, "edits"),
    "changesets/{}/proposals/": for_agents(get("changeset")),
    "changesets/{}/redo/": both(REVIEWER, "undone"),
    "changesets/{}/reject/": post(REVIEWER, "script"),
    "changesets/{}/rollback/": both(REVIEWER, "changeset"),
    "changesets/{}/stage/": for_agents(post(EDITOR, "script", dataset="products", changes=CHANGES)),
    "conversation-files/{}/": form(EDITOR, "attachment"),
    "conversations/": both(EDITOR, agent=SECRET),
    "conversations/builder/": post(EDITOR, agent=SECRET),
    "conversations/{}/": form(EDITOR, "conversation", title="New"),
    "conversations/{}/files/": form(EDITOR, "conversation", file=FILE),
    "conversations/{}/turns/": form(EDITOR, "conversation", text="Hello."),
    "datasets/": for_agents(get()),
    "datasets/{}/": for_agents(get("dataset_name")),
    "datasets/{}/business-key/": post(EDITOR, "dataset_name", columns=["name"]),
    "datasets/{}/edit/": post(REVIEWER, "dataset_name", key="{product}", values={"price": "3"}),
    "datasets/{}/records/": for_agents(get("dataset_name")),
    "datasets/{}/release/": post(REVIEWER, "dataset_name"),
    "decisions/": get(),
    "decisions/{}/": get("decision"),
    "decisions/{}/undo/": post(REVIEWER, "decision"),
    "docs/": Route(read=ANYONE),
    "docs/swagger-ui-bundle.js": Route(read=ANYONE),
    "docs/swagger-ui.css": Route(read=ANYONE),
    "drafts/": both(EDITOR),
    "drafts/catalog/": Route(read=EDITOR),
    "drafts/{}/": Route("draft", EDITOR, EDITOR, patch={"patch": {"purpose": "New"}}),
    "drafts/{}/carry-over/": post(EDITOR, "draft"),
    "drafts/{}/leave-out/": post(EDITOR, "draft", path="purpose"),
    "drafts/{}/save/": post(EDITOR, "draft", digest="{digest}"),
    "drafts/{}/try/": form(EDITOR, "draft"),
    "documents/": both(EDITOR, file=FILE, collection="new"),
    "documents/search/": get(q=SECRET),
    "documents/{}/": both(EDITOR, "document"),
    "documents/{}/file/": get("document"),
    "documents/{}/text/": get("document"),
    "events/": get(),
    "events/{}/": get("event"),
    "feed-files/": both(EDITOR, file=FILE),
    "feed-files/{}/": post(EDITOR, "feed_file"),
    "jobs/{}/": get("job"),
    "proposals/": for_agents(get()),
    "proposals/{}/": for_agents(get("proposal")),
    "proposals/{}/correct/": post(REVIEWER, "proposal", value="Mine"),
    "runs/": both(EDITOR, agent=SECRET),
    "runs/{}/": get("run"),
    "runs/{}/events/": get("run"),
    "runs/{}/failures/": get("run"),
    "runs/{}/feed-report/": get("run"),
    "runs/{}/feed-rows/": get("run"),
    "runs/{}/progress/": get("run"),
    "runs/{}/redo/": both(REVIEWER, "run"),
    "runs/{}/rollback/": both(REVIEWER, "run"),
    "runs/{}/steps/": get("run"),
    "runs/{}/stop/": post(REVIEWER, "run"),
    "schedules/": both(EDITOR, agent=SECRET, **SCHEDULE),
    "schedules/{}/": both(EDITOR, "schedule", **SCHEDULE),
    "schedules/{}/pause/": post(REVIEWER, "schedule"),
    "schedules/{}/resume/": post(EDITOR, "schedule"),
    "schema/": Route(read=ANYONE),
    "switches/": get(),
    "switches/allow/": post(EDITOR, agent=f"{SECRET}-stopped"),
    "switches/stop/": post(REVIEWER, agent=SECRET),
    "table-previews/": post(EDITOR, file=FILE),
    "tables/": post(EDITOR, file=FILE, name="new"),
    "tables/{}/": post(OWNER, "imported_name"),
    "tables/{}/columns/": Route("imported_name", NONE, EDITOR, {"name": "town"}, patch={"column": "city"}),
    "tables/{}/export/": get("dataset_name"),
    "tables/{}/upload/": post(EDITOR, "imported_name", file=FILE),
    "tokens/": get(),
    "tokens/{}/revoke/": post(OWNER, "token"),
    "webhooks/": both(OWNER, url=RECEIVER),
    "webhooks/{}/": post(OWNER, "webhook"),
    "webhooks/{}/messages/": Route("webhook", OWNER),
    "webhooks/{}/ping/": post(OWNER, "webhook"),
}


def standard(model, thing, **different):
    """The pages that Django gives a ModelAdmin: a list and a page for each thing, and no way to add or delete."""
    pages = {"": get(), "add/": Route(read=NONE), "{}/": get(thing), "{}/delete/": Route(thing, NONE)}
    pages |= {"{}/change/": get(thing), "{}/history/": get(thing)}
    names = {"add": "add/", "change": "{}/change/", "list": ""}
    return {f"{model}/{page}": route for page, route in (pages | {names[n]: r for n, r in different.items()}).items()}


ADMIN = {
    "": get(),
    "{}/": get("app"),
    "autocomplete/": get(app_label="inkover_agents", model_name="run", field_name="agent"),
    "r/{}/{}/": Route("link", NONE),
    **standard("inkover_audit/event", "event"),
    "inkover_audit/event/export/": get(),
    **standard("inkover_staging/organization", "organization"),
    "inkover_staging/organization/{}/rename/": post(OWNER, "organization", name="New"),
    "inkover_staging/organization/{}/role/": post(OWNER, "organization", username="outsider", role="owner"),
    "inkover_staging/document/": get(),
    "inkover_staging/document/upload/": post(EDITOR, file=FILE, collection="new"),
    "inkover_staging/document/{}/": get("document"),
    "inkover_staging/document/{}/file/": get("document"),
    "inkover_staging/document/{}/picture/": get("document"),
    "inkover_staging/document/{}/remove/": post(EDITOR, "document"),
    "inkover_staging/token/": both(VIEWER, name="New", days=1),
    "inkover_staging/token/{}/revoke/": post(OWNER, "token"),
    "inkover_staging/webhook/": both(OWNER, url=RECEIVER, topics="run.finished"),
    "inkover_staging/webhook/{}/": post(OWNER, "webhook", delete=""),
    **standard("inkover_staging/changeset", "changeset"),
    "inkover_staging/changeset/decisions/{}/": get("decision"),
    "inkover_staging/changeset/{}/redo/": both(REVIEWER, "undone"),
    "inkover_staging/changeset/{}/rollback/": both(REVIEWER, "changeset"),
    "inkover_staging/changeset/{}/edits/": both(OWNER, "edits"),
    **standard("inkover_staging/dataset", "dataset"),
    "inkover_staging/dataset/upload/": form(EDITOR, file=FILE, name="new"),
    "inkover_staging/dataset/upload/jobs/{}/": get("upload_job"),
    "inkover_staging/dataset/upload/preview/": post(EDITOR, file=FILE),
    "inkover_staging/dataset/{}/columns/": form(EDITOR, "imported", name="town"),
    "inkover_staging/dataset/{}/drop/": post(OWNER, "imported", name="{imported_name}"),
    "inkover_staging/dataset/{}/export/": both(VIEWER, "dataset"),
    "inkover_staging/dataset/{}/upload/": form(EDITOR, "imported", file=FILE),
    "inkover_staging/dataset/{}/cell/": get("dataset", **CELL),
    "inkover_staging/dataset/{}/cell/save/": post(REVIEWER, "dataset", release="", **CELL),
    "inkover_staging/dataset/{}/rules/": both(OWNER, "dataset", four_eyes="on"),
    **standard("inkover_agents/agent", "agent", add=form(EDITOR)),
    "inkover_agents/agent/job/": form(EDITOR, go="", template="clean", dataset="products", description="Short."),
    "inkover_agents/agent/{}/build/": post(EDITOR, "agent"),
    "inkover_agents/agent/{}/export/": get("agent"),
    "inkover_agents/agent/{}/edit/": form(EDITOR, "agent", definition=YAML, based_on=2),
    "inkover_agents/agent/{}/start/": post(EDITOR, "agent"),
    "inkover_agents/agent/{}/switch/": post(REVIEWER, "agent"),
    "inkover_agents/budget/": get(),
    "inkover_agents/budget/switch/": post(NONE),
    "inkover_agents/budget/{}/set/": post(OWNER, "organization", tokens=5),
    "inkover_agents/budget/{}/switch/": post(REVIEWER, "organization"),
    **standard("inkover_agents/case", "case", change=both(EDITOR, "case", cases="[]")),
    "inkover_agents/case/from/{}/": post(EDITOR, "run"),
    "inkover_agents/case/of/{}/override/": post(EDITOR, "agent", version=1),
    "inkover_agents/case/of/{}/run/": post(EDITOR, "agent"),
    "inkover_agents/case/of/{}/write/": form(EDITOR, "agent", cases="[]"),
    "inkover_agents/case/{}/remove/": post(EDITOR, "case"),
    "inkover_agents/connection/": Route(read=NONE),
    "inkover_agents/connection/add/": form(NONE, name="new", provider="openai", model="m", base_url=RECEIVER),
    "inkover_agents/connection/test/": post(NONE, name=SECRET),
    "inkover_agents/connection/{}/change/": form(NONE, "connection", name="new", provider="openai", model="m"),
    "inkover_agents/connection/{}/delete/": post(NONE, "connection"),
    "inkover_agents/builder/": get(),
    "inkover_agents/builder/{}/": Route("building", EDITOR),
    "inkover_agents/conversation/": get(),
    "inkover_agents/conversation/{}/": Route("conversation", EDITOR),
    "inkover_agents/draft/{}/change/": form(EDITOR, "draft"),
    "inkover_agents/draft/{}/card/": form(EDITOR, "draft", action="save", digest="{digest}"),
    "inkover_agents/draft/{}/discard/": post(EDITOR, "draft"),
    "inkover_agents/draft/{}/edit/": post(EDITOR, "draft"),
    "inkover_agents/feedfile/of/{}/": post(EDITOR, "agent", name="new", file=FILE),
    "inkover_agents/feedfile/report/{}/": get("run"),
    **standard("inkover_agents/note", "note", list=both(REVIEWER, action="delete_notes", _selected_action="{note}")),
    **standard("inkover_agents/run", "run"),
    "inkover_agents/run/{}/step/": get("run", id="{step}"),
    "inkover_agents/run/{}/stop/": post(REVIEWER, "run"),
    **standard(
        "inkover_agents/schedule",
        "schedule",
        add=form(EDITOR, agent="{agent}", **SCHEDULE),
        change=both(EDITOR, "schedule", agent="{agent}", **SCHEDULE),
    ),
    "inkover_agents/schedule/{}/act/": post(REVIEWER, "schedule"),
    "inkover_approvals/overview/": get(),
    "inkover_approvals/queue/": get(),
    "inkover_approvals/queue/decide/": post(REVIEWER, verb="approve", all=99, **LISTING),
    "inkover_approvals/queue/decisions/{}/undo/": post(REVIEWER, "decision"),
    "inkover_approvals/queue/editor/": get(**LISTING),
    "inkover_approvals/queue/unverified/": get(**LISTING),
    "inkover_approvals/queue/jobs/{}/": get("job"),
    "inkover_approvals/queue/spot-check/{}/": post(REVIEWER, "script", size=29),
    "inkover_approvals/queue/{}/text/": get("proposal"),
}

ROUTES = {f"api/v1/{path}": route for path, route in REST.items()}
ROUTES |= {f"admin/{path}": route for path, route in ADMIN.items()}
ROUTES |= dict.fromkeys(["", "healthz", "livez", "favicon.ico"], Route(read=ANYONE))

# Django's and the host's own pages, the two catch-alls, and MCP, whose tools are below.
ELSEWHERE = r"admin/(auth|shop|login|logout|password_change|jsi18n)/.*|admin/\{\}|api/v1/(\.\*/|mcp/\?)"

# Arguments with which each tool succeeds for an agent that may use products.
TOOLS = {
    "count_records": {"dataset": "products"},
    "distinct_values": {"dataset": "products", "field": "name"},
    "finish_run": {},
    "get_record": {"dataset": "products", "key": "{product}"},
    "list_datasets": {},
    "list_outcomes": {},
    "propose_changes": {"dataset": "products", "changes": CHANGES},
    "read_document": {"document": "{document}"},
    "search_documents": {"query": SECRET},
    "search_records": {"dataset": "products"},
    "start_run": {"title": "New"},
}
