import datetime
import io
import zipfile

import openpyxl
import pytest
import xlsxwriter

from inkover import api
from inkover_staging import errors
from inkover_staging.tables import text, workbook
from tests import needs
from tests.tables.test_export import FORMULAS, as_csv


def book(**sheets):
    """A cell is a value, or a value and its number format."""
    with xlsxwriter.Workbook(out := io.BytesIO()) as made:
        for name, rows in sheets.items():
            sheet = made.add_worksheet(name)
            for line, row in enumerate(rows):
                for place, cell in enumerate(row):
                    value, shown = cell if isinstance(cell, tuple) else (cell, "General")
                    sheet.write(line, place, value, made.add_format({"num_format": shown}))
    return out.getvalue()


@pytest.fixture
def export_book(editor):
    def export(name="table"):
        api.export_table(name, out := io.BytesIO(), format="xlsx", actor=editor)
        return out.getvalue()

    return export


def test_cells_read_as_a_person_would_type_them(load):
    cells = {
        "007": "007",
        "00501": (501, "00000"),
        "012-34": (1234, "000-00"),
        "4006381333931": 4006381333931,
        "12345678901234567890": "12345678901234567890",
        "0.3": 0.1 + 0.2,
        "0.00001": 1e-5,
        "4.50": (4.5, "#,##0.00"),
        "4.125": (4.125, "0.00"),
        "0.15": (0.15, "0.0%"),
        "2026-03-01": (datetime.date(2026, 3, 1), "dd/mm/yy"),
        "2026-03-01 09:30:00": (datetime.datetime(2026, 3, 1, 9, 30), "dd/mm/yy hh:mm"),
        "26:00:00": (datetime.timedelta(hours=26), "[h]:mm"),
        "TRUE": True,
        "a\r\nb": "a\r\nb",
    }
    assert [record["v"] for record in load(book(one=[["v"], *([cell] for cell in cells.values())]))] == list(cells)


def test_a_title_a_margin_and_empty_rows_are_skipped(load):
    rows = [[None, "Stock in March"], [], [None, "id", "name"], [None, 1, "Al"], [], [None, 2]]
    assert load(book(empty=[], one=rows)) == [{"id": "1", "name": "Al"}, {"id": "2", "name": ""}]


def test_one_of_several_sheets_has_to_be_chosen(load):
    content = book(Notes=[["Read me"]], Data=[["a"], [1]])
    with pytest.raises(errors.InvalidInput, match=r"several sheets.*'Notes', 'Data'"):
        load(content)
    assert load(content, sheet="data") == [{"a": "1"}]


def test_a_formula_reads_as_its_result_or_is_refused_without_one(load):
    with xlsxwriter.Workbook(out := io.BytesIO()) as made:
        (sheet := made.add_worksheet()).write_row(0, 0, ["a", "b"])
        sheet.write_formula("A2", "=1+1", None, 2)
        sheet.write_formula("B2", "=1/0", None, "#DIV/0!")
    assert load(out.getvalue()) == [{"a": "2", "b": "#DIV/0!"}]
    (scripted := openpyxl.Workbook()).active.append(["a"])
    scripted.active.append(["=1+1"])
    scripted.save(out := io.BytesIO())
    with pytest.raises(errors.InvalidInput, match="Cell A2 has a formula that was never calculated"):
        load(out.getvalue(), name="other")


def test_a_workbook_that_unpacks_past_the_limit_is_refused(load, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_UNPACKED", 1000)
    with pytest.raises(errors.LimitReached, match="Unpacked"):
        load(book(one=[["a"]]))


def test_no_text_becomes_a_formula_or_a_link_in_a_workbook(load, export_book):
    texts = [*FORMULAS, "{=1+1}", "http://example.com", "<r></r><f>1</f></r>", "_x000D_", "\x1b[0m", "007", " "]
    records = load(as_csv([["n", "=header"], *enumerate(texts)]))
    sheet = zipfile.ZipFile(io.BytesIO(content := export_book())).read("xl/worksheets/sheet1.xml")
    assert b"<f>" not in sheet
    assert b"hyperlink" not in sheet
    assert load(content, name="again") == records


def test_typed_values_are_native_where_a_sheet_holds_them_exactly(load, export_book):
    types = {"n": "integer", "x": "number", "ok": "boolean", "day": "date"}
    records = load(
        "n,x,ok,day\n5,1.5,true,2026-03-01\n1234567890123456789,0.30000000000000004,,1850-01-01\n", types=types
    )
    _, native, spelled = openpyxl.load_workbook(io.BytesIO(content := export_book())).active.values
    assert native == (5, 1.5, True, datetime.datetime(2026, 3, 1))
    assert spelled == ("1234567890123456789", "0.30000000000000004", None, "1850-01-01")
    assert load(content, name="again", types=types) == records


def test_shared_text_in_several_styles_and_gaps_between_cells_read_as_shown(load):
    with xlsxwriter.Workbook(out := io.BytesIO()) as made:
        sheet = made.add_worksheet()
        sheet.write_row(0, 0, ["a", "b", "c"])
        sheet.write_rich_string("A2", "Green ", made.add_format({"bold": True}), "tea")
        sheet.write_string("C2", "_x000D_ is \r")
    assert load(out.getvalue()) == [{"a": "Green tea", "b": "", "c": "_x000D_ is \r"}]


@pytest.mark.parametrize("value", ["x" * 40_000, "\U0001f375" * 20_000], ids=["letters", "emoji"])
def test_text_too_long_for_a_cell_is_refused_and_not_cut(load, export_book, value):
    load(f"a\n{value}")
    with pytest.raises(errors.LimitReached, match="Record 1 has over 32,767 characters in 'a'"):
        export_book()


@pytest.mark.parametrize("file", ["dirty.csv", "clean.csv"])
def test_beers_survives_a_workbook_unchanged(load, export, export_book, file):
    load(content := needs.real_data(f"beers/{file}").read_bytes(), key="index")
    load(export_book(), name="again", key="index")
    assert export("again").encode() == content


def test_json_lines_keep_their_spelling(load):
    content = (
        '{"id": 12345678901234567890123, "p": 1.50}\n\n{"tags": [1.10, "é"], "id": "007", "p": null, "ok": true}\n'
    )
    assert load(content) == [
        {"id": "12345678901234567890123", "p": "1.50", "tags": "", "ok": ""},
        {"id": "007", "p": "", "tags": '[1.10,"é"]', "ok": "true"},
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}\n{"a": \n', "Line 2: Expecting value"),
        ('{"a": 1}\n[1]\n', "Line 2: it is no object"),
        ('{"a": 1, "a": 2}\n', "Line 1: a name is repeated"),
        ('{"a": "\\u0000"}\n', "Line 1 holds a NUL"),
        ('{"a": "\\ud800"}\n', "surrogate"),
        ('{"a": ' + "[" * 100_000, "Line 1"),
        ('[\n  {"a": 1}\n]', "one JSON list"),
        (book(one=[["a", "b"], [1, 2], [1, 2, 3]]), "Row 3 has '3' in a column with no header"),
        (book(one=[["a", "a"], [1, 2]]), "'a' is repeated"),
        (book(one=[]), "has nothing"),
        (book(one=[["a"]])[:-50], "damaged"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "xlsx",
)
def test_a_fault_is_named(load, content, message):
    with pytest.raises(errors.InvalidInput, match=message):
        load(content)


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("São Paulo", "cp1252"),
        ("Łódź Wałęsa Gdańsk Wrocław Częstochowa", "cp1250"),
        ("Иван Петров", "cp1251"),
        ("山田太郎 東京都", "cp932"),
    ],
)
def test_a_code_page_is_asked_for_and_never_guessed(editor, monkeypatch, name, encoding):
    monkeypatch.setattr(text, "FIRST_CHUNK", 20)
    content = ("n,name\n" + "1,plain\n" * 10 + f"2,{name}\n").encode(encoding)
    with pytest.raises(api.InkoverError, match=r"Line 12 is not UTF-8.*--encoding"):
        api.import_table(io.BytesIO(content), name="table", actor=editor)
    api.import_table(io.BytesIO(content), name="table", encoding=encoding, actor=editor)
    assert list(api.read("table", actor=editor))[-1].live["name"] == name


def test_rows_of_units_and_totals_are_kept_and_pointed_out(editor):
    result = api.import_table(io.BytesIO(b"name,price\n,$\nTea,4\nTotal,4\n"), name="table", actor=editor)
    assert (result.records, [note[:32] for note in result.notes]) == (
        3,
        ["Line 2 looks like a row of units", "Line 4 looks like a row of total"],
    )
