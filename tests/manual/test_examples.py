"""The manual's examples, page by page and in order, in this process.

Python runs, YAML is saved or loaded, and Inkover's commands are called. A command that would not end or that asks
questions is only parsed, as is shell that calls other programs. test_quickstart.py runs some of that for real, and
`.ci/installs` follows docs/host.md.
"""

import io
import json
import re
import shlex
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from django.contrib.admin import AdminSite, ModelAdmin, register
from django.core.management import call_command, get_commands, load_command_class
from django.db import models
from django.test.utils import isolate_apps, override_settings
from standardwebhooks import Webhook

from inkover import api
from inkover_agents import conf
from inkover_agents.tools import host
from inkover_agents.workflows import registry as stages
from inkover_staging import registry
from tests.manual import pages
from tests.shop.models import Product
from tests.sources import contracts, files, papers
from tests.table_runs import cleaner
from tests.verbs import approved, update

ONLY_PARSED = {"serve", "demo", "createsuperuser", "migrate", "check", "backup", "restore", "runserver", "test_agent"}
ELSEWHERE = {"docs/host.md", "docs/quickstart.md"}
BEERS = "id,ounces,city,state,brewery_id\n1,12.0 oz,Madison WI,,1\n"
TIDY = {"name": "tidy-beers", "instructions": "Tidy.", "datasets": {"beers": {"write": cleaner.FIELDS}}}

# What an example that shows only some keys of a definition leaves to the reader.
AROUND = {
    "docs/documents.md": {"datasets": {"products": {"write": ["price"]}}},
    "docs/feeds.md": {"datasets": {"products": {"write": ["price", "stock", "status"]}}},
    "docs/workflows.md": {"datasets": {"products": {"write": ["price"]}}},
}


class Reader:
    def __init__(self, page, user):
        self.page, self.user, self.definitions = page, user, []
        self.names = {"api": api, "user": user, "__name__": "manual", **given_names(page, user)}

    def python(self, code):
        with pytest.MonkeyPatch.context() as patch:
            if "api.register(" in code:  # The tests' own datasets have those names.
                declared = "\n".join(line for line in code.splitlines() if "actor=" not in line)
                code = "\n".join(line for line in code.splitlines() if "actor=" in line)
                patch.setattr(registry, "_registered", {})
                exec(declared, self.names)
                assert registry._registered
        exec(code, self.names)

    def json(self, code):
        json.loads(code)

    def yaml(self, code):
        body = yaml.safe_load(code)
        if isinstance(body, list):
            api.save_cases("tidy-beers", body, actor=self.user)
        elif "name" in body:
            Path(f"{body['name']}.yaml").write_text(code)
            if self.page != "README.md":  # Which imports its dataset afterwards.
                api.save_agent(body, actor=self.user)
        elif body.keys() & {"models", "mcp_servers", "feeds"}:
            usual = conf.current()
            with override_settings(INKOVER_AGENTS=body):
                assert conf.current() != usual
        elif "lookup" in body:
            seen = {"datasets": TIDY["datasets"] | {"breweries": {}, "towns": {}}}
            self.definitions.append(TIDY | seen | {"workflow": [{"name": "tidy", "each": "beers"} | body]})
        else:
            self.definitions.append({"name": "part", "instructions": "Go."} | AROUND[self.page] | body)

    def sh(self, code):
        subprocess.run(["bash", "-n"], input=code, text=True, check=True)
        for line in re.findall(r"(?:^|&& |\$\(| )(?:inkover|manage\.py) ([a-z_]+\b[^#&>)\n]*)", code, re.MULTILINE):
            name, *arguments = shlex.split(line)
            if name in ("inkover", "worker", "beat"):  # The name of a container, or of the Celery app.
                continue
            load_command_class(get_commands()[name], name).create_parser("inkover", name).parse_args(arguments)
            if name not in ONLY_PARSED:
                call_command(name, *arguments, stdout=io.StringIO(), stderr=io.StringIO())


def given_names(page, user):
    """What the examples take for granted."""
    with isolate_apps("tests.shop"):

        def model(name, **fields):
            return type(name, (models.Model,), {"__module__": "tests.shop.models", **fields})

        tenant = models.ForeignKey(model("Tenant", slug=models.SlugField()), models.CASCADE)
        owned = model("Owned", price=models.FloatField(), tenant=tenant)
        contract = model("Contract", party=models.TextField(), date=models.DateField(), amount=models.FloatField())
    secret, now = "whsec_" + "a" * 32, datetime.now(UTC)
    signed = {"webhook-id": "1", "webhook-timestamp": str(int(now.timestamp()))}
    signed["webhook-signature"] = Webhook(secret).sign("1", now, "{}")
    site = AdminSite()
    return {
        "Product": owned if page == "docs/organizations.md" else Product,
        "Contract": contract,
        "admin": SimpleNamespace(ModelAdmin=ModelAdmin, register=lambda model: register(model, site=site)),
        "changeset": approved(user, "products", update(Product.objects.get(pk=7), stock=3)),
        "secret": secret,
        "request": SimpleNamespace(body="{}", headers=signed),
    }


@pytest.fixture
def user(organization, django_user_model, model, monkeypatch, tmp_path):
    """The superuser `admin`, in a folder with the files that the examples name."""
    user = django_user_model.objects.create_superuser("admin")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(host, "_tools", {})
    monkeypatch.setattr(stages, "_stages", {})
    monkeypatch.setitem(sys.modules, "shop", sys.modules["tests.shop"])
    monkeypatch.setitem(sys.modules, "shop.models", sys.modules["tests.shop.models"])
    api.register_stage(lambda context: {}, name="fetch_price_list")
    model.script(lambda request: cleaner.tidy(request) if request.last.startswith("{") else "Done.")
    Product.objects.bulk_create(Product(pk=pk, name=f"Product {pk}", price=10) for pk in (7, 12))
    Path("beers.csv").write_text(BEERS)
    Path("breweries.pdf").write_bytes(files.pdf(["Madison is in WI."]))
    Path("a.pdf").write_bytes(files.pdf([contracts.CLAUSES[1]]))
    Path("b.docx").write_bytes(files.docx(contracts.CLAUSES))
    return user


def set_up(page, user):
    def table(name, content):
        api.import_table(io.BytesIO(content.encode()), name=name, key="id", actor=user)

    for name in ("suppliers", "customers", "breweries", "towns"):
        table(name, "id,name\n4711,Jo Abbott\n")
    if page != "README.md":
        table("beers", BEERS)
        api.save_agent(TIDY, actor=user)
        api.save_agent(TIDY | {"name": "prices"}, actor=user)
    if page == "docs/tables.md":
        api.export_table("suppliers", "suppliers.xlsx", actor=user)
        api.delete_table("suppliers", actor=user)
    if page == "docs/documents.md":
        papers.table(user)


@pytest.mark.parametrize("page", [page for page in pages.PAGES if pages.blocks(page) and page not in ELSEWHERE])
def test_the_examples_run(page, user):
    set_up(page, user)
    reader = Reader(page, user)
    for language, code in pages.blocks(page):
        if language not in ("", "mermaid"):
            getattr(reader, language)(code)
    for definition in reader.definitions:  # Last, since the code that they name is shown after them.
        assert api.save_agent(definition, actor=user).version


def test_the_agent_for_a_host_project_can_be_saved(user):
    [definition] = [code for language, code in pages.blocks("docs/host.md") if language == "yaml"]
    assert api.save_agent(yaml.safe_load(definition), actor=user).name == "tidy-names"
