"""A file's text, page by page. What cannot be read is named, and never passes for empty."""

import io
import json
import zipfile
from collections.abc import Generator, Iterator
from pathlib import PurePath
from typing import NamedTuple

from w3lib.encoding import html_body_declared_encoding

from inkover_staging.errors import InvalidInput, LimitReached
from inkover_staging.models import Document

MAX_BYTES = 50_000_000
MAX_PAGES = 2000
MAX_PAGE_CHARACTERS = 100_000
MAX_MARKUP_BYTES = 30_000_000  # HTML, or the unpacked XML of a DOCX.
MAX_UNPACKED_BYTES = 200_000_000
# Only a PDF has fixed pages. Other text is cut at its page breaks, and where it would be longer than this.
PAGE_CHARACTERS = 5000

KINDS = {".pdf": "pdf", ".docx": "docx", ".html": "html", ".htm": "html", ".txt": "text", ".md": "text"}
# So that a footnote's mark, or a power, does not become one more digit of the number before it.
RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_OFFICE = b"\xd0\xcf\x11\xe0"
_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".emf", ".wmf")
_CONTROL = bytes(32 if c < 32 and chr(c) not in "\t\n" else c for c in range(256))


class Unreadable(Exception):
    def __init__(self, state: Document.State, why: str) -> None:
        super().__init__(why)
        self.state = state


class WrongEncoding(InvalidInput):
    pass


class Page(NamedTuple):
    text: str
    scanned: bool = False


def encrypted() -> Unreadable:
    return Unreadable(Document.State.ENCRYPTED, "It is encrypted. Save a copy without the password, and upload that.")


def broken(kind: str) -> Unreadable:
    return Unreadable(Document.State.BROKEN, f"It is damaged, cut short, or no {kind} file.")


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise LimitReached(f"It is larger than the limit of {MAX_BYTES // 10**6} MB.")


def check_pages(count: int) -> None:
    if count > MAX_PAGES:
        raise LimitReached(f"It has more than the limit of {MAX_PAGES:,} pages. Split it.")


def kind_of(name: str, content: bytes) -> str:
    if kind := "pdf" if content.startswith(b"%PDF-") else KINDS.get(PurePath(name).suffix.lower()):
        return kind
    raise InvalidInput(f"It is no PDF, DOCX, HTML or text file. Those end in {', '.join(KINDS)}.")


def pages_of(kind: str, content: bytes, encoding: str | None = None) -> Generator[Page, None, None]:
    """Raises Unreadable, InvalidInput or LimitReached, perhaps after some pages."""
    if not content:
        raise Unreadable(Document.State.BROKEN, "The file has no bytes at all.")
    if kind == "pdf":
        from inkover_staging.documents import pdf  # Each library loads only in a process that needs it.

        for page in pdf.pages(content):
            yield Page(_clean(page.text), page.scanned)
        return
    if kind == "docx":
        text = _docx(content)
    else:
        text = _html(content, encoding) if kind == "html" else decoded(content, otherwise=encoding)
    parts = (part for sheet in text.split("\f") for part in cut(_clean(sheet)))
    for number, part in enumerate(parts, 1):
        check_pages(number)
        yield Page(part)


def cut(text: str, size: int = PAGE_CHARACTERS) -> Iterator[str]:
    """In parts of at most this size, which end with a paragraph, sentence, line or word where they can."""
    start = 0
    while len(text) - start > size:
        ends = (text.rfind(mark, start + size // 2, start + size) for mark in ("\n\n", ".\n", ". ", "\n", " "))
        end = next((end + 1 for end in ends if end > 0), start + size)
        yield text[start:end].strip("\n")
        start = end
    if text[start:].strip():
        yield text[start:].strip("\n")


def _clean(text: str) -> str:
    return text.encode(errors="replace").replace(b"\r\n", b"\n").replace(b"\r", b"\n").translate(_CONTROL).decode()


def decoded(content: bytes, *, html: bool = False, otherwise: str | None = None) -> str:
    """As the file says, else as the uploader does: an upload may hold both kinds. A guess would garble names."""
    marked: str = json.detect_encoding(content)  # By its byte-order mark or zeros, else UTF-8.
    own = (html and marked == "utf-8" and html_body_declared_encoding(content)) or marked
    for encoding in filter(None, [own, otherwise]):
        try:
            text = content.decode(encoding)
        except UnicodeError:
            continue
        except (LookupError, ValueError):
            raise InvalidInput(f"There is no text encoding {encoding!r:.80}.") from None
        if "\0" in text:
            raise broken("text")
        return text
    if b"\0" in content:
        raise broken("text")
    tried = (otherwise or own).upper().removesuffix("-SIG")
    raise WrongEncoding(f"It is not text in {tried}. If it is text, save it as UTF-8.")


def _check_markup(size: int) -> None:
    if size > MAX_MARKUP_BYTES:
        raise LimitReached(f"Its markup passes the limit of {MAX_MARKUP_BYTES // 10**6} MB.")


def _html(content: bytes, encoding: str | None) -> str:
    from inkover_staging.documents import web

    _check_markup(len(content))
    return web.text_of(decoded(content, html=True, otherwise=encoding))


def _docx(content: bytes) -> str:
    from inkover_staging.documents import word

    if content.startswith(_OFFICE) and "EncryptedPackage".encode("utf-16-le") in content:
        raise encrypted()
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:  # It never unpacks more than a part declares.
            parts = archive.infolist()
        _check_markup(sum(part.file_size for part in parts if not part.filename.lower().endswith(_PICTURES)))
        if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
            raise LimitReached(f"Unpacked, it passes the limit of {MAX_UNPACKED_BYTES // 10**6} MB.")
        return word.text_of(content)
    except LimitReached:
        raise
    except Exception:  # The library lets the errors of zipfile, zlib and lxml through, and a KeyError for a lost part.
        raise broken("DOCX") from None
