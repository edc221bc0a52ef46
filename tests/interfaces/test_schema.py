"""INKOVER_TEST_EXAMPLES=200 makes the Schemathesis run a long one."""

import json
import os
import subprocess
import sys

import pytest
import schemathesis
from django.core import signals
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections, transaction
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi import checks

from inkover.urls import router
from inkover_agents import events
from tests.interfaces import routes, world
from tests.interfaces.conftest import Rest, as_agent, as_person
from tests.interfaces.test_walk import filled
from tests.workers import ROOT

EXAMPLES = int(os.environ.get("INKOVER_TEST_EXAMPLES", "3"))
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
MODES = [schemathesis.GenerationMode.POSITIVE, schemathesis.GenerationMode.NEGATIVE]


def test_every_view_is_described():
    views = {(url.callback.cls, name) for url in router.urls for name in url.callback.actions.values()}

    assert not [
        (cls, name)
        for cls, name in views
        if not hasattr(getattr(cls, name), "described") and not (name in ("list", "retrieve") and cls.serializer_class)
    ]


@pytest.fixture
def application(things):
    """In this process and this test's transaction, with no socket."""
    for signal in (signals.request_started, signals.request_finished):
        signal.disconnect(close_old_connections)
    yield get_wsgi_application()
    for signal in (signals.request_started, signals.request_finished):
        signal.connect(close_old_connections)


@pytest.fixture
def things(organization, owner, settings, monkeypatch):
    settings.INKOVER_WEBHOOK_URLS, settings.INKOVER_REQUESTS_A_MINUTE = [world.RECEIVER], 10**6
    monkeypatch.setattr(events.Feed, "open", property(lambda feed: not feed.status))
    return world.build(organization, owner, owner)


def test_schemathesis_finds_no_500_and_no_response_outside_the_schema(application, things, owner):
    schema = schemathesis.openapi.from_wsgi("/api/v1/schema/", application)
    schema.validate()
    person, agent = as_person(owner).token, as_agent(owner).token
    operations = [result.ok() for result in schema.get_all_operations()]

    replies = {operation.label: fuzz(operation, things, person, agent) for operation in operations}
    failures = {label: failure for label, found in replies.items() for _, failure in found if failure}
    succeeded = {label for label, found in replies.items() if any(status < 300 for status, _ in found)}
    print(f"{sum(map(len, replies.values())):,} requests to {len(operations)} operations")

    assert not failures, "\n\n".join(f"{label}: {failure}" for label, failure in failures.items())
    assert succeeded == {operation.label for operation in operations}


def fuzz(operation, things, person, agent):
    """Random requests would nearly all end at a 404 or 400, so most take a real thing and part of a good body."""
    route = routes.ROUTES[operation.path[1:].replace("{id}", "{}").replace("{name}", "{}")]
    real = {parameter.name: things[route.thing] for parameter in operation.path_parameters}
    good, replies = filled(route.data, things), []

    good |= (route.patch or {}) if operation.method == "patch" else {}
    good |= {"file": good["file"].encode()} if "file" in good else {}
    good |= {"file": [good["file"]]} if operation.path.endswith("/documents/") else {}  # It takes many.

    def send(case, token):
        try:
            with transaction.atomic():
                response = case.call(headers={"Authorization": f"Bearer {token}"})
                transaction.set_rollback(True)
            case.validate_response(response, checks=CHECKS)
        except FailureGroup as failure:
            replies.append((500, failure.message))
        except Exception as error:  # The application's own, which the WSGI client passes on.
            replies.append((500, f"{error!r} for {case.path_parameters}, {case.query}, {case.body!r}"))
        else:
            replies.append((response.status_code, None))

    @settings(
        max_examples=EXAMPLES,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],
    )
    @given(
        st.one_of([operation.as_strategy(generation_mode=mode) for mode in MODES]), st.randoms(use_true_random=False)
    )
    def random_request(case, random):
        if random.random() < 0.85:
            case.path_parameters = real
        if random.random() < 0.7:
            case.query = {
                name: value for name, value in (case.query or {}).items() if name not in ("organization", "cursor")
            }
        if isinstance(case.body, dict):
            case.body |= {name: value for name, value in good.items() if random.random() < 0.6}
        send(case, agent if route.agents and random.random() > 0.7 else person)

    body = {"body": good, "media_type": operation.body[0].media_type} if operation.body else {}
    send(operation.Case(path_parameters=real, **body), person)
    random_request()
    return replies


HOST = """
import django, json, sys
from django.conf import settings
apps = "admin auth contenttypes sessions messages staticfiles".split()
settings.configure(
    SECRET_KEY="x", ALLOWED_HOSTS=["testserver"], ROOT_URLCONF="__main__", STATIC_URL="/static/",
    INSTALLED_APPS=[f"django.contrib.{app}" for app in apps]
    + [f"inkover_{app}" for app in ("agents", "approvals", "staging", "audit")],
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}],
    REST_FRAMEWORK={
        "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAdminUser"],
        "DEFAULT_VERSIONING_CLASS": "rest_framework.versioning.NamespaceVersioning",
        "DEFAULT_PAGINATION_CLASS": "rest_framework.pagination.LimitOffsetPagination",
        "COERCE_BIGINT_TO_STRING": True,
    },
    SPECTACULAR_SETTINGS={"TITLE": "The host", "CAMELIZE_NAMES": True},
)
django.setup()
from django.test import Client
from django.urls import include, path
urlpatterns = [path("inkover/", include("inkover.urls"))]
assert not [name for name in sys.modules if name.split(".")[0] in ("mcp", "langchain", "drf_spectacular")]
for page in ("docs/", "docs/swagger-ui.css"):
    assert Client().get(f"/inkover/api/v1/{page}").status_code == 200
print(Client().get("/inkover/api/v1/schema/").content.decode())
"""


def test_a_host_with_settings_of_its_own_gets_the_same_schema_and_no_warning():
    env = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"}
    done = subprocess.run([sys.executable, "-c", HOST], env=env, cwd=ROOT, capture_output=True, text=True)

    assert done.stderr == ""
    assert json.loads(done.stdout) == Rest().get("schema/").json() | {"servers": [{"url": "/inkover"}]}
