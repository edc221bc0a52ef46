import io

import pytest
import xlsxwriter

from inkover_agents.feeds import cells
from inkover_staging.shapes import shape_of
from tests.shop.models import Everything, Product
from tests.sources.feeding import feed, staged

pytestmark = pytest.mark.sources


def read(field, *column, **stage):
    """The value of each cell, or what is wrong with it."""
    reader, values = cells.reader_for(shape_of(Everything).columns[field], stage), []
    reader.observe(column)
    for cell in column:
        try:
            values.append(reader.read(cell))
        except cells.Unreadable as error:
            values.append(error.problem)
    return values


@pytest.mark.parametrize(
    ("value", "spellings"),
    [
        ("1234.5", ["1234.5", "1,234.5", "1.234,5", "1 234,5", "1\u202f234,5 €", "CHF 1’234.5", "$1,234.5", "+1234,5"]),
        ("-9.90", ["-9.90", "−9,90", "(9.90)", "9,90-", "-$9.90", "$-9.90", "($9.90)"]),
        ("1234567", ["1,234,567", "1.234.567", "12,34,567", "1.234567E+06", "1234567,-"]),
        ("0.125", ["0.125", "0,125", ".125"]),
        ("ambiguous", ["1.234", "1,234", "12%"]),
        ("invalid", ["POA", "#N/A", "1,23,4", "12 34", "5-10", "9.90/kg", "5 kg", "1_000", "NaN", "€", "."]),
        (None, ["", " ", "-", "N/A"]),
    ],
)
def test_numbers(value, spellings):
    assert {cell: read("decimal", cell)[0] for cell in spellings} == dict.fromkeys(spellings, value)


def test_a_number_in_doubt_follows_the_rest_of_its_column_or_the_stage():
    assert read("decimal", "1.234", "9,90") == ["1234", "9.90"]
    assert read("decimal", "1.234", "9.90") == ["1.234", "9.90"]
    assert read("decimal", "1.234", "9.90", "9,90") == ["ambiguous", "9.90", "9.90"]
    assert read("decimal", "1.234", "9.90", decimal=",") == ["1234", "invalid"]
    assert read("decimal", "€5", "5 EUR") == ["5", "5"]
    assert read("decimal", "€5", "$5") == ["ambiguous", "ambiguous"]


@pytest.mark.parametrize(
    ("value", "spellings"),
    [
        (
            "2027-03-25",
            ["2027-03-25", "2027/3/25", "25.03.2027", "3/25/27", "25-Mar-27", "March 25th, 2027", "20270325"],
        ),
        ("2027-03-03", ["03/03/2027", "2027-03-03 00:00:00", "Wed, 3 Mar 2027"]),
        ("ambiguous", ["01/02/2027", "1.2.27"]),
        ("invalid", ["31/02/2027", "March 2027", "25 March", "46471", "soon", "2027-03-25 10:00 CST"]),
    ],
)
def test_dates(value, spellings):
    assert {cell: read("date", cell)[0] for cell in spellings} == dict.fromkeys(spellings, value)


def test_a_date_in_doubt_follows_the_rest_of_its_column_or_the_stage():
    assert read("date", "01/02/2027", "13/02/2027") == ["2027-02-01", "2027-02-13"]
    assert read("date", "01/02/2027", "13/02/2027", dates="mdy") == ["2027-01-02", "invalid"]
    assert read("date", "27/02/01", dates="ymd") == ["2027-02-01"]
    assert read("moment", "3/25/2027 2:30 PM", "2027-03-25T14:30:00+01:00") == [
        "2027-03-25T14:30:00",
        "2027-03-25T14:30:00+01:00",
    ]


def test_a_column_takes_the_convention_of_the_others(editor):
    Product.objects.create(name="Lamp", sku="A-1")
    assert staged(feed(editor, "sku;price;stock\nA-1;9,90;1.200")) == [("price", "9.90"), ("stock", "1200")]


def test_what_a_workbook_stores_as_a_number_is_never_in_doubt(editor):
    Everything.objects.bulk_create([Everything(text="a"), Everything(text="b")])
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        page = book.add_worksheet()
        for number, row in enumerate([["text", "real", "boolean"], ["a", 1.234, "Yes"], ["b", "1.234", False]]):
            page.write_row(number, 0, row)
    run = feed(editor, file.getvalue(), dataset="everything", write=["real", "boolean"], match=["text"], decimal=",")
    assert staged(run) == [("real", "1.234"), ("boolean", "true"), ("real", "1234.0"), ("boolean", "false")]
