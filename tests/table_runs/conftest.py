import io

import pytest

from inkover import api
from inkover_staging import datasets
from tests.table_runs import cleaner


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.table_runs)


def table(actor, header, rows, name="beers"):
    """Imports the rows, and gives the table's records as a queryset."""
    text = "\n".join([header, *rows])
    api.import_table(io.BytesIO(text.encode()), name=name, actor=actor)
    return datasets.find(name, actor=actor)


def overwrite(dataset, key, **values):
    """As other code would."""
    dataset.records().filter(pk=key).update(**{dataset.columns[n].field.attname: v for n, v in values.items()})


def sent(model, since=0):
    return [record for request in model.requests[since:] for record in cleaner.records_in(request)]


@pytest.fixture
def beers(owner, model):
    """`beers(n)` makes n records, each with a size to tidy, and every other one with its state in its city."""
    model.script(cleaner.tidy)

    def make(count, distinct=None):
        towns = [number % (distinct or count) for number in range(count)]
        rows = [f"Beer {n},12.0 oz,Town {town}{' WI,' if town % 2 else ',OR'}" for n, town in enumerate(towns)]
        return table(owner, "name,ounces,city,state", rows)

    return make


@pytest.fixture
def tidy(owner):
    """Saves the agent with this table stage, and runs it to its end."""

    def run(limits=None, how=None, parts=None, **stage):
        agent = api.save_agent(cleaner.definition(limits=limits, **stage) | (parts or {}), actor=owner)
        return api.start_run(agent, actor=owner, **{"wait": True} | (how or {}))

    return run
