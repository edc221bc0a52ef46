"""A marker is planted wherever a value can go, and then looked for in every cell of every table."""

import io
from contextlib import suppress
from pathlib import Path

import pytest
import zstandard
from django.contrib.admin.models import CHANGE, LogEntry
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command
from django.db import connection

from inkover import api
from inkover_agents import outbox
from inkover_agents.drafts import verbs as drafts
from inkover_agents.models import Step
from inkover_approvals import erase, jobs
from inkover_approvals.receipts import Receipt
from inkover_audit.models import Event
from inkover_staging import access, sql
from inkover_staging.models import Decision, Proposal, Verb
from inkover_staging.traces import Horizon, Traces
from tests.interfaces.conftest import as_person
from tests.model_server import call, say
from tests.shop.models import Product
from tests.sources import feeding
from tests.table_runs import cleaner
from tests.verbs import approved, delete, live, staged, update

MARKER = "zyxwv"
FIRST, SECOND, PROPOSED, TYPED = (f'Zoë "{MARKER}" {word}' for word in ("Adler", "Berg", "Cole", "Dunn"))
PLACES = """event job receiptpage changeset decision keptreply ledgerentry proposal reading case conversation note
run step historicalproduct agentversion schedule historicalschedule log"""


def tables_with_marker():
    def text(cell):
        with suppress(zstandard.ZstdError, TypeError):
            return str(zstandard.decompress(cell))
        return str(bytes(cell) if isinstance(cell, memoryview) else cell)

    return {
        table
        for table in connection.introspection.table_names()
        for row in sql.fetch(f"SELECT * FROM {connection.ops.quote_name(table)}")
        if any(MARKER in text(cell).lower() for cell in row)
    }


@pytest.fixture
def planted(model, define, run, owner, editor, settings, monkeypatch):
    settings.INKOVER_WEBHOOK_URLS = ["http://127.0.0.1:9/"]
    api.create_webhook("http://127.0.0.1:9/", actor=owner)
    person, other = Product.objects.create(name=FIRST), Product.objects.create(name="Other")
    approved(editor, "products", update(person, name=SECOND))

    model.script(call("distinct_values", field="name"), call("remember", text=f"I met {SECOND}."), f"{SECOND}!")
    run(abilities=["notes"])
    model.script(call("exchange_rate", currency=FIRST), call("open_ticket", title=FIRST, confidence=1), "Done.")
    api.approve(run(name="hosted", tools=["exchange_rate", "open_ticket"]).changeset, actor=owner)
    outbox.deliver()

    model.script(lambda request: cleaner.tidy(request, lambda r: {"name": PROPOSED} if r["name"] == SECOND else {}))
    table = {"name": "table", "workflow": [{"name": "all", "each": "products", "incremental": False}]}
    done = run(f"Mind {SECOND}.", **table)
    api.correct(done.changeset.proposals.get(), TYPED, actor=owner)
    api.cases_from_review(done, actor=owner)
    api.run_cases(done.agent, actor=owner)
    api.start_run("table", actor=editor, wait=True)  # It is given that correction as a lesson.
    api.approve(staged(editor, "products", update(other, stock=1), title=f"For {FIRST}"), actor=owner)

    monkeypatch.setattr(jobs, "AT_ONCE", 0)
    job = jobs.submit(Verb.REJECT, staged(editor, "products", update(person, stock=5)), actor=owner, reason=MARKER)
    jobs.work(job.pk)
    like = update(other, stock=2) | {"reason": f"Like\n{FIRST.upper()}", "evidence": {"quote": SECOND}}
    api.reject(staged(editor, "products", like), reason=f"That is {SECOND}'s.", actor=owner)
    api.reject(staged(editor, "products", {"op": "create", "values": {"name": f"{FIRST} again"}}), actor=owner)
    api.save_schedule(define("nightly", instructions=f"Spell {FIRST}."), every="1d", input=SECOND, actor=editor)
    LogEntry.objects.log_actions(owner.pk, [person], CHANGE)
    rest = as_person(editor)
    rest.send("changesets/", title=FIRST, headers={"Idempotency-Key": "t"})
    rest.stage(rest.open(), update(person, price=FIRST), headers={"Idempotency-Key": "k"})

    model.script(say(f"Hello, {TYPED}."))
    talk = api.open_conversation(define("talker"), title=TYPED, actor=editor)
    api.start_run("talker", f"Who is {TYPED}?", actor=editor, wait=True, conversation=talk)
    model.script(call("count_records"), "Unrelated.")
    return person, run(name="bystander")


def test_no_table_holds_an_erased_value_but_the_live_one(planted, admin_user, capsys):
    person, bystander = planted
    before = tables_with_marker()
    assert {table.rpartition("_")[2] for table in before} >= set(PLACES.split())
    call_command("erase_record", "products", person.pk)
    assert tables_with_marker() == before and "Nothing was changed" in capsys.readouterr().out

    call_command("erase_record", "products", person.pk, yes=True)
    assert tables_with_marker() == {"shop_product"} and live(person, "name") == TYPED
    assert "Still quoted" not in capsys.readouterr().out
    assert not Step.objects.filter(run=bystander, data=None).exists()
    assert Event.objects.get(name="record.erased").actor_name == "admin"
    call_command("verify")


def test_it_says_what_it_leaves(model, define, run, editor, admin_user, capsys):
    person, _ = (Product.objects.create(name=name, cost="Madison") for name in ("Jo Adler", "Other"))
    define("strict", workflow=[{"name": "all", "each": "products", "where": [{"field": "name", "value": "Jo Adler"}]}])
    model.script("All are in Madison, even Jojo.")
    said = run()
    call_command("erase_record", "products", person.pk, yes=True)
    printed = capsys.readouterr().out
    assert "too (see --also): 'Madison'" in printed and "agentversion.written (1)" in printed
    assert not said.steps.filter(data=None).exists()
    api.erase("products", person.pk, also=["jojo"], actor=admin_user)
    assert not said.steps.exclude(data=None).exists()


def test_an_agent_loses_the_examples_that_were_copied_from_the_record_and_still_runs(model, define, editor, admin_user):
    person, other = Product.objects.create(name=FIRST), Product.objects.create(name="Other", stock=7654321)
    inputs = [{"name": FIRST, "stock": 1}, {"name": "Plain"}, {"stock": other.stock}]
    examples = [{"input": given, "output": {}} for given in inputs]
    stage = {"name": "all", "each": "products", "examples": examples, "instructions": f"Like {FIRST}."}
    agent = define("table", workflow=[stage])
    draft = drafts.open_draft(agent, actor=editor)
    for record in (person, other):
        assert api.erase("products", record.pk, actor=admin_user).cleared["versions of the agent table"] == 1

    draft.refresh_from_db()
    expected = [stage | {"examples": examples[1:2], "instructions": "Like [erased]."}]
    assert draft.definition["workflow"] == draft.base.definition["workflow"] == expected
    model.script(lambda request: cleaner.tidy(request, lambda record: {}))
    assert api.start_run("table", actor=editor, wait=True).status == "succeeded"


def test_what_is_staged_between_the_search_and_the_erasure_goes_too(editor, admin_user, monkeypatch):
    person, other = Product.objects.create(name=FIRST), Product.objects.create(name="Other")
    search, newer = erase.Search, [SECOND]

    def search_and_stage(*arguments):
        found = search(*arguments)
        change = update(person, name=newer.pop()) if newer else update(person, stock=3)
        approved(editor, "products", change, update(other, stock=len(newer) + 1) | {"reason": f"Like {SECOND}."})
        staged(editor, "products", update(person, stock=9), title=f"For {FIRST}")
        return found

    monkeypatch.setattr(erase, "Search", search_and_stage)
    api.erase("products", person.pk, actor=admin_user)
    assert tables_with_marker() == {"shop_product"}
    assert not Proposal.objects.filter(key=person.pk).exclude(value=None).exists()


def test_a_reason_that_covers_other_records_too_stays(editor, admin_user):
    person, other = (Product.objects.create(name=name) for name in ("Jo Adler", "Other"))
    api.reject(staged(editor, "products", update(person, stock=1), update(other, stock=1)), reason="No.", actor=editor)
    api.erase("products", person.pk, actor=admin_user)
    assert Decision.objects.get(verb="reject").reason == "No."


def test_a_receipt_loses_values_that_are_too_short_to_search_for(editor, admin_user):
    person, other = Product.objects.create(name="Jo"), Product.objects.create(name="Bo")
    changes = update(person, name="Joe"), update(other, name="Bob")
    decision = api.approve(staged(editor, "products", *changes), actor=editor).decision
    api.erase("products", person.pk, actor=admin_user)
    assert {(item.before, item.after) for item in Receipt.of(decision).applied} == {(None, None), ("Bo", "Bob")}


def test_a_key_that_never_was_is_named(admin_user):
    with pytest.raises(CommandError, match="no history of one"):
        call_command("erase_record", "products", 0, yes=True)


def test_values_are_found_as_whole_words_and_long_ones_by_their_beginning(db):
    long = "a long story " * 10
    traces = Traces(["Adler", "1+1 (x)", "Yılmaz", long], Horizon(access.default_organization().pk, []))
    assert traces.may_be_in("YILMAZ") and not traces.may_be_in("Yelmaz")
    assert traces.without(f"ADLER, Sadler, 1+1 (x): {long[:70]}…") == "[erased], Sadler, [erased]: [erased]"


def test_feed_reports_drafts_and_a_deleted_records_documents_go_too(editor, admin_user):
    person = Product.objects.create(name=FIRST, sku="A-1")
    feeding.feed(editor, f"sku;name\nB-2;Is {FIRST}\n")
    api.upload_feed_file(io.BytesIO(b"sku\n"), name="prices.csv", actor=editor)
    letter = SimpleUploadedFile(f"{FIRST}.txt", f"Dear {FIRST}, hello.".encode())
    api.upload_documents([letter], dataset="products", key=person.pk, actor=editor)
    drafts.patch_draft(drafts.open_draft(actor=editor), {"instructions": f"Mind {FIRST}."}, actor=editor)
    assert {table.rpartition("_")[2] for table in tables_with_marker()} >= {"feedrow", "documentfile", "draft"}
    assert "inkover_staging_documentpage.text" in api.erase("products", person.pk, actor=admin_user).left

    approved(editor, "products", delete(person))
    assert api.erase("products", person.pk, actor=admin_user).left == {} and tables_with_marker() == set()


@pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL's files wait for VACUUM FULL.")
def test_no_byte_of_the_database_files_holds_an_erased_value(transactional_db, editor, admin_user):
    person = Product.objects.create(name="qjxkv Adler")  # Unlike the marker, no other test has left it behind.
    approved(editor, "products", update(person, name="qjxkv Berg"))
    approved(editor, "products", delete(person))
    database = Path(connection.settings_dict["NAME"])

    def on_disk():
        return any(b"qjxkv" in file.read_bytes() for file in database.parent.glob(f"{database.name}*"))

    assert on_disk()
    api.erase("products", person.pk, actor=admin_user)
    assert not on_disk()
