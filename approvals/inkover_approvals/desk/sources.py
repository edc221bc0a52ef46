"""A value's source, beside it: the verdict, the quote among its neighbours, and the whole page a click away."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.db.models import QuerySet
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.html import format_html, format_html_join

from inkover_approvals.desk import values
from inkover_staging import sql
from inkover_staging.changes import by_field
from inkover_staging.columns import Text
from inkover_staging.documents import evidence
from inkover_staging.documents.library import Library
from inkover_staging.models import DocumentPage, Organization, Proposal

AROUND = 70


def fields_of(proposal: Proposal) -> dict[str, dict[str, Any]]:
    fields = by_field(proposal.evidence)
    return {name: one for name, one in fields.items() if isinstance(one, dict) and one.keys() & {"quote", "result"}}


def unverified(proposals: QuerySet[Proposal]) -> int:
    """How many of their values have a quote that does not confirm them."""
    count, quoting = 0, proposals.filter(evidence__has_any_keys=["fields", "quote"]).only("field", "evidence")
    for proposal in quoting.iterator():
        if cited := fields_of(proposal):  # Each update of a record carries the evidence of all of them.
            own = [one for name, one in cited.items() if proposal.field in ("", name)]
            count += sum(evidence.verdict(one) in ("unverified", "unsupported", "doubted") for one in own)
        elif isinstance(proposal.evidence, dict) and "quote" in proposal.evidence:
            count += proposal.evidence.get("verified") is not True
    return count


def _number(given: Any) -> int | None:
    return given if type(given) is int and 0 < given < 2**63 else None


class Sources:
    def __init__(self, organization: Organization, proposals: Iterable[Proposal]) -> None:
        cited = [one for proposal in proposals for one in fields_of(proposal).values()]
        ids = {pk for one in cited if (pk := _number(one.get("document")))}
        self.documents = Library(organization.pk).documents().in_bulk(ids)
        places = {(one["document"], one["page"]) for one in cited if one.get("verified") is True and "span" in one}
        self.texts: dict[tuple[int, int], str] = {}
        if places and self.documents:
            near = DocumentPage.objects.filter(document__in=self.documents, number__in={page for _, page in places})
            wanted = [pk for pk, *place in near.values_list("pk", "document", "number") if tuple(place) in places]
            pages = DocumentPage.objects.filter(sql.Among("id", wanted)).values_list("document", "number", "text")
            self.texts = {(document, number): text for document, number, text in pages}

    def beside(self, proposal: Proposal, names: list[str], shown: Mapping[str, Text]) -> str:
        """A new record: each field with its value and its own source."""
        cited = fields_of(proposal)
        rows = [
            (name, values.show(shown[name]) if name in shown else "", self.of(proposal, name) if name in cited else "")
            for name in names
        ]
        lines = format_html_join("", "<div><dt>{}</dt><dd>{}</dd><dd>{}</dd></div>", rows)
        return format_html('<dl class="ink-sourced">{}</dl>', lines)

    def of(self, proposal: Proposal, name: str) -> str:
        found = fields_of(proposal)[name]
        document, verdict = self.documents.get(_number(found.get("document"))), evidence.verdict(found)
        context: dict[str, Any] = {"found": found, "verdict": verdict, "document": document, "name": name}
        if document and found.get("verified") is True and (text := self.texts.get((document.pk, found["page"]))):
            start, end = found["span"]
            query = f"?page={found['page']}&from={start}&to={end}"
            context |= {
                "parts": [text[:start], text[start:end], text[end:]],
                "before": _near(text[max(start - AROUND, 0) : start], cut=start > AROUND, last=True),
                "after": _near(text[end : end + AROUND], cut=end + AROUND < len(text), last=False),
                "query": query,
                "picture": document.kind == "pdf" and reverse("admin:inkover_document_picture", args=[document.pk]),
            }
        return render_to_string("admin/inkover/source.html", context)


def _near(text: str, *, cut: bool, last: bool) -> str:
    """Without the part of a word at its far end."""
    if not cut:
        return text
    return "…" + text[text.find(" ") + 1 :] if last else (text.rpartition(" ")[0] or text) + "…"
