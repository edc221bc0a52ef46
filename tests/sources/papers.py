"""What the tests of documents share."""

import io

from inkover import api
from inkover_staging import datasets
from tests.sources import contracts, files


def table(actor, business_key=("party", "date")):
    header = io.BytesIO(b"party,date,amount,order\nOld Friends Ltd,2020-01-01,5,\n")
    api.import_table(header, name="contracts", types={"date": "date", "amount": "number"}, actor=actor)
    api.set_business_key("contracts", business_key, actor=actor)
    return datasets.find("contracts", actor=actor)


def rows(actor):
    """Besides the one that was there."""
    found = [record.live for record in api.read("contracts", actor=actor)][1:]
    return [(live["party"], str(live["date"]), live["amount"]) for live in found]


def facts(some):
    return [(one.values["party"], one.values["date"], one.values["amount"]) for one in some]


def upload(actor, *named, collection="signed", **place):
    """Each is a contract, or a name and its content."""
    given = [files.named(*one) if isinstance(one, tuple) else one.file() for one in named]
    return api.upload_documents(given, actor=actor, **place or {"collection": collection})


def add(actor, name, content, **place):
    return upload(actor, (name, content), **place).files[0].document


def save(actor, parts=None, **stage):
    definition = contracts.DEFINITION | {"workflow": [contracts.DEFINITION["workflow"][0] | stage]} | (parts or {})
    return api.save_agent(definition, actor=actor)


def extract(actor, parts=None, how=None, **stage):
    return api.start_run(save(actor, parts, **stage), actor=actor, wait=True, **how or {})
