import pytest
from playwright.sync_api import expect

from inkover_agents.models import Run
from inkover_agents.runtime import runner
from tests.desk.conftest import QUEUE, button, told
from tests.sources import contracts, papers

pytestmark = pytest.mark.sources

ALL = contracts.make()
DOCUMENTS = "/admin/inkover_staging/document/"


def invents(call):
    """For the third contract's amount."""
    answers = {"quote": "The fee is EUR 77,000.", "value": "77000"}
    return lambda one, field, text: (
        {call: answers[call]} if field == "amount" and (one is ALL[2] or text.endswith(answers["quote"])) else None
    )


def upload(page, collection, some):
    page.goto(DOCUMENTS)
    files = [{"name": one.name, "mimeType": "application/octet-stream", "buffer": one.file().read()} for one in some]
    page.get_by_label("Files").set_input_files(files)
    page.get_by_role("combobox", name="Collection", exact=True).fill(collection)
    button(page, "Upload").click()
    expect(page.get_by_text(f"Added {len(some)} document")).to_be_visible()


def test_twenty_contracts_are_extracted_reviewed_run_again_and_rolled_back(visit, broker, model, owner):
    model.script(contracts.reader(ALL, quote=invents("quote"), value=invents("value")))
    dataset, agent = papers.table(owner, business_key=()), papers.save(owner, {"on_upload": True})
    page = visit(owner, f"/admin/inkover_staging/dataset/{dataset.row.pk}/rules/")
    for name in ("party", "date"):
        page.get_by_label(f"{name} is in the business key").check()
    button(page, "Save the business key").click()
    expect(page.get_by_text("The business key is saved.")).to_be_visible()

    upload(page, "signed", ALL)
    page.get_by_role("link", name=f"Run {(run := Run.objects.get()).pk}").click()
    expect(page.get_by_role("heading", name=str(run))).to_be_visible()
    runner.execute(run.pk)
    page.goto(f"/admin/inkover_agents/run/{run.pk}/change/")
    expect(page.get_by_text("Not in the document")).to_have_count(4)

    page.goto(f"{QUEUE}?view=records")
    expect(page.locator("[data-card]")).to_have_count(20)
    quoted = [" ".join(one.quotes.get(name, "").split()) for one in ALL for name in ("date", "party", "amount")]
    marked = [" ".join(text.split()) for text in page.locator("[data-verdict=verified] > p > mark").all_text_contents()]
    assert sorted(marked) == sorted(set(quoted) - {"", ALL[2].quotes["amount"]})
    first, made_up = (page.locator("[data-card]", has_text=one.name) for one in (ALL[0], ALL[2]))
    first.locator("[data-field=amount] summary").click()
    picture = first.locator("[data-field=amount]").get_by_alt_text("Page 2 of contract-01.pdf")
    expect(picture).to_be_visible()
    page.wait_for_function("image => image.naturalWidth > 0", arg=picture.element_handle())
    expect(made_up.locator("[data-field=amount]")).to_contain_text("Unverified: quote not found")

    button(made_up, "Correct").click()
    made_up.get_by_label("amount", exact=True).fill(str(ALL[2].values["amount"]))
    button(made_up, "Save correction").click()
    told(page, "Corrected 1 proposal.")
    button(page, "Approve all").click()
    button(page.locator("#ink-confirm"), "Approve").click()
    told(page, "Approved 19 proposals.")
    assert sorted(papers.rows(owner), key=str) == sorted(papers.facts(ALL), key=str)

    # Again, and with a copy that only the business key can tell from a new contract.
    upload(page, "signed", [contracts.Contract("copy.txt", ALL[0].pages, {}, {})])
    runner.execute((again := Run.objects.get(agent=agent, status="queued")).pk)
    again.refresh_from_db()
    assert (again.output["skipped"], again.output["known"], again.changeset.size) == (20, 1, 0)

    page.goto(f"{QUEUE}?changeset={run.changeset_id}")
    page.get_by_role("link", name="Roll back").click()
    button(page, "Roll back").click()
    expect(page.get_by_role("link", name="Redo")).to_be_visible()
    assert papers.rows(owner) == papers.facts([ALL[2]])  # What a person typed is kept.
