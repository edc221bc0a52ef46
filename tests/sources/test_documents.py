import io
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image
from reportlab.pdfgen.canvas import Canvas

from inkover import api
from inkover_audit.models import Event
from inkover_staging.documents import formats, printing, search
from inkover_staging.models import Document, DocumentFile, DocumentPage
from tests.interfaces.conftest import as_agent, as_person, refusal
from tests.sources import files, papers
from tests.sources.papers import add, upload

pytestmark = pytest.mark.sources

PAGES = "/admin/inkover_staging/document/"
TEXT = "Zahlung an Müller & Söhne: 1.200,50 € für die Lieferung, zahlbar bis März. Größere Beträge später."


def found(actor, query, **options):
    return [(hit.document.name, hit.page) for hit in api.search_documents(query, actor=actor, **options).hits]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.pdf", files.pdf([TEXT])),
        ("no-ending", files.pdf([TEXT])),
        ("a.DOCX", files.docx([TEXT])),
        ("a.html", files.html([TEXT]) + b"<script>hidden()</script>"),
        *((f"{encoding}.txt", TEXT.encode(encoding)) for encoding in ("utf-8", "utf-8-sig", "utf-16")),
        ("word.htm", f'<meta http-equiv=Content-Type content="text/html; charset=iso-8859-1">{TEXT}'.encode("cp1252")),
        ("saved-again.htm", f"<meta charset=windows-1252>{TEXT}".encode("utf-8-sig")),
        ("undeclared.html", f"<p>{TEXT}"),
        ("mistaken.html", f"<meta charset=utf-16>{TEXT}"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_each_kind_of_file_gives_its_text(editor, name, content):
    assert " ".join(api.read_document(add(editor, name, content), actor=editor).split()) == TEXT
    assert found(editor, "muller SÖHNE") == [(name, 1)]


def test_a_docx_reads_with_its_tables_page_breaks_and_changes_accepted(editor):
    cell = "<w:tc><w:p><w:r><w:t>{}</w:t></w:r></w:p></w:tc>".format
    body = f"""<w:tbl><w:tr>{cell("Fee")}{cell("900")}</w:tr></w:tbl><w:p><w:r><w:br w:type="page"/></w:r>
        <w:del><w:r><w:delText>Ten</w:delText></w:r></w:del><w:ins><w:r><w:t>Five</w:t></w:r></w:ins></w:p>"""
    document = add(editor, "a.docx", files.docx([], body))
    assert [api.read_document(document, page, actor=editor) for page in (1, 2)] == ["Fee\t900", "Five"]


def test_struck_hidden_and_raised_digits_never_join_a_number(editor):
    run = "<w:r><w:rPr>{}</w:rPr><w:t>{}</w:t></w:r>".format
    styles = ["<w:strike/>", '<w:strike w:val="0"/>', "<w:vanish/>", '<w:vertAlign w:val="superscript"/>']
    word = files.docx([], f"<w:p>{''.join(map(run, styles, ['950', '900', '7', '1']))}</w:p>")
    page = "<del>950</del>900<span hidden>7</span><sup><a href=#note>1</a></sup>"
    canvas = Canvas(printed := io.BytesIO())
    line = canvas.beginText(64, 770)
    for size, rise, digits in ((12, 0, "900"), (8, 3, "1")):
        line.setFont("Helvetica", size), line.setRise(rise), line.textOut(digits)
    canvas.drawText(line), canvas.save()
    for name, content in (("a.docx", word), ("a.html", page), ("a.pdf", printed.getvalue())):
        assert api.read_document(add(editor, name, content), actor=editor) == "900¹"


def test_html_whose_tags_are_never_closed_keeps_its_end(editor):
    assert "The end" in api.read_document(add(editor, "a.html", "<font>a " * 300 + "The end"), actor=editor)
    assert upload(editor, ("b.html", "<font>a " * 3000 + "The end")).files[0].status == "unreadable"


@pytest.mark.parametrize(
    ("name", "content", "state", "cause"),
    [
        ("scan.pdf", files.pdf([files.SCAN]), "no_text", "scan without text"),
        ("locked.pdf", files.pdf(["Text"], encrypt="password"), "encrypted", "encrypted"),
        ("cut.pdf", files.pdf(["Text"])[:400], "broken", "damaged"),
        ("locked.docx", b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "encrypted", "encrypted"),
        ("cut.docx", files.docx(["Text"])[:400], "broken", "damaged"),
        ("blank.docx", files.docx([""]), "no_text", "no text"),
        ("picture.html", "<img src=scan.png>", "no_text", "no text"),
        ("zero.txt", "", "broken", "no bytes"),
        ("binary.txt", bytes(range(256)) * 9, "broken", "no text file"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_what_cannot_be_read_is_named_and_never_reads_as_empty(editor, name, content, state, cause):
    [one] = upload(editor, (name, content)).files
    assert (one.status, one.document.state) == ("unreadable", state) and cause in one.reason
    with pytest.raises(api.InkoverError, match=cause):
        api.read_document(one.document, actor=editor)


def test_a_windows_encoding_is_asked_for_and_leaves_unicode_files_alone(editor):
    given = {"a.txt": TEXT.encode("cp1252"), "b.html": f"<p>{TEXT}".encode("cp1252"), "c.txt": TEXT.encode()}

    def send(**more):
        sent = {"file": [files.named(*one) for one in given.items()], "collection": "signed", **more}
        return as_person(editor).post("/api/v1/documents/", sent, format="multipart").json()["files"]

    assert "no text encoding 'cp99'" in send(encoding="cp99")[0]["reason"]
    Document.objects.all().delete()
    assert [(one["status"], "cp1252" in one["reason"]) for one in send()[:2]] == [("refused", True)] * 2
    Document.objects.all().delete()
    assert [one["status"] for one in send(encoding="cp1252")] == ["added"] * 3
    assert {api.read_document(document, actor=editor) for document in Document.objects.all()} == {TEXT}


def test_scanned_pages_among_others_are_named(editor):
    [one] = upload(editor, ("mixed.pdf", files.pdf(["Text", files.SCAN, ""]))).files
    assert (one.status, one.reason) == ("added", "Page 2 is a scan without text.")
    assert api.read_document(one.document, 3, actor=editor) == ""
    with pytest.raises(api.InkoverError, match="is a scan"):
        api.read_document(one.document, 2, actor=editor)


def test_a_file_past_a_limit_is_refused_whole_and_the_others_go_through(editor, monkeypatch):
    for name, most in (("PAGES", 2), ("BYTES", 50_000), ("MARKUP_BYTES", 100_000), ("PAGE_CHARACTERS", 100)):
        monkeypatch.setattr(formats, f"MAX_{name}", most)
    given = {
        "long.pdf": files.pdf(["a", "b", "c"]),
        "dense.pdf": files.pdf(["a", "word " * 40]),
        "long.txt": "a\fb\fc",
        "large.txt": "a" * 50_001,
        "swollen.docx": files.docx([" " * 200_000]),
        "sheet.xlsx": "PK",
        "good.txt": "Good",
        "again.txt": "Good",
    }
    assert [one.status for one in upload(editor, *given.items()).files] == [*["refused"] * 6, "added", "duplicate"]
    assert [model.objects.count() for model in (Document, DocumentFile, DocumentPage)] == [1, 1, 1]


def test_threads_read_and_draw_pdfs_at_once():
    def work(number):
        content = files.pdf([f"File {number}, page {page}" for page in range(20)])
        return [page.text for page in formats.pages_of("pdf", content)][-1], printing.picture(content, 1, "File")[:4]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [(f"File {n}, page 19", b"\x89PNG") for n in range(4)]


def test_search_finds_word_forms_within_its_organization_and_collection(editor, outsider):
    add(editor, "a.pdf", files.pdf(["Nothing here", "Late pay-\nments are due to the ﬁnance ofﬁce"], font="Vera"))
    other = add(editor, "b.txt", "Payment. Payment is by wire. 合同金额", collection="other")
    add(outsider, "theirs.txt", "Payment")
    assert found(editor, "the payment") == [("b.txt", 1), ("a.pdf", 2)]
    assert found(editor, "payment", collection="signed") == found(editor, "finance offices") == [("a.pdf", 2)]
    assert found(editor, "金额") == [("b.txt", 1)]
    some = api.search_documents("wire transfer", actor=editor)
    assert (some.all_words, some.hits[0].snippet) == (False, "Payment. Payment is by wire. 合同金额")
    api.delete_document(other, actor=editor)
    assert found(editor, "wire") == []
    assert list(Event.objects.filter(name="document.deleted").values_list("data__name", flat=True)) == ["b.txt"]


@pytest.mark.parametrize("query", ['"fee', "fee OR", "NOT fee", "fee*", "terms:fee", "fee & !(", "fee'; --", "fee\\\0"])
def test_a_query_is_never_syntax(editor, query):
    add(editor, "a.txt", "The fee.")
    assert found(editor, query) == [("a.txt", 1)]


def test_a_common_word_does_not_crowd_out_a_rare_one(editor):
    add(editor, "a.txt", "\f".join(["common"] * search.RANKED + ["rare"] + ["common"] * search.RANKED))
    assert api.search_documents("common", actor=editor).too_many
    assert found(editor, "common rare")[0] == ("a.txt", search.RANKED + 1)


def test_rest_uploads_searches_reads_and_deletes(editor):
    rest, sent = as_person(editor), [files.named("a.txt", "One\fThe fee"), files.named("b.exe", "MZ")]
    reply = rest.post("/api/v1/documents/", {"file": sent, "collection": "signed"}, format="multipart").json()
    assert [one["status"] for one in reply["files"]] == ["added", "refused"]
    [hit] = rest.listed("documents/search/", q="fees")
    path = f"documents/{hit['document']['id']}/"
    assert rest.get(f"{path}text/", {"page": hit["page"]}).json()["text"] == "The fee"
    assert refusal(rest.get(f"{path}text/", {"page": 3})) == (404, "not_found")
    assert refusal(rest.get("documents/search/", {"q": "?!"})) == (400, "invalid")
    assert as_agent(editor, documents=["signed"]).get(path).status_code == 403
    assert rest.delete(f"/api/v1/{path}").status_code == 204
    assert rest.listed("documents/") == []


def test_an_upload_is_never_served_as_active_content(editor, client):
    document = add(editor, "<b>.html", "<p>&lt;script&gt;alert(1)&lt;/script&gt;</p><script>alert(2)</script>")
    client.force_login(editor)
    for response in (
        client.get(f"{PAGES}{document.pk}/file/"),
        as_person(editor).get(f"documents/{document.pk}/file/"),
    ):
        assert response["Content-Type"] == "application/octet-stream"
        assert response["Content-Disposition"].startswith("attachment")
        assert "sandbox" in response["Content-Security-Policy"] and b"alert(2)" in response.getvalue()
    for html in (client.get(f"{PAGES}{document.pk}/").text, client.get(PAGES, {"q": "alert"}).text):
        assert "&lt;script&gt;alert(1)" in html and "<script>alert" not in html and "<b>.html" not in html


def test_the_picture_of_a_page_highlights_the_quote_and_nothing_else(editor, client):
    document = add(editor, "a.pdf", files.pdf(["The ﬁrst hy-\nphen\nThe fee is 900.\nLast line"], font="Vera"))
    start = document.pages.get().text.index("The fee")
    client.force_login(editor)
    drawn = client.get(f"{PAGES}{document.pk}/picture/", {"page": 1, "from": start, "to": start + 15}).content
    image = Image.open(io.BytesIO(drawn)).convert("HSV")
    left, top, right, bottom = (side * 842 / image.height for side in image.getchannel("S").getbbox())
    assert 60 < left < 66 and 135 < right < 155 and 86 < top < bottom < 105  # The third line, in points.


def test_attachments_need_a_record_and_go_with_their_dataset(owner):
    papers.table(owner)
    with pytest.raises(api.InkoverError, match="no record with the key 9"):
        add(owner, "a.txt", "Text", dataset="contracts", key=9)
    assert add(owner, "a.txt", "Text", dataset="contracts", key=1).collection == "contracts/attachments"
    api.delete_table("contracts", actor=owner)
    assert not Document.objects.exists()
