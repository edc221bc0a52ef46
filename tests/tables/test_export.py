import csv
import io
import itertools
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from inkover import api
from inkover_staging import errors
from inkover_staging.tables import exporting
from tests import needs
from tests.shop.models import Account, Product, Tag

FORMULAS = ["=1+1", "+SUM(A1)", "-2+3+cmd|' /C calc'!A0", "@A1", "\t=1", "\r=1", "  =1", "-A1", "＝1", "-1+1"]
HARMLESS = ["-5", "-1.5e3", "+1 555 0100", "+44 (0)20 7946-0958", "-", "-1,200.50", "-3%", "a=b", "'quoted'", "007"]


def as_csv(rows):
    csv.writer(out := io.StringIO(), quoting=csv.QUOTE_ALL).writerows(rows)
    return out.getvalue()


def cells(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def test_no_text_becomes_a_formula_and_numbers_stay_as_written(load, export):
    rows = [["n", "=header"], *([str(n), text] for n, text in enumerate(FORMULAS + HARMLESS))]
    records = load(as_csv(rows))
    assert [row[1] for row in cells(export())] == [f"'{text}" for text in ["=header", *FORMULAS]] + HARMLESS
    assert load(export(), name="again") == records
    assert cells(export(raw=True)) == rows


texts = st.text("ab1 ,;|\t\"'\r\n=+-@é", max_size=5)
names = texts.filter(lambda name: name.strip() and name[0] != " ")


def test_an_export_imports_back_to_the_same_values(load, export, editor):
    numbers = itertools.count()

    @settings(max_examples=30, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
    @given(
        st.lists(names, min_size=1, max_size=3, unique=True),
        st.lists(st.tuples(texts, texts, texts), min_size=1, max_size=4),
    )
    def check(header, rows):
        rows = [row[: len(header)] for row in rows]
        expected, name = [dict(zip(header, row, strict=True)) for row in rows], f"t{next(numbers)}"
        lines = "".join(json.dumps(record) + "\n" for record in expected)
        assert load(lines, name=name) == expected
        assert load(export(name), name=f"{name}-csv") == expected
        api.export_table(name, book := io.BytesIO(), format="xlsx", actor=editor)
        assert load(book.getvalue(), name=f"{name}-xlsx") == expected

    check()


@pytest.mark.parametrize("file", ["dirty.csv", "clean.csv"])
@pytest.mark.parametrize("key", ["index", None])
def test_beers_survives_unchanged(load, export, file, key):
    content = needs.real_data(f"beers/{file}").read_bytes()
    assert len(load(content, key=key)) == 2410
    assert export().encode() == content


def test_it_holds_live_values_and_not_staged_ones(load, export, editor):
    load("id,name\nb,Bo\na,Al\n", key="id")
    changeset = api.open_changeset(title="Names", actor=editor)
    api.stage(changeset, "table", [{"key": "a", "values": {"name": "Alan"}}], actor=editor)
    assert export() == "id,name\nb,Bo\na,Al\n"


def test_a_viewer_may_export_and_an_outsider_may_not(load, viewer, outsider):
    load("a\n1\n")
    assert api.export_table("table", io.StringIO(), actor=viewer).records == 1
    with pytest.raises(errors.NotFound):
        api.export_table("table", io.StringIO(), actor=outsider)


def test_a_failed_export_leaves_the_file_as_it_was(load, editor, tmp_path, monkeypatch):
    load("a\n1\n")
    api.export_table("table", path := tmp_path / "out.csv", actor=editor)
    monkeypatch.setattr(exporting, "_values", lambda *args: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        api.export_table("table", path, actor=editor)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "a\n1\n")
    with pytest.raises(errors.InvalidInput, match="Cannot write"):
        api.export_table("table", tmp_path / "no" / "out.csv", actor=editor)


def test_a_registered_model_exports_its_ids_and_links_but_nothing_hidden_or_foreign(export, organization, elsewhere):
    product = Product.objects.create(name="Tea", price="4.50", cost="secret")
    product.tags.add(tag := Tag.objects.create(name="green"))
    (record,) = csv.DictReader(io.StringIO(export("products")))
    assert (record["id"], record["price"], record["tags"]) == (str(product.pk), "4.50", f'["{tag.pk}"]')
    assert "cost" not in record
    Account.objects.create(name="Ours", organization=organization)
    Account.objects.create(name="Theirs", organization=elsewhere)
    assert [record["name"] for record in csv.DictReader(io.StringIO(export("accounts")))] == ["Ours"]


@pytest.mark.parametrize("key", ["id", None])
def test_an_approval_shows_in_the_export_and_a_rollback_restores_it(load, export, editor, key):
    load(original := "id,name\n2,Bo\n3,Cy\n1,Al\n", key=key)
    changeset = api.open_changeset(title="Names", actor=editor)
    changes = [
        {"key": 3 if key else 2, "values": {"name": "Cyd"}},
        {"op": "delete", "key": 2 if key else 1},
        {"op": "create", "values": {"id": "0", "name": "Di"}},
    ]
    api.stage(changeset, "table", changes, actor=editor)
    api.approve(changeset, actor=editor)
    assert export() == "id,name\n3,Cyd\n1,Al\n0,Di\n"
    api.rollback(changeset, actor=editor)
    assert export() == original
