from types import SimpleNamespace

import pytest

from inkover_approvals.verify import verify
from tests.shop.models import Gadget, Product


@pytest.fixture(params=[(Product, "products"), (Gadget, "gadgets")], ids=["set-based", "save"])
def goods(request, db):
    """The same two records on each way of writing."""
    model, name = request.param
    lamp = model.objects.create(name="Lamp", sku="L", price=10, cost="secret-cost")
    return SimpleNamespace(model=model, name=name, lamp=lamp, desk=model.objects.create(name="Desk", sku="D", price=50))


@pytest.fixture(autouse=True)
def _everything_agrees_afterwards(request):
    checked = "db" in request.fixturenames and "damaged" not in request.fixturenames
    if checked:
        request.getfixturevalue("db")
    yield
    assert not checked or verify().problems == []


@pytest.fixture
def damaged():
    """Marks a test that leaves the records inconsistent on purpose."""
