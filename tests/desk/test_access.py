"""Who sees and does what, on every page."""

import csv
from functools import partial

import pytest
from django.contrib import admin
from django.urls import reverse

from inkover import api
from inkover_approvals.desk import spotchecks
from inkover_staging import administration
from inkover_staging.models import Changeset, Dataset, Organization
from tests.desk.conftest import QUEUE, Desk
from tests.verbs import approved, live, raw_update, staged, statuses, update

pytestmark = pytest.mark.review_desk

LISTS = ["", "inkover_approvals/overview/", "inkover_approvals/queue/", "inkover_audit/event/"]
LISTS += [f"inkover_staging/{name}/" for name in ("changeset", "dataset", "organization")]


@pytest.fixture
def pages(shop, editor, organization):
    done = approved(editor, "products", update(shop.desk, name="Ourdesk"))
    changeset = staged(editor, "products", update(shop.lamp, name="Ourlamp"), title="Ourtitle")
    check, dataset = spotchecks.draw(changeset, size=29, actor=editor), Dataset.objects.get(name="products")
    named = {
        "rollback": done.pk,
        "redo": done.pk,
        "receipt": done.receipt.decision.pk,
        "proposal_text": changeset.proposals.get().pk,
        "dataset_rules": dataset.pk,
        "staging_dataset_change": dataset.pk,
        "staging_changeset_change": changeset.pk,
        "staging_organization_change": organization.pk,
    }
    return [
        *(reverse(f"admin:inkover_{name}", args=[pk]) for name, pk in named.items()),
        *(f"{QUEUE}?{query}" for query in (f"changeset={changeset.pk}", f"check={check.pk}", "org=default")),
        f"{QUEUE}?like={changeset.proposals.get().pk}",
        f"{reverse('admin:inkover_cell', args=[dataset.pk])}?key={shop.lamp.pk}&field=name",
    ]


def test_a_viewer_sees_every_page_and_no_hidden_value(client, pages, viewer):
    client.force_login(viewer)
    for url in [*pages, *(f"/admin/{page}" for page in LISTS)]:
        page = client.get(url)
        assert page.status_code == 200 and "secret-cost" not in page.text and 'data-do="approve"' not in page.text, url
    assert client.get(pages[-1].replace("name", "cost")).status_code == 404


def test_an_outsider_sees_nothing(client, pages, outsider):
    client.force_login(outsider)
    assert {url: client.get(url).status_code for url in pages} == dict.fromkeys(pages, 404)
    for page in [*LISTS, "inkover_audit/event/export/"]:
        text = client.get(f"/admin/{page}").getvalue().decode()
        assert "Ourtitle" not in text and "Default" not in text and "A script" not in text, page


def test_only_a_reviewer_of_the_organization_decides(client, shop, editor, viewer, outsider):
    changeset = staged(editor, "products", update(shop.lamp, price=12))
    proposal, desk = changeset.proposals.get(), Desk(client, viewer).open()
    cell = reverse("admin:inkover_cell_save", args=[proposal.dataset_id])
    for user, status in ((viewer, 403), (outsider, 404)):
        client.force_login(user)
        assert desk.post("approve", proposals=proposal.pk).status_code == status
        assert desk.post("correct", proposal=proposal.pk, v0=1).status_code == status
        assert client.post(cell, {"key": shop.lamp.pk, "field": "price", "release": 1}).status_code == status
        for name in ("rollback", "spot_check"):
            assert (
                client.post(reverse(f"admin:inkover_{name}", args=[changeset.pk]), {"size": 29}).status_code == status
            )
    assert desk.open().post("reject", proposals=proposal.pk).status_code == 404
    assert statuses(changeset) == ["pending"]


def test_four_eyes_is_said_on_home_and_kept(client, shop, owner):
    staged(owner, "products", update(shop.lamp, price=12))
    administration.set_four_eyes(Dataset.objects.get(name="products"), True, actor=owner)
    assert "Ask someone else" in Desk(client, owner).open().post("approve", all=1).json()["error"]
    assert "needs someone other than you" in client.get("/admin/").text


def test_a_cell_that_changed_under_its_editor_is_not_saved(desk, shop, editor):
    changeset = approved(editor, "products", update(shop.lamp, stock=1))
    api.rollback(changeset, actor=editor)
    url, cell = reverse("admin:inkover_cell", args=[changeset.proposals.get().dataset_id]), {"key": shop.lamp.pk}
    seen = desk.client.get(url, cell | {"field": "stock"}).json()["seen"]
    raw_update(shop.lamp, stock=2)
    answer = desk.client.post(f"{url}save/", cell | {"field": "stock", "seen": seen, "v0": 3}).json()
    assert "has changed since" in answer["error"] and live(shop.lamp, "stock") == 2
    html = desk.client.get(url, cell | {"field": "stock"}).json()["html"]
    told = ["Changed by other code", "Rolled back by editor", "Approved by editor", "taken back"]
    assert sorted(told, key=html.index) == told


def test_only_an_owner_gives_roles_and_the_last_one_stays(client, organization, owner, editor, admin_user):
    url, add = reverse("admin:inkover_role", args=[organization.pk]), "/admin/inkover_staging/organization/add/"
    client.force_login(editor)
    assert client.post(url, {"username": "editor", "role": "owner"}).status_code == 403
    client.force_login(owner)
    assert "only owner" in client.post(url, {"username": "owner", "role": "viewer"}, follow=True).text
    assert "There is no user" in client.post(url, {"username": "nobody", "role": "viewer"}, follow=True).text
    client.post(url, {"username": "editor", "role": "editor", "remove": ""})
    assert [member.user for member in organization.memberships.all()] == [owner]
    assert client.post(add, {"name": "Sales", "slug": "sales"}).status_code == 403
    client.force_login(admin_user)
    client.post(add, {"name": "Sales", "slug": "sales"})
    assert Organization.objects.get(slug="sales").name == "Sales"
    client.force_login(editor)
    assert "Waiting for review" not in client.get("/admin/").text


def test_a_host_keeps_its_own_index(desk, request):
    # The site is a lazy object, which monkeypatch does not put back as it was.
    request.addfinalizer(partial(setattr, admin.site, "index_template", admin.site.index_template))
    admin.site.index_template = None
    index = desk.client.get("/admin/").text
    assert "Recent actions" in index and reverse("admin:inkover_home") in index
    assert "Nothing is waiting" in desk.client.get(reverse("admin:inkover_home")).text


def test_the_export_keeps_text_from_becoming_a_formula(desk, editor):
    api.open_changeset(title="=1+1", actor=editor)
    text = desk.client.get(reverse("admin:inkover_events_export"), {"event": "changeset.opened"}).getvalue().decode()
    assert [row["subject_name"] for row in csv.DictReader(text.splitlines())] == ["'=1+1"]


def test_the_run_page_ticks_off_stages(desk, shop, editor):
    stages = [{"name": "count", "code": "count_products"}]
    agent = {"name": "tidy", "instructions": "Count.", "datasets": {"products": {}}, "workflow": stages}
    run = api.start_run(api.save_agent(agent, actor=editor), actor=editor, wait=True)
    assert desk.client.get(f"/admin/inkover_agents/run/{run.pk}/change/").context["plan"] == [("count", "done")]


@api.register_stage
def count_products(context):
    return len(list(context.read("products")))


def test_a_hosts_number_format_breaks_no_link(desk, shop, editor, organization, settings):
    settings.USE_THOUSAND_SEPARATOR = True
    Organization.objects.filter(pk=organization.pk).update(clock=5000)
    changeset = Changeset.objects.create(pk=7000, organization=organization, title="Big numbers", actor_name="editor")
    api.stage(changeset, "products", [update(shop.lamp, price=12)], actor=editor)
    assert 'data-token="5001"' in desk.open().html and 'value="7000"' in desk.html
    assert "?changeset=7000" in desk.client.get("/admin/").text
