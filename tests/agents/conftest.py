import pytest

from inkover import api
from tests.shop.models import Product

SECRET = "cost-4711"


@pytest.fixture
def lamp(db):
    return Product.objects.create(name="lamp", price="10.00", cost=SECRET)


@pytest.fixture
def define(editor):
    """Saves an agent that may rename and reprice products."""

    def save(name="tidy", **parts):
        datasets = {"products": {"write": ["name", "price"]}}
        return api.save_agent({"name": name, "instructions": f"Be {name}.", "datasets": datasets} | parts, actor=editor)

    return save


@pytest.fixture
def run(define, editor):
    """Saves that agent and runs it to its end."""
    return lambda input="Go.", **parts: api.start_run(define(**parts), input, actor=editor, wait=True)
