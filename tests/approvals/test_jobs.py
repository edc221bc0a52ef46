"""Large decisions, through a real worker."""

from datetime import timedelta

import pytest

from inkover import api
from inkover_approvals import jobs
from inkover_staging.jobs import done_so_far, resend_lost, work
from inkover_staging.models import Job, LedgerEntry, Verb
from tests.approvals.test_rest import post, rest
from tests.shop.models import Gadget, Product
from tests.verbs import staged, statuses, update
from tests.workers import wait_for


@pytest.fixture(autouse=True)
def _small_is_large(monkeypatch):
    monkeypatch.setattr(jobs, "AT_ONCE", 2)


def test_a_large_decision_over_rest_goes_to_a_worker(workers, editor):
    products = Product.objects.bulk_create(Product(name="Old") for _ in range(4))
    changeset, client = staged(editor, "products", *(update(p, name="New") for p in products[:3])), rest(editor)

    def finished(response):
        assert response.status_code == 202
        path = f"/api/v1/jobs/{response.json()['id']}/"
        return wait_for(lambda: (job := client.get(path).json())["state"] != "queued" and job)

    accepted = post(client, f"changesets/{changeset.pk}/approve/")
    assert (accepted.json()["done"], accepted.json()["total"]) == (None, 3)
    api.stage(changeset, "products", [update(products[3], name="Unseen")], actor=editor)
    workers.start()

    assert finished(accepted)["receipt"]["counts"]["applied"] == 3
    assert statuses(changeset) == ["approved"] * 3 + ["pending"]
    undone = finished(post(client, f"decisions/{Job.objects.get().decision_id}/undo/"))
    assert (undone["receipt"]["counts"]["reopened"], statuses(changeset)) == (3, ["pending"] * 4)
    api.approve(changeset.proposals.exclude(value="Unseen"), actor=editor)
    assert "since the preview" in finished(post(client, f"changesets/{changeset.pk}/rollback/", token="old"))["error"]
    assert len(finished(post(client, f"changesets/{changeset.pk}/rollback/"))["receipt"]["restored"]) == 3


@pytest.mark.parametrize("verb", [Verb.APPROVE, Verb.ROLL_BACK])
def test_a_worker_that_is_killed_in_the_middle_leaves_nothing_and_the_job_is_done_once(workers, editor, verb):
    gadgets = Gadget.objects.bulk_create(Gadget(name="Old") for _ in range(9))
    changeset = staged(editor, "gadgets", *(update(gadget, name="New") for gadget in gadgets))
    if verb == Verb.ROLL_BACK:
        api.approve(changeset, actor=editor)
    before = list(Gadget.objects.values()), Gadget.history.count(), LedgerEntry.objects.count(), statuses(changeset)
    first = workers.start("--include=tests.approvals.stalling")

    job = jobs.submit(verb, changeset, actor=editor)
    first.wait_until_it_prints("stalled")
    assert 0 < done_so_far(job) < 9
    first.kill()

    assert (
        list(Gadget.objects.values()),
        Gadget.history.count(),
        LedgerEntry.objects.count(),
        statuses(changeset),
    ) == before
    workers.start()
    Job.objects.update(sent_at=job.sent_at - timedelta(minutes=1))
    wait_for(lambda: resend_lost() or Job.objects.get().state == "done")
    work(job.pk)
    assert set(Gadget.objects.values_list("name", flat=True)) == {"New" if verb == Verb.APPROVE else "Old"}
    assert (Gadget.history.count(), LedgerEntry.objects.count()) == (before[1] + 9, before[2] + 9)


def test_many_answers_are_released_by_a_worker(editor, viewer):
    products = Product.objects.bulk_create(Product(name="Old") for _ in range(3))
    api.approve(staged(editor, "products", *(update(p, name="New") for p in products)), actor=editor)
    assert post(rest(viewer), "datasets/products/release/").status_code == 403
    accepted = post(client := rest(editor), "datasets/products/release/", columns=["name"])
    assert accepted.status_code == 202
    work(accepted.json()["id"])
    assert client.get(accepted["Location"]).json()["receipt"]["counts"]["released"] == 3


def test_a_job_that_keeps_killing_its_worker_fails(editor):
    products = Product.objects.bulk_create(Product(name="Old") for _ in range(3))
    job = jobs.submit(
        Verb.APPROVE, staged(editor, "products", *(update(p, name="New") for p in products)), actor=editor
    )
    Job.objects.update(attempts=3, sent_at=job.sent_at - timedelta(minutes=1))

    resend_lost()

    assert "never finished" in Job.objects.get(state="failed").error
