import pytest
from rest_framework.test import APIClient

from inkover import api
from tests.shop.models import Product

HIDDEN = "cost-4711"


class Rest(APIClient):
    """`rest.get("runs/")`, `rest.send("runs/", agent="tidy")`."""

    def __init__(self, token=None):
        super().__init__(headers={"Authorization": f"Bearer {token}"} if token else {})
        self.token = token

    def get(self, path, data=None, **options):
        return super().get(path if path.startswith(("/", "http")) else f"/api/v1/{path}", data, **options)

    def send(self, path, /, headers=None, **body):
        return self.post(f"/api/v1/{path}", body, format="json", headers=headers)

    def listed(self, path, **query):
        return self.get(path, query).json()["results"]

    def open(self):
        return self.send("changesets/", title="Prices").json()["id"]

    def stage(self, changeset, *changes, dataset="products", **options):
        return self.send(f"changesets/{changeset}/stage/", dataset=dataset, changes=changes, **options)

    def exchange(self, method, **params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return self.post("/api/v1/mcp", message, format="json", HTTP_ACCEPT="application/json, text/event-stream")

    def tool(self, name, /, **arguments):
        return self.exchange("tools/call", name=name, arguments=arguments).json()["result"]["structuredContent"]


def as_person(user, **options):
    return Rest(api.create_token(actor=user, **options))


def as_agent(user, **options):
    return as_person(user, **{"name": "helper", "datasets": {"products": {"write": ["name", "price"]}}} | options)


def refusal(response):
    return response.status_code, response.json()["error"]["code"]


@pytest.fixture
def lamp(db):
    return Product.objects.create(name="Lamp", price=10, cost=HIDDEN)


@pytest.fixture
def script(editor):
    return as_person(editor)


@pytest.fixture
def agent(editor):
    return as_agent(editor)
