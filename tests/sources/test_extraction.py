import json

import pytest
from django.core.files.base import ContentFile

from inkover import api
from inkover_agents.models import Run
from inkover_agents.runtime import runner
from inkover_staging.documents.evidence import verdict
from inkover_staging.models import Document
from tests.desk.conftest import Desk
from tests.model_server import say
from tests.shop.models import Everything, Product
from tests.sources import contracts, files, papers
from tests.sources.papers import extract, facts, rows, upload
from tests.sources.test_printing import box, drawn, words

pytestmark = pytest.mark.sources

ALL = contracts.make()


@pytest.fixture
def table(owner, model):
    model.script(contracts.reader(ALL))
    return papers.table(owner)


def verdicts(proposal):
    return {name: verdict(found) for name, found in proposal.evidence["fields"].items()}


def on(field, answer):
    return lambda contract, asked, text: answer if asked == field else None


@pytest.mark.parametrize(("pasted", "amount", "worth"), [("The fee is 950.", 950, "verified"), ("", 900, "unverified")])
def test_a_value_that_was_covered_gives_way_to_the_one_that_is_seen(table, owner, model, pasted, amount, worth):
    fees = [contracts.Contract("", [], values={"amount": n}, quotes={"amount": f"The fee is {n}."}) for n in (900, 950)]
    model.script(contracts.reader(fees))
    upload(owner, ("a.pdf", drawn(words("The fee is 900."), box(1), words(pasted, y=108))))
    proposal = extract(owner).changeset.proposals.get()
    assert (float(json.loads(proposal.value)["amount"]), verdicts(proposal)["amount"]) == (amount, worth)


def test_each_document_becomes_a_record_with_evidence_for_each_field(table, owner, model):
    upload(owner, *ALL[:2], ("scan.pdf", files.pdf([files.SCAN])))
    run = extract(owner)
    assert (run.status, run.output["staged"], run.output["unreadable"]) == ("succeeded", 2, 1)
    assert "scan without text" in run.output["problems"][0]["note"]
    assert run.output["fields"]["amount"] == {"verified": 1, "absent": 1}
    first, second = run.changeset.proposals.order_by("pk")
    amount = first.evidence["fields"]["amount"]
    assert (amount["file"], amount["page"], amount["quote"]) == ("contract-01.pdf", 2, ALL[0].quotes["amount"])
    assert verdicts(second) == {"party": "verified", "date": "verified", "amount": "absent"}
    assert len(model.requests) == 5 * 3 + 1
    assert rows(owner) == []
    api.approve(run.changeset, actor=owner)
    assert rows(owner) == facts(ALL[:2])


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ({"quote": on("amount", {"quote": "The fee is EUR 7."}), "value": on("amount", {"value": "7"})}, "unverified"),
        ({"value": on("amount", {"value": "7"})}, "unsupported"),
        ({"correct": on("amount", {"correct": False})}, "doubted"),
        ({"value": on("amount", {"value": ""})}, "empty"),
        ({"value": on("amount", {"value": "a lot"})}, "failed"),
        ({"quote": on("amount", say("I would rather not."))}, "failed"),
    ],
)
def test_what_is_not_borne_out_does_not_look_confirmed(table, owner, model, client, answers, expected):
    model.script(contracts.reader(ALL, **answers))
    upload(owner, ALL[0])
    proposal = extract(owner).changeset.proposals.get()
    assert verdicts(proposal) == {"party": "verified", "date": "verified", "amount": expected}
    assert ("Check by hand: amount" in proposal.reason) == (expected in ("unverified", "unsupported", "doubted"))
    assert f'data-verdict="{expected}" data-field="amount"' in Desk(client, owner).open().html


def test_not_in_the_document_is_said_only_after_all_of_it_was_read(table, owner):
    filler = ["\n".join(contracts.CLAUSES * 2)] * 3
    upload(
        owner, ("long.pdf", files.pdf([*ALL[1].pages, *filler])), ("part.pdf", files.pdf([*ALL[7].pages, files.SCAN]))
    )
    short = extract(owner, looks=1).changeset
    assert [verdicts(proposal)["amount"] for proposal in short.proposals.order_by("pk")] == ["unread", "unread"]
    api.rollback(short, actor=owner)
    whole = extract(owner).changeset.proposals.order_by("pk")
    assert [verdicts(proposal)["amount"] for proposal in whole] == ["absent", "unread"]


def test_a_rerun_reads_only_what_is_new_or_was_rolled_back(table, owner, model):
    upload(owner, *ALL[:3])
    first = extract(owner, how={"sample": 2})
    assert (first.output["staged"], first.output["left"]) == (2, 1)
    assert extract(owner).output["skipped"] == 2
    calls = len(model.requests)
    assert extract(owner, how={"afresh": True}).output == {"documents": 0, "skipped": 3}
    assert len(model.requests) == calls
    api.rollback(first.changeset, actor=owner)
    assert extract(owner).output["staged"] == 2


def test_another_copy_of_a_contract_adds_nothing_until_the_first_is_rolled_back(table, owner):
    [original] = upload(owner, ALL[0]).files
    first = extract(owner)
    api.approve(first.changeset, actor=owner)
    upload(owner, ("copy.txt", "\n".join(ALL[0].pages)))
    assert extract(owner).output["known"] == 1
    assert extract(owner).output["documents"] == 0
    api.delete_document(original.document, actor=owner)
    api.rollback(first.changeset, actor=owner)
    assert extract(owner).output["staged"] == 1


def test_without_a_business_key_a_document_still_makes_one_record(table, owner, model):
    api.set_business_key("contracts", [], actor=owner)
    [one] = upload(owner, ALL[0]).files
    api.approve(extract(owner).changeset, actor=owner)
    api.delete_document(one.document, actor=owner)
    upload(owner, ALL[0])
    assert extract(owner, {"instructions": "Read it otherwise."}).changeset.proposals.count() == 0


def test_a_rejected_record_is_not_proposed_again(table, owner, model):
    upload(owner, ALL[0])
    api.reject(extract(owner).changeset, reason="Only a draft.", actor=owner)
    model.script(contracts.reader(ALL, value=on("amount", {"value": "7"})))
    again = extract(owner, how={"afresh": True})
    assert (again.output["rejected"], again.changeset.proposals.count()) == (1, 0)


def test_a_correction_is_only_what_the_person_changed_and_may_fill_a_gap(table, owner, client):
    upload(owner, ALL[1])
    proposal = extract(owner).changeset.proposals.get()
    desk, (party, date, _) = Desk(client, owner).open(), facts(ALL)[1]
    assert "error" not in desk.post("correct", proposal=proposal.pk, v0=date, v1=party, v2="12.5").json()
    assert rows(owner) == [(party, date, 12.5)]
    marks = list(api.read("contracts", actor=owner))[1].marks
    assert marks["party"][1] == marks["date"][1] != marks["amount"][1]
    assert desk.open(status="corrected").items[0].notes == ["amount was corrected to “12.5”."]


def test_a_deleted_document_leaves_review_and_rollback_whole(table, owner, client):
    [one] = upload(owner, ALL[0]).files
    run = extract(owner)
    api.delete_document(one.document, actor=owner)
    html = Desk(client, owner).open().html
    assert ALL[0].quotes["amount"] in html and "contract-01.pdf, page 2 (no longer here)" in html
    assert "contract-01.pdf" in client.get(f"/admin/inkover_agents/run/{run.pk}/change/").text
    api.approve(run.changeset, actor=owner)
    assert len(api.rollback(run.changeset, actor=owner).restored) == 1
    assert rows(owner) == []


def test_a_stopped_run_keeps_its_documents_and_the_next_goes_on(table, owner):
    upload(owner, ALL[0], ALL[2])
    stopped = extract(owner, {"limits": {"steps": 12}}, concurrency=1)
    assert (stopped.status, stopped.changeset.proposals.count()) == ("stopped", 1)
    assert extract(owner).output["staged"] == 1


def test_a_resumed_run_asks_and_stages_nothing_twice(table, owner, model, monkeypatch):
    upload(owner, ALL[0], ALL[2])
    monkeypatch.setattr("inkover_agents.leases.draining", lambda: len(model.requests) == 12)
    run = api.start_run(papers.save(owner, concurrency=1), actor=owner)
    runner.execute(run.pk)
    assert Run.objects.get().status == "queued"
    monkeypatch.setattr("inkover_agents.leases.draining", lambda: False)
    runner.execute(run.pk)
    run.refresh_from_db()
    assert (run.status, run.output["staged"], run.changeset.size, len(model.requests)) == ("succeeded", 2, 2, 18)


def test_an_upload_starts_the_agents_that_wait_for_it(table, owner, editor):
    papers.save(owner, {"on_upload": True})
    api.save_agent({"name": "loop", "instructions": "Read.", "documents": ["signed"], "on_upload": True}, actor=owner)
    api.save_agent({"name": "idle", "instructions": "Read.", "documents": ["signed"]}, actor=owner)
    assert upload(editor, ALL[0], collection="drafts").runs == []
    done = upload(editor, ALL[0], ALL[1])
    loop, workflow = Run.objects.filter(pk__in=done.runs).order_by("pk")
    assert (workflow.agent.name, workflow.actor, workflow.input) == ("read-contracts", editor, "")
    assert loop.input.endswith(f"{done.files[0].document.pk}, {done.files[1].document.pk}.")
    assert upload(editor, ALL[0]).runs == []
    api.stop_agents(workflow.organization, actor=owner)
    stopped = upload(editor, ALL[2])
    assert (stopped.files[0].status, stopped.runs, len(stopped.notes)) == ("added", [], 2)


def filling(dataset, collection, field):
    stage = {"extract": dataset, "from": collection, "fields": {field: "The supplier's company name"}}
    return {"datasets": {dataset: {"write": [field]}}, "workflow": [{"name": "read", **stage}]}


def test_an_attached_document_fills_in_its_record(table, owner, client):
    lamp = Product.objects.create(name="Lamp", price=1)
    upload(owner, ALL[0], dataset="products", key=lamp.pk)
    run = extract(owner, filling("products", "products/attachments", "name"))
    assert "contract-01.pdf, page 1" in Desk(client, owner).open().html
    api.approve(run.changeset, actor=owner)
    assert Product.objects.get().name == ALL[0].values["party"]


def test_a_records_other_documents_never_replace_a_verified_value_unseen(table, owner, model):
    def for_the_brochure(answer):
        return lambda contract, field, text: None if contract else answer

    made_up = {
        "quote": for_the_brochure({"quote": "By Nobody Ltd"}),
        "value": for_the_brochure({"value": "Nobody Ltd"}),
    }
    model.script(contracts.reader(ALL, **made_up))
    lamp = Product.objects.create(name="Lamp", price=1)
    upload(owner, ALL[0], ALL[2], ("brochure.txt", "A fine lamp."), dataset="products", key=lamp.pk)
    run = extract(owner, filling("products", "products/attachments", "name"))
    proposal = run.changeset.proposals.get(status="pending")
    assert proposal.value == ALL[2].values["party"] and run.output["fields"]["name"]["unverified"] == 1
    assert f"Check by hand: contract-01.pdf gives name as {ALL[0].values['party']}." in proposal.reason


def test_a_file_field_is_followed_as_its_files_come_change_and_go(table, owner, settings, tmp_path):
    settings.MEDIA_ROOT, parts = tmp_path, filling("everything", "everything/file", "text")
    record, lost = Everything.objects.create(), Everything.objects.create(file="lost.pdf")
    record.file.save("terms.pdf", ContentFile(ALL[0].file().read()))
    run = extract(owner, parts)
    assert run.changeset.proposals.get().value == ALL[0].values["party"]
    assert [problem["note"] for problem in run.output["problems"]] == ["The file is not in its storage."]
    assert extract(owner, parts).output == {"documents": 0, "skipped": 2}
    (tmp_path / "terms.pdf").write_bytes(ALL[2].file().read())
    lost.delete()
    assert extract(owner, parts).changeset.proposals.get().value == ALL[2].values["party"]
    assert Document.objects.count() == 1


@pytest.mark.parametrize(
    ("parts", "stage", "cause"),
    [
        ({}, {"fields": {"order": "The order"}}, "cannot fill in 'order'"),
        ({}, {"from": "products/attachments"}, "needs 'products' under datasets"),
        ({}, {"from": "contracts/scan"}, "no documents called 'scan'"),
        ({}, {"from": "two words"}, "A collection's name"),
        ({"datasets": {"contracts": {"write": ["party", "date", "amount"]}}}, {}, "needs `create: true`"),
    ],
)
def test_a_definition_that_cannot_work_is_refused(table, owner, parts, stage, cause):
    with pytest.raises(api.InkoverError, match=cause):
        papers.save(owner, parts, **stage)
