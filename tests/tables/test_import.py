import datetime
import io
import json
import tracemalloc

import pytest
from django.db import connection

from inkover import api
from inkover_audit.models import Event
from inkover_staging import errors, fence
from inkover_staging.models import Dataset
from inkover_staging.tables import files, loading, text
from tests import needs

CLEAN = "id,name,city\n007,Café Müller,Köln\n8, Ann ,\n"
RECORDS = [{"id": "007", "name": "Café Müller", "city": "Köln"}, {"id": "8", "name": " Ann ", "city": ""}]

AS_PEOPLE_SAVE_IT = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN[:-1],
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "empty rows in quotes": CLEAN + '"","",""\n',
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 with no mark": CLEAN.encode("utf-16-be"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "title": "Suppliers\n" + CLEAN,
    "padded title": "Suppliers 2026,,\n,,\n" + CLEAN,
    "title with a comma": "Suppliers, March\nExported:,2026-03-01,\n\n" + CLEAN,
    "title over semicolons": "Suppliers, March\n" + CLEAN.replace(",", ";"),
}


@pytest.mark.parametrize("content", AS_PEOPLE_SAVE_IT.values(), ids=AS_PEOPLE_SAVE_IT)
def test_a_file_reads_like_the_clean_one(load, content):
    assert load(content, key="id") == RECORDS


@pytest.mark.parametrize(
    ("content", "options", "records"),
    [
        (CLEAN.encode("cp1252"), {"encoding": "cp1252"}, RECORDS),
        ("a;b\n1,5;2,5\n", {}, [{"a": "1,5", "b": "2,5"}]),
        ("id,tags\n1,a;b;c\n", {}, [{"id": "1", "tags": "a;b;c"}]),
        ("tags\na;b\nc\nd\n", {}, [{"tags": "a;b"}, {"tags": "c"}, {"tags": "d"}]),
        ('a, b\n1, "x, y"\n', {}, [{"a": "1", "b": "x, y"}]),
        (",a\n0,x\n", {}, [{"column 1": "0", "a": "x"}]),
        ("a,b\n", {}, []),
        ("a;b,c\n1;2,3\n", {"delimiter": ";"}, [{"a": "1", "b,c": "2,3"}]),
        ("Prices\n2025,2026\n1,2\n", {"header_line": 2}, [{"2025": "1", "2026": "2"}]),
    ],
)
def test_it_reads(load, content, options, records):
    assert load(content, **options) == records


def test_odd_headers_keep_their_names_and_take_proposals(load, editor):
    names = ["pk", "position", "Name", "name", "a__b", "100%s", 'x"; DROP TABLE y', "two\nlines", "名前", " pad "]
    header = ",".join('"' + name.replace('"', '""') + '"' for name in names)
    assert load(f"{header}\n{','.join('0123456789')}\n") == [dict(zip(names, "0123456789", strict=True))]
    changeset = api.open_changeset(title="Odd", actor=editor)
    outcomes = api.stage(changeset, "table", [{"key": 1, "values": dict.fromkeys(names, "new")}], actor=editor)
    assert [outcome.status for outcome in outcomes] == ["pending"] * 10


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ("a\n£5\n".encode("cp1252"), {}, r"Line 2 is not UTF-8 text \(byte 0xa3\).*--encoding"),
        ("a\nNoël\n".encode("cp1252"), {}, "Line 2 is not UTF-8"),
        (CLEAN.encode() + "9,Müller,Köln\n".encode("cp1252"), {}, "Line 4 is not UTF-8"),
        (CLEAN.encode("utf-16")[:-1], {}, "cut short"),
        (CLEAN, {"encoding": "klingon"}, "no text encoding 'klingon'"),
        (b"PK\x03\x04rest", {}, "XLSX"),
        ("name,b\n1,\0\n", {}, "Line 2 holds a NUL"),
        ('a,b\n1,"2\n3,4\n', {}, "Line 2 opens a quote"),
        ('a,b\n1,"2"x\n', {}, "Line 2 has a stray"),
        ('a,b\n"1\n1",2\n3,4,5\n', {}, "Line 4 has 3 values, but the header has 2"),
        ("a,b,c\n1,2,3\n4,5\n", {}, "Line 3 has 2 values, but the header has 3"),
        ("a,b,\n1,2,3\n", {}, "Line 2 has 3 values"),
        ("a,b,a\n1,2,3\n", {}, "'a' is repeated, in columns 1 and 3"),
        ("a,\x01position\n1,2\n", {}, "control character"),
        ("a;b,c\n1;2,3\n", {}, "--delimiter"),
        ("Full name\nSmith, Jo\nDoe, Al\n", {}, "--header-line"),
        ("price\n1,50\n2,30\n", {}, "--header-line"),
        (CLEAN, {"key": "code"}, "no column 'code'. It has: 'id', 'name', 'city'"),
        (CLEAN, {"key": "city"}, "Line 3: the key 'city' is empty"),
        (CLEAN + "007,x,y\n", {"key": "ID"}, "Line 4: duplicate key. 'id' is '007' on line 2"),
        (CLEAN + "7,x,y\n", {"key": "id", "types": {"id": "integer"}}, "Line 4: duplicate key"),
        (CLEAN + "9" * 501 + ",x,y\n", {"key": "id"}, "over 500 characters"),
        (CLEAN, {"types": {"name": "integer"}}, "Line 2, column 'name'.*not a whole number"),
        (CLEAN, {"types": {"name": "money"}}, "The types are: text"),
        ("n\n1.000\n", {"types": {"n": "integer"}}, "thousands or decimals"),
        ("n\n" + "9" * 20, {"types": {"n": "integer"}}, "Line 2, column 'n'"),
        ("d\n01/02/2026\n", {"types": {"d": "date"}}, "YYYY-MM-DD"),
        (CLEAN, {"name": "my table"}, "only letters"),
        (CLEAN, {"name": "products"}, "already a dataset 'products'"),
        (",".join(f"c{n}" for n in range(1001)), {}, "1,001 columns"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_fault_is_named_and_nothing_is_left(load, content, options, message):
    tables = connection.introspection.table_names()
    with pytest.raises(api.InkoverError, match=message):
        load(content, **options)
    assert connection.introspection.table_names() == tables
    assert not Dataset.objects.filter(schema__isnull=False).exists()


def test_a_long_file_is_read_in_chunks(load, export, monkeypatch):
    monkeypatch.setattr(text, "FIRST_CHUNK", 300)
    monkeypatch.setattr(text, "CHUNK", 300)
    content = "id,text\n" + "".join(f'{500 - n},"line\nbreak {n}"\n' for n in range(200))
    assert len(load(content, key="id")) == 200
    assert export() == content
    with pytest.raises(errors.InvalidInput, match=r"Line 402: duplicate key.*on line 4 too"):
        load(content + "499,again\n", name="other", key="id")


def test_limits_on_size_and_records(load, editor, tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(files.MAX_BYTES + 1)
    with pytest.raises(errors.LimitReached, match="limit of 1,000 MB"):
        api.import_table(tmp_path / "huge.csv", name="huge", actor=editor)
    monkeypatch.setattr(loading, "MAX_RECORDS", 1)
    with pytest.raises(errors.LimitReached, match="limit of 1 records"):
        load(CLEAN)


def test_declared_types(load, export):
    types = {"n": "integer", "x": "number", "ok": "boolean", "day": "date", "at": "datetime"}
    first, second = load("n,x,ok,day,at,t\n-5,1.50,TRUE,2026-03-01,2026-03-01 12:00+01:00,a\n,,,,,b\n", types=types)
    assert (first["n"], first["x"], first["ok"], first["day"]) == (-5, 1.5, True, datetime.date(2026, 3, 1))
    assert second == {**dict.fromkeys(types), "t": "b"}
    assert export() == "n,x,ok,day,at,t\n-5,1.5,true,2026-03-01,2026-03-01T11:00:00+00:00,a\n,,,,,b\n"


def test_records_without_a_key_are_numbered_from_one(load, export, editor):
    load("name\n" + "x\n\n" * 30)
    assert [record.key for record in api.read("table", actor=editor)] == list(range(1, 31))
    assert export(numbers=True).startswith("#,name\n1,x\n2,x\n")


def test_it_takes_an_editor_outside_a_run_and_is_logged(editor, reviewer, outsider):
    def load(actor, **options):
        return api.import_table(io.BytesIO(CLEAN.encode()), name="table", actor=actor, **options)

    for actor in (reviewer, None):
        with pytest.raises(errors.NotAllowed):
            load(actor)
    with pytest.raises(errors.NotFound):
        load(outsider, organization="default")
    with fence.fenced(), pytest.raises(errors.NotAllowed):
        load(editor)
    assert load(editor).dataset.table != load(outsider).dataset.table
    event = Event.objects.get(name="dataset.imported", actor_name="editor")
    assert (event.subject_name, event.data["records"]) == ("table", 2)


def test_csv_spectrum_reads_as_its_json_says(load):
    files = sorted(needs.real_data("csv-spectrum/csvs").glob("*.csv"))
    assert len(files) >= 11
    for path in files:
        expected = json.loads((path.parent.parent / "json" / f"{path.stem}.json").read_bytes())
        assert load(path.read_bytes(), name=path.stem) == expected, path.name


def test_a_record_too_wide_for_postgresql_is_named(load):
    needs.postgres()
    with pytest.raises(errors.LimitReached, match="more columns of long text"):
        load("\n".join(",".join(f"{line} {n:015}" for n in range(1000)) for line in ("head", "text")))


@pytest.mark.parametrize("key", ["id", None])
def test_memory_does_not_grow_with_the_file(editor, tmp_path, key):
    (path := tmp_path / "long.csv").write_text("id,text\n" + "".join(f"{n},{'x' * 2000}\n" for n in range(10_000)))
    tracemalloc.start()
    try:
        api.import_table(path, name="long", key=key, actor=editor)
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 2
    finally:
        tracemalloc.stop()
