import csv
from itertools import combinations

import pytest

from inkover import api
from inkover_approvals import jobs
from inkover_approvals.desk import spotchecks
from inkover_approvals.desk.bounds import most_wrong
from inkover_audit.models import Event
from inkover_staging.models import Proposal
from tests import needs
from tests.shop.models import Product
from tests.verbs import staged, update

pytestmark = pytest.mark.review_desk


def test_the_bound_misleads_in_at_most_one_sample_of_twenty():
    for wrong in range(15):
        bounds = [most_wrong(14, 6, sum(n < wrong for n in sample)) for sample in combinations(range(14), 6)]
        assert sum(bound < wrong for bound in bounds) <= len(bounds) / 20


def test_the_bound_is_tight():
    assert most_wrong(10**7, 59, 0) / 10**7 == pytest.approx(1 - 0.05 ** (1 / 59), rel=1e-3)  # Clopper and Pearson's.
    assert (most_wrong(40, 40, 3), most_wrong(127, 29, 29)) == (3, 127)


def test_the_rest_waits_for_the_sample_and_leaves_out_what_came_later(desk, editor):
    *products, last = Product.objects.bulk_create(Product(name=f"Item {n}") for n in range(41))
    changeset = staged(editor, "products", *(update(product, stock=1) for product in products))
    check = spotchecks.draw(changeset, size=29, actor=editor)
    api.stage(changeset, "products", [update(last, stock=1)], actor=editor)
    assert "sample first" in desk.open(check=check.pk).post("approve", rest=0).json()["error"]
    desk.post("approve", proposals=check.strata[0]["sample"])
    assert desk.post("approve", rest=0).json()["message"] == "Approved 11 proposals."
    assert Product.objects.get(stock=0) == last
    assert Event.objects.get(name="spot_check.drawn").data["strata"] == check.strata
    assert Event.objects.get(name="spot_check.measured").data["findings"][0]["most_wrong"] == most_wrong(40, 29, 0)


@pytest.fixture
def beers(editor, monkeypatch):
    """The clean value of each cell that is dirty."""
    monkeypatch.setattr(jobs, "AT_ONCE", 10_000)
    files = [needs.real_data(f"beers/{name}.csv") for name in ("dirty", "clean")]
    api.import_table(files[0], name="beers", key="index", actor=editor)
    (header, *dirty), (_, *clean) = (list(csv.reader(file.read_text().splitlines())) for file in files)
    rows = ((old[0], zip(header, old, new, strict=True)) for old, new in zip(dirty, clean, strict=True))
    return {key: {name: new for name, old, new in cells if old != new} for key, cells in rows}


def test_all_of_beers_in_220_decisions(desk, beers, editor):
    changeset = staged(editor, "beers", *({"key": key, "values": values} for key, values in beers.items() if values))
    while desk.open(view="groups").items:
        assert not any(desk.decide("approve", item)["troubled"] for item in desk.items)
    assert (changeset.decisions.count(), changeset.proposals.filter(status="approved").count()) == (220, 4362)
    for record in api.read("beers", actor=editor):
        assert beers[record.key].items() <= record.live.items()


def test_a_spot_check_finds_that_every_city_is_wrong(desk, beers, editor):
    spoiled = {key: values | ({"city": "Atlantis"} if "city" in values else {}) for key, values in beers.items()}
    changeset = staged(editor, "beers", *({"key": key, "values": values} for key, values in spoiled.items() if values))
    check = spotchecks.draw(changeset, size=59, actor=editor)
    sample = Proposal.objects.filter(pk__in=[pk for stratum in check.strata for pk in stratum["sample"]])
    right = {proposal.pk for proposal in sample if proposal.value == beers[proposal.key][proposal.field]}
    desk.open(check=check.pk).post("approve", proposals=right)
    desk.post("reject", proposals=[proposal.pk for proposal in sample if proposal.pk not in right])
    rates = {finding.field: float(finding.rate[:-1]) for finding in desk.open(check=check.pk).page["findings"]}
    assert rates.pop("city") == 100 and max(rates.values()) <= 5 and len(rates) == 4
    assert "Up to 68 of the other 68 may be wrong" in desk.html
