"""The text of a DOCX as it reads with tracked changes accepted, with a form feed where Word broke a page.

Hidden and struck-out text is left out.
"""

import io
from collections.abc import Iterator
from typing import Any

import docx
from docx.oxml import parse_xml
from docx.oxml.text.run import CT_R

from inkover_staging.documents.formats import RAISED

# What an element puts after its content.
_ENDS = {"p": "\n", "br": "\n", "cr": "\n", "tab": "\t", "noBreakHyphen": "-", "lastRenderedPageBreak": "\f"}
# Settings, deleted and moved text, and the second copy of a text box.
_SKIPPED = frozenset(["pPr", "rPr", "del", "moveFrom", "Fallback"])


def text_of(content: bytes) -> str:
    document = docx.Document(io.BytesIO(content))
    related = [link for link in document.part.rels.values() if not link.is_external]

    def parts(*kinds: str) -> list[Any]:
        return [parse_xml(link.target_part.blob) for link in related if link.reltype.rpartition("/")[2] in kinds]

    roots = [*parts("header"), document.element, *parts("footer", "footnotes", "endnotes")]
    return "".join(piece for root in roots for piece in _pieces(root))


def _pieces(element: Any) -> Iterator[str]:
    name = str(element.tag).rpartition("}")[2]
    if name == "t":
        yield element.text or ""
    elif isinstance(element, CT_R) and (style := element.rPr) is not None:
        marks: list[Any] = [style.vanish, style.strike, style.dstrike]
        if not any(mark is not None and mark.val for mark in marks):
            text = "".join(piece for child in element for piece in _pieces(child))
            yield text.translate(RAISED) if style.superscript else text
    elif name == "tr":  # A row stays on one line, so that a label stays beside its value.
        yield "\t".join("".join(_pieces(cell)).strip("\n") for cell in element).strip("\t") + "\n"
    elif name not in _SKIPPED:
        for child in element:
            yield from _pieces(child)
        yield "\f" if name == "br" and "page" in element.values() else _ENDS.get(name, "")
