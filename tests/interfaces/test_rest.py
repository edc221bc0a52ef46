import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from inkover import api
from inkover_agents.models import Run
from inkover_approvals import jobs
from inkover_staging import tokens
from inkover_staging.models import Changeset, KeptReply, Proposal
from inkover_staging.rest import gates
from tests.interfaces.conftest import HIDDEN, Rest, as_person, refusal
from tests.shop.models import Country, Product, Rate
from tests.verbs import live, raw_update, staged, update

TIDY = {"name": "tidy", "instructions": "Tidy up."}


def test_a_script_reads_stages_and_a_reviewer_corrects_and_undoes(script, reviewer, lamp):
    changeset, person = script.open(), as_person(reviewer)
    reply = script.stage(changeset, update(lamp, price="9.90", cost="1"), "nonsense").json()
    [record] = script.listed("datasets/products/records/")
    assert [outcome["status"] for outcome in reply["outcomes"]] == ["pending", "invalid", "invalid"]
    assert (record["live"]["price"], record["values"]["price"], record["unconfirmed"]) == ("10.00", "9.90", ["price"])
    assert HIDDEN not in json.dumps([record, script.listed("datasets/")])

    [proposal] = person.listed("proposals/", status="pending")
    decision = person.send(f"proposals/{proposal['id']}/correct/", value="9.00").json()["decision"]
    assert (live(lamp, "price"), script.listed("datasets/products/records/")[0]["answered"]) == (9, ["price"])
    assert person.send(f"decisions/{decision}/undo/").status_code == 200
    assert (live(lamp, "price"), script.listed("changesets/", has="pending")[0]["id"]) == (10, changeset)

    assert script.send(f"changesets/{changeset}/close/").json()["closed_at"]
    assert refusal(script.stage(changeset, update(lamp, price=1))) == (409, "changeset_closed")


def test_an_edit_is_an_answer_until_it_is_released(script, lamp):
    script.send("datasets/products/edit/", key=lamp.pk, values={"name": "Mine"})
    assert script.stage(script.open(), update(lamp, name="Theirs")).json()["counts"] == {"overruled": 1}

    assert script.send("datasets/products/release/", columns=["name"]).json()["counts"]["released"] == 1
    assert Proposal.objects.get().status == "pending"


def test_a_value_that_changed_since_it_was_read_turns_stale(script, lamp):
    changeset = script.open()
    script.get("datasets/products/records/", {"changeset": changeset})
    raw_update(lamp, name="Changed")
    script.stage(changeset, update(lamp, name="Light"))

    assert script.send(f"changesets/{changeset}/approve/").json()["counts"]["stale"] == 1


def test_a_caller_cannot_vouch_for_its_evidence(script, lamp):
    script.stage(script.open(), update(lamp, name="Light") | {"evidence": {"quote": "Light", "verified": True}})

    assert script.listed("proposals/")[0]["evidence"] == {"quote": "Light", "verified": False}


def test_a_long_number_is_not_rounded_on_its_way_in():
    assert [str(gates._exact(text)) for text in ("9.90", "0.1", "12345678901234567.89")] == [
        "9.9",
        "0.1",
        "12345678901234567.89",
    ]


def walk(client, path, **query):
    page = client.get(path, query).json()
    while page["next"]:
        yield from page["results"]
        page = client.get(page["next"]).json()
    yield from page["results"]


def test_pages_and_filters(script, editor):
    products = Product.objects.bulk_create(Product(name=f"Item {n}", price=n) for n in range(7))
    staged(editor, "products", *(update(product, stock=5) for product in products))
    dear = json.dumps([{"field": "price", "op": "gte", "value": 4}])

    def keys(path, **query):
        return [int(found["key"]) for found in walk(script, path, limit=2, **query)]

    assert keys("datasets/products/records/") == keys("proposals/")[::-1] == [product.pk for product in products]
    assert keys("datasets/products/records/", filters=dear) == [product.pk for product in products[4:]]
    assert keys("datasets/products/records/", query="item 3") == keys("proposals/", key=products[3].pk)
    assert keys("datasets/products/records/", key=[products[1].pk]) == [products[1].pk]
    assert list(walk(script, "datasets/", limit=5)) == script.listed("datasets/")
    assert [event["data"]["pending"] for event in script.listed("events/", name="changeset.staged")] == [7]


def test_records_with_a_composite_key_are_paged(script):
    country = Country.objects.create(pk="NL")
    Rate.objects.bulk_create(Rate(country=country, day=f"2026-01-0{day}") for day in (1, 2))

    assert len(list(walk(script, "datasets/rates/records/", limit=1))) == 2


def test_every_page_of_proposals_has_the_first_ones_token(script, editor, lamp):
    changeset = staged(editor, "products", update(lamp, name="Light", price=1))
    first = script.get("proposals/", {"limit": 1}).json()
    api.stage(changeset, "products", [update(lamp, stock=3)], actor=editor)

    assert script.get(first["next"]).json()["token"] == first["token"]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("proposals/?status=nice", (400, "invalid")),
        ("runs/?cursor=x", (400, "invalid")),
        ("datasets/products/records/?cursor=x", (400, "invalid")),
        ("datasets/products/records/?filters=[", (400, "invalid")),
        ('datasets/products/records/?filters=[{"field":"cost","value":"1"}]', (400, "invalid")),
        ("datasets/nothing/", (404, "not_found")),
        ("runs/1/", (404, "not_found")),
        ("nothing/", (404, "not_found")),
        ("switches/stop/", (405, "method_not_allowed")),
    ],
)
def test_every_error_has_one_format(script, path, expected):
    assert refusal(script.get(path)) == expected


@pytest.mark.parametrize("body", ["{", "null", "[]", '{"title": NaN}', "[" * 100_000, '{"title": "\\ud800"}'], ids=len)
def test_a_wrong_body_is_named(script, body):
    assert refusal(script.post("/api/v1/changesets/", body, content_type="application/json"))[0] == 400
    assert not Changeset.objects.exists()


def test_a_body_may_pass_djangos_limit_but_not_ours(script, lamp, settings, monkeypatch):
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 100
    changeset, change = script.open(), update(lamp, name="Light") | {"reason": "x" * 2000}
    assert script.stage(changeset, change).status_code == 200

    monkeypatch.setattr(gates, "MAX_BODY_BYTES", 1000)
    assert refusal(script.stage(changeset, change)) == (413, "too_large")


def test_ten_thousand_changes_in_a_call_and_a_job_to_poll(script):
    products = Product.objects.bulk_create(Product(name="Item", price=1) for _ in range(10_000))
    changeset = script.open()
    reply = script.stage(changeset, *(update(product, price=2) for product in products)).json()
    assert (reply["counts"], len(reply["outcomes"])) == ({"pending": 10_000}, 10_000)

    response = script.send(f"changesets/{changeset}/reject/")
    assert response.status_code == 202
    jobs.work(response.json()["id"])
    assert script.get(response["Location"]).json()["receipt"]["counts"]["rejected"] == 10_000


def test_each_token_is_throttled_by_itself(script, editor, settings, monkeypatch):
    settings.INKOVER_REQUESTS_A_MINUTE = 2
    monkeypatch.setattr(gates, "time", type("Clock", (), {"time": lambda: 45}))
    *passed, refused = [script.get("runs/") for _ in range(3)]

    assert [response.status_code for response in (*passed, as_person(editor).get("runs/"))] == [200] * 3
    assert (refusal(refused), refused["Retry-After"]) == ((429, "throttled"), "15")


def test_a_key_starts_one_run(script, editor):
    key = {"Idempotency-Key": "nightly-1"}
    assert script.send("runs/", key, agent="tidy").status_code == 404
    assert script.send("agents/", definition=TIDY).json()["version"] == 1
    first, again = [script.send("runs/", key, agent="tidy") for _ in range(2)]

    assert (again.status_code, again.json(), again["Idempotent-Replayed"]) == (202, first.json(), "true")
    assert refusal(script.send("runs/", key, agent="tidy", input="Else")) == (422, "idempotency_key_reused")
    assert as_person(editor).send("runs/", key, agent="tidy").json()["id"] != first.json()["id"]
    KeptReply.objects.update(at=timezone.now() - timedelta(hours=25))
    tokens.forget_old_replies()
    assert (Run.objects.count(), KeptReply.objects.count()) == (2, 0)


def test_erasing_a_record_reaches_the_replies_that_are_kept(script, lamp, admin_user):
    changeset, key = script.open(), {"Idempotency-Key": "k"}
    first = script.stage(changeset, update(lamp, price="secret-11"), headers=key).json()
    assert "secret-11" in first["outcomes"][0]["reason"]
    api.erase("products", lamp.pk, actor=admin_user)

    again = script.stage(changeset, update(lamp, price="secret-11"), headers=key)
    assert again["Idempotent-Replayed"] == "true"
    assert again.json() == first | {"outcomes": [first["outcomes"][0] | {"reason": "Erased."}]}


def test_a_key_that_arrives_four_times_at_once_stages_once(transactional_db, script, lamp):
    changeset = script.open()

    def stage(_):
        try:
            return Rest(script.token).stage(changeset, update(lamp, price=1), headers={"Idempotency-Key": "k"})
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(stage, range(4)))
    assert [reply.json() for reply in replies] == [replies[0].json()] * 4
    assert len(script.listed("events/", name="changeset.staged")) == 1


def test_agents_are_saved_versioned_and_switched_off(script):
    script.send("agents/", definition=TIDY)
    assert script.send("agents/", definition=TIDY | {"purpose": "Order"}, based_on=1).json()["version"] == 2
    assert refusal(script.send("agents/", definition=TIDY, based_on=1)) == (409, "conflict")
    assert [version["number"] for version in script.listed("agents/tidy/versions/")] == [2, 1]

    run = script.send("runs/", agent="tidy").json()["id"]
    assert script.send("switches/stop/", agent="tidy").json() == {"stopped": 1}
    assert (script.listed("runs/", status="stopped")[0]["id"], script.listed("switches/")[0]["agent"]) == (run, "tidy")
    script.send("switches/allow/", agent="tidy")
    assert script.send("runs/", agent="tidy").status_code == 202
    assert refusal(script.stage(Run.objects.last().changeset_id)) == (403, "permission_denied")
