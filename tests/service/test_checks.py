from types import SimpleNamespace

import pytest
from django.apps.registry import Apps
from django.contrib import admin
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.urls import include, path

from inkover_agents import extras
from inkover_staging import installation
from tests.interfaces.conftest import as_agent


def named():
    return [message.id for message in checks.run_checks() if str(message.id).startswith("inkover")]


def urls(*patterns):
    return type("Urls", (), {"urlpatterns": list(patterns)})


@pytest.mark.parametrize(
    ("name", "value", "check"),
    [
        ("ROOT_URLCONF", urls(), "W002"),
        ("ROOT_URLCONF", urls(path("a/", admin.AdminSite().urls), path("", include("inkover.urls"))), "W003"),
        ("TEMPLATES", [{"BACKEND": "django.template.backends.django.DjangoTemplates"}], "E003"),
        ("INKOVER_ACCESS_POLICY", "tests.shop.no_such_policy", "E004"),
        ("INKOVER_AGENTS", {"modles": {}}, "W006"),
    ],
    ids=range(5),
)
def test_a_check_names_what_a_project_lacks(settings, name, value, check):
    assert named() == []
    setattr(settings, name, value)
    assert named() == [f"inkover.{check}"]


@pytest.mark.parametrize(("broker", "check"), [(None, "W004"), ("memory://", "W005")])
def test_a_check_names_what_celery_lacks(monkeypatch, broker, check):
    conf = SimpleNamespace(broker_url=broker, broker_write_url=None, beat_schedule={"own": {"task": "shop.own"}})
    monkeypatch.setattr(installation, "current_app", SimpleNamespace(conf=conf))
    assert named() == [f"inkover.{check}"]


def test_a_missing_app_is_named():
    with pytest.raises(ImproperlyConfigured, match="needs 'inkover_audit', 'inkover_approvals', 'django"):
        Apps(["inkover_staging", "inkover_agents"])


def test_a_missing_extra_is_named(editor, settings, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    response = as_agent(editor).exchange("tools/list")
    assert response.status_code == 501 and "the extra `mcp`" in response.json()["error"]["message"]
    settings.INKOVER_AGENTS = {"mcp_servers": {"desk": {"command": ["desk"]}}}
    assert named() == ["inkover.W006"]
