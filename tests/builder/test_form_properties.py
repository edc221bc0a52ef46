"""Whatever a definition holds is in the form, and survives a trip through it."""

import json
from contextlib import suppress
from copy import deepcopy
from html.parser import HTMLParser

import pytest
from django.template.loader import render_to_string
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from inkover_agents import yaml_io
from inkover_agents.drafts import merging, problems, words
from inkover_agents.drafts.catalog import Catalog
from inkover_agents.drafts.form import layout
from inkover_agents.drafts.form.nodes import Control, walk
from inkover_agents.models import Draft
from inkover_agents.workflows.schema import KINDS, STAGE
from inkover_staging.errors import InvalidInput

pytestmark = pytest.mark.builder

seeded = settings(
    max_examples=25, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)

WORDS = [
    "products",
    "name",
    "price",
    "stock",
    "",
    " a ",
    "\nb\n",
    "<i>&\"'",
    "1",
    "a.b",
    "é\t",
    "30 2 * * 1",
    "0 4 9 * *",
]
SCALARS = [*WORDS, None, True, False, 0, 1, 1.0, 0.25, 2**70]


def value(pick, depth=2):
    kind = pick(["scalar", "scalar", "list", "dict"]) if depth else "scalar"
    if kind == "scalar":
        return pick(SCALARS)
    items = [value(pick, depth - 1) for _ in range(pick([0, 1, 2]))]
    return items if kind == "list" else {pick(WORDS): item for item in items}


def answer(pick, depth=2):
    schema = {"type": pick(["object", "string", "array", "integer", ["string", "null"]] if depth else ["string"])}
    if schema["type"] == "object":
        schema["properties"] = {pick(WORDS): answer(pick, depth - 1) for _ in range(2)}
        schema["required"] = [pick([*schema["properties"], "other"])]
    extras = {"items": answer(pick, depth - 1) if depth else {}, "enum": [pick(SCALARS), "x"], "description": "It"}
    return schema | {key: part for key, part in (extras | {"minimum": 1}).items() if pick([False, False, True])}


def fitting(pick, schema, key=""):
    """Mostly what the schema asks for, and now and then anything at all."""
    kind = schema.get("type")
    kind = pick(kind) if isinstance(kind, list) else kind
    if "enum" in schema:
        return pick(schema["enum"])
    if key and pick([False] * 15 + [True]):
        return value(pick)
    if key == "output" and pick([True, False]):
        return answer(pick)
    if schema is STAGE:
        own = KINDS[first := pick(list(KINDS))] | {
            name: STAGE["properties"][name] for name in ("name", "next", "visits")
        }
        return fitting(pick, {"type": "object", "properties": own, "required": ["name", first]})
    if kind == "object" and "properties" in schema:
        names = [name for name in schema["properties"] if name in schema["required"] or pick([True, True, False])]
        return {name: fitting(pick, schema["properties"][name], name) for name in names}
    if kind == "object":
        return {pick(WORDS): fitting(pick, schema.get("additionalProperties", {})) for _ in range(pick([1, 0, 2]))}
    if kind == "array":
        return [fitting(pick, schema["items"]) for _ in range(pick([1, 2, 0]))]
    return pick(
        {"string": WORDS, "boolean": [True, False], "integer": [1, 600], "number": [0.5, 1.0]}.get(kind, [value(pick)])
    )


documents = st.randoms(use_true_random=True).map(lambda chance: fitting(chance.choice, problems.SCHEMA))


class Browser(HTMLParser):
    """What a browser would hold in each control."""

    def __init__(self, html):
        super().__init__()
        self.held, self.at, self.in_area = {}, None, False
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if "data-control" in given:
            at = given["id"]
            assert at not in self.held
            self.at, self.in_area = at, tag == "textarea"
            box = given.get("type") == "checkbox"
            self.held[at] = [] if tag == "fieldset" else "checked" in given if box else given.get("value") or ""
        elif "selected" in given:
            self.held[self.at] = given["value"]
        elif "checked" in given:
            self.held[self.at].append(given["value"])

    def handle_data(self, data):
        if self.in_area:
            self.held[self.at], self.in_area = data.removeprefix("\n"), False


def controls(document, catalog):
    return {node.id: node for node in walk(layout.draw(document, catalog)) if isinstance(node, Control)}


def leaves(part, path=()):
    if isinstance(part, dict | list):
        for key, item in part.items() if isinstance(part, dict) else enumerate(part):
            yield from leaves(item, (*path, key))
    elif part is not None:
        yield path


@pytest.fixture
def catalog(organization):
    return Catalog(organization)


@seeded
@given(document=documents)
def test_a_trip_through_the_form_changes_nothing(catalog, editor, document):
    before, draft = json.dumps(document), Draft(pk=1, organization=catalog.organization, definition=document)
    nodes = layout.draw(document, catalog)
    layout.place_problems(nodes, document, problems.problems_of(draft, catalog))
    held = Browser(render_to_string("admin/inkover_agents/draft/nodes.html", {"nodes": nodes, "draft": draft})).held
    for control in walk(nodes):
        if isinstance(control, Control) and control.widget != "button":
            control.take(held[control.id])

    assert json.dumps(document) == before
    assert words.summary(document) and list(map(words.show, merging.diff({}, document)))


@seeded
@given(document=documents)
def test_every_value_has_a_control(catalog, document):
    """A value counts as shown if the form looks different without it, or has a control at its very place."""
    shown = controls(document, catalog).values()
    places = {control.at.path for control in shown if control.widget != "button" and control.role in ("", "time")}
    for path in leaves(document):
        if not ({path, path[:-1]} & places or path == ("schedule", "cron")):
            assert "output" in path and ("type" in path[-1:] or path[-2] == "required"), path


@seeded
@given(document=documents, chance=st.randoms(use_true_random=True))
def test_a_control_changes_only_its_own_part(catalog, document, chance):
    known = sorted(controls(document, catalog))
    for name in chance.sample(known, 8):
        control = controls(changed := deepcopy(document), catalog)[name]
        offered = [option.value for option in control.options]
        new = {"check": not control.value, "checks": offered[:1], "button": "", "time": "13:05"}
        with suppress(InvalidInput):
            control.take(chance.choice(offered) if control.widget == "select" else new.get(control.widget, "7"))
        controls(yaml_io.plain(changed), catalog)
        own = control.at.path[: 1 if control.role or control.label == "Stage name" else 2]
        for change in merging.diff(document, changed) if control.role != "name" and own else ():
            assert change.place[0] == own[0]


@seeded
@given(base=documents, mine=documents, theirs=documents)
def test_merging_keeps_what_only_one_side_changed(base, mine, theirs):
    assert merging.same(merging.merge(base, mine, base)[0], mine)
    assert merging.same(merging.merge(base, base, theirs)[0], theirs)
    merged, contested = merging.merge(base, base | {"name": "Mine"}, theirs)
    assert merging.same(merged, theirs | {"name": "Mine"}) and len(contested) <= 1
    merging.merge(base, mine, theirs)
