import subprocess
import sys
import types

import pytest
from django.contrib import admin
from django.core.checks.urls import check_url_namespaces_unique
from django.urls import include, path, reverse


@pytest.mark.parametrize(
    ("before", "after", "index"),
    [(False, False, "/inkover/admin/"), (True, False, "/office/"), (False, True, "/office/")],
    ids=["no admin of its own", "its admin first", "its admin last"],
)
def test_a_host_gets_one_admin_and_healthz(settings, client, owner, before, after, index):
    host, office = types.ModuleType("host_urls"), [path("office/", admin.site.urls)]
    host.urlpatterns = [*office * before, path("inkover/", include("inkover.urls")), *office * after]
    settings.ROOT_URLCONF = host
    client.force_login(owner)
    assert reverse("admin:index") == index
    assert client.get(index).status_code == 200
    assert client.get("/inkover/healthz?only=database").json() == {"database": "up"}
    assert check_url_namespaces_unique(None) == []


def test_the_web_process_does_not_import_langchain(service):
    code = (
        "import sys, inkover.asgi, inkover.standalone_urls, inkover.api, inkover.management.commands.demo;"
        "print([name for name in sys.modules if name.startswith(('langchain', 'langgraph', 'openai', 'anthropic'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], env=service.env, text=True) == "[]\n"
