from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from inkover import api
from inkover_agents.models import Run
from inkover_agents.runtime import runner
from tests.model_server import call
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


@pytest.fixture
def connect(model, settings):
    """Gives the connection `default` further options."""

    def configure(**options):
        settings.INKOVER_AGENTS = {"models": {"default": {"model": settings.INKOVER_MODEL, **options}}}

    return configure


@pytest.fixture
def in_background(transactional_db, define, editor):
    """Starts a run in a thread. Gives the run, and a future that ends when the work on it does."""

    def work(run_id):
        try:
            runner.execute(run_id)
        finally:
            connection.close()

    def start(**parts):
        run = api.start_run(define(**parts), actor=editor)
        return run, pool.submit(work, run.pk)

    with ThreadPoolExecutor(3) as pool:
        yield start
        for run in Run.objects.all():
            api.stop_run(run, actor=editor)


def busy(request):
    """A model that never finishes, and never repeats itself."""
    return call("count_records", query=str(request.number))


def results(run):
    return [step.data["result"] for step in run.steps.filter(kind="tool_result").order_by("number")]
