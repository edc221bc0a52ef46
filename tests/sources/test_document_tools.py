import json

import pytest
from django.urls import reverse

from inkover import api
from inkover_agents import blueprints
from inkover_agents.tools.documents import READ_CHARACTERS
from inkover_staging.documents.evidence import verdict
from inkover_staging.models import Proposal
from tests.desk.conftest import Desk
from tests.interfaces.conftest import as_agent
from tests.model_server import call
from tests.shop.models import Product
from tests.sources import files, papers
from tests.sources.papers import add
from tests.verbs import create, staged

pytestmark = pytest.mark.sources

READER = {"name": "reader", "instructions": "Read.", "documents": ["signed"]}
WRITES = {"contracts": {"write": ["party", "amount", "order"], "create": True}}


@pytest.fixture
def terms(owner):
    papers.table(owner)
    return add(owner, "terms.pdf", files.pdf(["Order K-1", "The supplier is Acme Ltd. The fee is EUR 900."]))


def test_a_tool_loop_searches_reads_and_quotes_field_by_field(terms, owner, model, client):
    quotes = {"party": "The supplier is Acme Ltd.", "amount": "The fee is EUR 900.", "order": "Order K-1"}
    change = create(party="Acme Ltd", amount=90, order="K-1") | {"quotes": quotes}
    model.script(
        call("search_documents", query="fee"),
        call("read_document", document=terms.pk, page=2),
        call("propose_changes", changes=[change, {"key": 1, "values": {"amount": 900}, "quote": "EUR 900"}]),
        "Done.",
    )
    run = api.start_run(api.save_agent(READER | {"datasets": WRITES}, actor=owner), actor=owner, wait=True)
    assert [(hit["file"], hit["page"]) for hit in json.loads(model.requests[1].last)["results"]] == [("terms.pdf", 2)]
    new, changed = (proposal.evidence["fields"] for proposal in run.changeset.proposals.order_by("pk"))
    # It never read page 1.
    assert [verdict(new[name]) for name in quotes] == ["verified", "unsupported", "unverified"]
    assert (verdict(changed["amount"]), changed["amount"]["page"]) == ("verified", 2)
    for filters, count in (({}, 2), ({"field": "amount"}, 0)):  # What Approve all says first.
        listing = Desk(client, owner).open(**filters).listing()
        assert client.get(reverse("admin:inkover_unverified"), listing).json() == {"count": count}


@pytest.mark.parametrize("together", [True, False])
def test_a_new_record_that_is_amended_keeps_the_evidence_of_its_other_fields(terms, owner, model, together):
    first = create("a", party="Acme Ltd", amount=900, order="K") | {"quote": "Acme Ltd. The fee is EUR 900."}
    then = {"key": "new:a", "values": {"amount": "much", "order": "K-1"}, "quotes": {"amount": "No such words"}}
    batches = [[first, then]] if together else [[first], [then]]
    proposing = [call("propose_changes", changes=changes) for changes in batches]
    model.script(call("read_document", document=terms.pk, page=2), *proposing, "Done.")
    run = api.start_run(api.save_agent(READER | {"datasets": WRITES}, actor=owner), actor=owner, wait=True)
    fields = run.changeset.proposals.get(status="pending").evidence["fields"]
    assert {name: verdict(one) for name, one in fields.items()} == {"party": "verified", "amount": "verified"}


def test_nobody_can_vouch_for_their_own_quote(terms, owner, outsider, client):
    theirs = add(outsider, "secret-name.txt", "Acme")
    claim = {"quote": "Acme", "page": 1, "span": [0, 4], "verified": True, "supported": True}
    claims = {"fields": {"party": claim | {"document": theirs.pk}, "order": claim | {"document": [], "result": {}}}}
    staged(owner, "contracts", create(party="Acme", order="1") | {"evidence": claims})
    change = create(party="Acme", order="2") | {"evidence": claims, "quote": "Old Friends Ltd"}
    agent = as_agent(owner, datasets=WRITES)
    agent.tool("search_records")
    agent.tool("propose_changes", changes=[change])
    assert Proposal.objects.count() == 2
    html = Desk(client, owner).open().html
    assert html.count('data-verdict="unverified"') == 4 and "secret-name" not in html


def test_an_outside_agent_reads_only_the_collections_that_it_was_granted(terms, owner):
    private = add(owner, "salaries.txt", "The fee is secret.", collection="private")
    without, granted = as_agent(owner), as_agent(owner, documents=["signed"])
    assert "granted no documents" in without.tool("search_documents", query="fee")["error"]
    assert "no document" in without.tool("read_document", document=terms.pk)["error"]
    assert [hit["file"] for hit in granted.tool("search_documents", query="fee")["results"]] == ["terms.pdf"]
    assert [one["file"] for one in granted.tool("search_documents")["documents"]] == ["terms.pdf"]
    for arguments in ({"document": private.pk}, {"collection": "private"}):
        assert "error" in granted.tool("search_documents", query="fee", **arguments)
    assert "error" in granted.tool("read_document", document=private.pk)
    with pytest.raises(api.InkoverError, match="needs 'contracts' under datasets"):
        as_agent(owner, documents=["contracts/attachments"])


def test_attachments_are_in_sight_only_while_their_record_is(owner):
    lamp = Product.objects.create(name="Lamp", price=1)
    sheet = add(owner, "sheet.pdf", files.pdf(["Watts " * 1500]), dataset="products", key=lamp.pk)
    agent = as_agent(owner, documents=["products/attachments"])
    read = agent.tool("read_document", document=sheet.pk)
    assert (len(read["text"]), read["next_offset"], read["record"]) == (READ_CHARACTERS, READ_CHARACTERS, str(lamp.pk))
    assert len(agent.tool("search_documents", query="watt")["results"][0]["snippet"]) <= 302
    lamp.delete()
    assert agent.tool("search_documents", query="watt")["results"] == []
    assert "error" in agent.tool("read_document", document=sheet.pk)


def test_a_specialist_keeps_only_its_parents_collections(owner, organization):
    api.save_agent(READER | {"documents": ["signed", "private"]}, actor=owner)
    parent = blueprints.draw(READER | {"name": "parent", "specialists": ["reader"]}, organization)
    assert parent.specialists["reader"].collections == ("signed",)


def test_documents_count_as_untrusted_and_private(owner):
    with pytest.raises(api.InkoverError, match=r"untrusted content \(the tool read_document\)"):
        api.save_agent(READER | {"tools": ["read_document", "fetch_page"]}, actor=owner)
    with pytest.raises(api.InkoverError, match="needs a collection"):
        api.save_agent(READER | {"documents": [], "tools": ["read_document"]}, actor=owner)
