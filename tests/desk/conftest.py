from types import SimpleNamespace

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.urls import reverse
from playwright.sync_api import expect

from tests.shop.models import Category, Product

QUEUE = "/admin/inkover_approvals/queue/"


@pytest.fixture
def shop(db):
    lighting, furniture = (Category.objects.create(name=name) for name in ("Lighting", "Furniture"))
    lamp = Product.objects.create(name="Lamp", sku="L", price=10, cost="secret-cost", category=lighting)
    desk = Product.objects.create(name="Desk", sku="D", price=50, cost="secret-cost")
    return SimpleNamespace(lamp=lamp, desk=desk, lighting=lighting, furniture=furniture)


class Desk:
    """The queue as its script uses it: a decision sends back the listing that was last opened."""

    def __init__(self, client, user):
        self.client = client
        client.force_login(user)

    def open(self, **filters):
        self.response = self.client.get(reverse("admin:inkover_queue"), filters)
        self.page, self.html = self.response.context_data, self.response.text
        self.items = self.page.get("items") or [item for card in self.page.get("cards", ()) for item in card.items]
        return self

    def listing(self):
        page = self.page
        return {"organization": page["organization"].pk, "token": page["scope"].token, "filters": page["filters"]}

    def post(self, verb, **fields):
        return self.client.post(reverse("admin:inkover_decide"), self.listing() | {"verb": verb} | fields)

    def decide(self, verb, item, **fields):
        if item.group:
            return self.post(verb, group=f"{item.group.first}:{item.group.size}", **fields).json()
        return self.post(verb, proposals=item.ids if verb == "reject" else item.first.pk, **fields).json()


@pytest.fixture
def desk(client, reviewer):
    return Desk(client, reviewer)


def accessible(page):
    page.wait_for_load_state()
    found = Axe().run(page).response["violations"]
    serious = [(v["id"], v["nodes"][0]["html"]) for v in found if v["impact"] in ("serious", "critical")]
    assert serious == []


def told(page, text):
    expect(page.locator("#ink-toast")).to_contain_text(text)
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)
