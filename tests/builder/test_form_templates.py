import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from inkover import api
from inkover_agents.drafts.problems import problems_of
from inkover_agents.models import Draft
from inkover_staging import datasets
from tests.builder.drafting import save, tried
from tests.table_runs.conftest import table

pytestmark = pytest.mark.builder

JOB = "/admin/inkover_agents/agent/job/"
ROWS = ["1,Bolts,12.0 oz,Hardware", "2,Tea,12.0 oz.,", "3,Nails,16.0 oz.,Hardware", "4,Rice,,Food"]


@pytest.fixture
def ask(client, editor):
    """Sends the template's form as a browser would after it was drawn for these choices."""
    dataset = table(editor, "id,what,size,kind", ROWS, name="goods")
    client.force_login(editor)

    def send(template, column, **given):
        subject = f"{dataset.row.pk} {template} {column}"
        given |= {"dataset": "goods", "template": template, "column": column, "reads_for": subject}
        return client.post(JOB, {"go": ""} | given)

    return send


def stage():
    draft = Draft.objects.get()
    assert problems_of(draft) == []
    return draft.definition["workflow"][0]


def test_clean_takes_its_examples_from_what_the_person_typed(ask):
    ask("clean", "size", description="A bare number.", **{"right-1": "12", "right-3": " 16 "})
    assert stage()["examples"] == [
        {"input": {"size": "12.0 oz"}, "output": {"size": "12"}},
        {"input": {"size": "16.0 oz."}, "output": {"size": "16"}},
    ]
    assert Draft.objects.get().trial is None  # There is no model.


def test_fill_learns_from_the_records_that_have_a_value(ask):
    ask("fill", "kind", description="What it is.", reads="what")
    assert stage()["where"] == [{"field": "kind", "op": "empty"}, {"field": "what", "op": "not_empty"}]
    assert [(one["input"], one["output"]["kind"]) for one in stage()["examples"]] == [
        ({"what": "Bolts", "kind": ""}, "Hardware"),
        ({"what": "Rice", "kind": ""}, "Food"),
    ]


def test_categorize_adds_a_column_and_allows_only_its_categories(ask, model, editor):
    model.script(lambda request: {"aisle": "Toys" if "Tea" in request.raw else "dry"})
    ask("categorize", "", new_column="aisle", categories="Dry, Cold", reads="what", **{"right-1": "dry"})
    assert stage()["choices"] == {"aisle": ["Dry", "Cold"]} and stage()["examples"][0]["output"] == {"aisle": "Dry"}
    assert Draft.objects.get().trial.status == "queued" and "aisle" in datasets.find("goods", actor=editor).columns

    trial = tried(Draft.objects.get())
    assert [item["value"] for item in trial.items] == ["Dry"] * 3
    assert trial.failures == [("2", 'aisle must be one of ["Dry","Cold"].')]


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"new_column": "size"}, "already such a column"),
        ({"new_column": "a\tb"}, "one line of text"),
        ({"categories": "Dry"}, "at least two"),
        ({"right-1": "Wet"}, "none of the categories"),
        ({"reads": []}, "a field to go by"),
    ],
)
def test_a_refusal_adds_no_column(ask, editor, given, said):
    sound = {"new_column": "aisle", "categories": "Dry\r\nCold", "reads": "what"}
    assert said in ask("categorize", "", **sound | given).text
    assert len(datasets.find("goods", actor=editor).columns) == 4 and not Draft.objects.exists()


def test_extract_makes_a_dataset_and_is_tried_on_documents(client, editor, model):
    client.force_login(editor)
    assert "There are no documents yet" in client.get(f"{JOB}?template=extract").text
    files = [SimpleUploadedFile(f"{n}.txt", f"Invoice {n}. The total is 40 euros.".encode()) for n in range(3)]
    api.upload_documents(files, collection="bills", actor=editor)
    answers = {
        "`quote`": {"quote": "The total is 40 euros."},
        "`value`": {"value": "40"},
        "`correct`": {"correct": True},
    }
    model.script(lambda request: next(answer for word, answer in answers.items() if word in request.system))
    given = {"go": "", "template": "extract", "collection": "bills", "new_dataset": "invoices", "name-0": "total"}
    assert "a name of its own" in client.post(JOB, given | {"name-1": "total"}).text
    page = client.post(JOB, given | {"ask-0": "The total"}, follow=True).text

    assert stage() == {"name": "read", "extract": "invoices", "from": "bills", "fields": {"total": "The total"}}
    assert "Take fields from documents" in page
    trial = tried(draft := Draft.objects.get(), records=2)
    assert [item["parts"] for item in trial.items] == [[["total", "40"]]] * 2
    assert (trial.unit, trial.records, trial.whole.records) == ("document", 2, 3)
    assert api.start_run(save(draft), actor=editor, wait=True).output["staged"] == 3
