"""Searching and reading documents. A search costs the same however many pages match: it ranks only so many."""

from typing import Any, NamedTuple

from inkover_audit.log import Actor
from inkover_staging import access, sql
from inkover_staging.documents import index, library, quotes, terms
from inkover_staging.documents.library import Library
from inkover_staging.errors import InvalidInput, NotFound
from inkover_staging.models import Document, DocumentPage, Organization, Role

RANKED = 100
LIMIT, MAX_LIMIT = 10, 50
MAX_QUERY_LENGTH = 1000
SNIPPET_CHARACTERS = 300
SLACK = 20


class Hit(NamedTuple):
    document: Document
    page: int
    snippet: str


class Found(NamedTuple):
    hits: list[Hit]
    all_words: bool  # False if no page has them all, so that these have only some.
    too_many: bool  # More pages match than were ranked.


def search_documents(
    query: str,
    *,
    actor: Actor,
    collection: str | None = None,
    limit: int = LIMIT,
    organization: Organization | str | None = None,
) -> Found:
    """The pages that best match these words, with a snippet of each."""
    return search(library.of_member(actor, organization).only(collection), query, limit=limit)


def read_document(document: Document, page: int = 1, *, actor: Actor) -> str:
    """The text of one page."""
    access.require(actor, document.organization_id, Role.VIEWER)
    return quotes.readable(page_text(Library(document.organization_id).get(document), page))


def page_text(document: Document, number: Any) -> str:
    """Raises for what could not be read, which must never pass for an empty page."""
    if document.state != Document.State.READY:
        raise InvalidInput(f"{document} cannot be read. {document.problem}")
    if type(number) is not int or not 1 <= number <= document.page_count:
        raise NotFound(f"{document} has no page {number!r:.20}. It has {document.page_count:,}.")
    if number in document.scanned:
        raise InvalidInput(f"Page {number} of {document} is a scan without text.")
    if (text := document.pages.filter(number=number).values_list("text", flat=True).first()) is None:
        raise NotFound(f"{document} was deleted.")
    return text


def search(within: Library, query: Any, *, limit: int = LIMIT, document: Document | None = None) -> Found:
    if not isinstance(query, str) or len(query) > MAX_QUERY_LENGTH:
        raise InvalidInput(f"A search is text of at most {MAX_QUERY_LENGTH:,} characters.")
    if not (wanted := terms.Terms().wanted(query)):
        raise InvalidInput("A search needs at least one word or number.")
    if not (shelves := _shelves(within, document)):
        return Found([], True, False)
    ids = index.matching(wanted, shelves, RANKED + 1)
    weights, all_words, too_many = dict.fromkeys(wanted, 1.0), bool(ids), len(ids) > RANKED
    if not ids and len(wanted) > 1:  # Each word brings its own pages, so a common one cannot crowd out a rare one.
        share = RANKED // len(wanted)
        each = {term: index.matching([term], shelves, share + 1) for term in wanted}
        weights = {term: terms.rarity(len(found), share) for term, found in each.items()}
        ids, too_many = [pk for found in each.values() for pk in found], any(len(f) > share for f in each.values())
    return Found(_best(within, ids, weights, max(1, min(limit, MAX_LIMIT))), all_words, too_many)


def _shelves(within: Library, document: Document | None) -> list[str]:
    if document:
        return [terms.shelf("document", document.pk)]
    if within.collections is None:
        return [terms.shelf(within.organization_id)]
    return [terms.shelf(within.organization_id, collection) for collection in within.collections]


def _best(within: Library, ids: list[int], weights: dict[str, float], limit: int) -> list[Hit]:
    rows = list(DocumentPage.objects.filter(sql.Among("id", ids)).values_list("document", "number", "text"))
    scored = zip(terms.scores([text for _, _, text in rows], weights), rows, strict=True)
    ranked = [row for _, row in sorted(scored, key=lambda one: (-one[0], -one[1][0], one[1][1]))]
    hits: list[Hit] = []
    for batch in sql.batched(ranked, max(limit, LIMIT)):
        by_id = within.among({row[0] for row in batch})
        hits += [Hit(by_id[pk], number, snippet(text, weights)) for pk, number, text in batch if pk in by_id]
        if len(hits) >= limit:
            break
    return hits[:limit]


def snippet(text: str, weights: dict[str, float]) -> str:
    """The stretch of the page, around the first place of one of the words, in which most of them stand."""
    text = text.replace(quotes.SOFT_HYPHEN, "")
    lower, roots = text.lower(), {terms.root(term): weight for term, weight in weights.items()}
    starts = [max(at - SNIPPET_CHARACTERS // 4, 0) for root in roots if (at := lower.find(root)) >= 0]

    def worth(at: int) -> float:
        return sum(weight for root, weight in roots.items() if root in lower[at : at + SNIPPET_CHARACTERS - SLACK])

    return _excerpt(text, starts[0] if len(starts) == 1 else max(starts, key=worth, default=0))


def _excerpt(text: str, start: int) -> str:
    """Each end moves to a space nearby, if there is one, so that no word is cut."""
    end, opening, closing = start + SNIPPET_CHARACTERS, "", ""
    if start > 0:
        start, opening = max(text.find(" ", start, start + SLACK) + 1, start), "…"
    if end < len(text):
        end, closing = max(text.rfind(" ", end - SLACK, end), end - SLACK), "…"
    return opening + " ".join(quotes.readable(text[start:end]).split()) + closing
