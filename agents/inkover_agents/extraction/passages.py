"""The parts of a document, in the order in which a model is shown them for one field: the likeliest first."""

from collections.abc import Iterator
from typing import NamedTuple

from inkover_agents.extraction.schema import Wanted
from inkover_staging.documents import formats, quotes, terms
from inkover_staging.documents.evidence import Source
from inkover_staging.models import Document

PASSAGE_CHARACTERS = 700
# The first look is short, which is cheap, and as much as a small model keeps in view. The others cover ground.
FIRST_LOOK, LATER_LOOKS = 2000, 8000


class Passage(NamedTuple):
    place: int
    source: Source
    text: str


def passages_of(document: Document) -> list[Passage]:
    pages = [Source(document, *row) for row in document.pages.order_by("number").values_list("number", "text")]
    parts = [(page, part) for page in pages for part in formats.cut(quotes.readable(page.text), PASSAGE_CHARACTERS)]
    return [Passage(place, page, part.strip()) for place, (page, part) in enumerate(parts) if part.strip()]


def looks(passages: list[Passage], field: Wanted) -> Iterator[list[Passage]]:
    """Together they hold the whole document. Each is in the document's order."""
    texts, words, weights = [passage.text.lower() for passage in passages], terms.Terms(), {}
    for text, worth in ((f"{field.name} {field.ask}", 1), (field.search, 2)):
        for term in words.wanted(text):
            weights[term] = worth * terms.rarity(sum(terms.root(term) in text for text in texts), len(texts))
    scored = zip(terms.scores(texts, weights), passages, strict=True)
    look: list[Passage] = []
    room = FIRST_LOOK
    for _, passage in sorted(scored, key=lambda one: -one[0]):
        if (room := room - len(passage.text)) < 0 and look:
            yield sorted(look, key=lambda one: one.place)
            look, room = [], LATER_LOOKS - len(passage.text)
        look.append(passage)
    if look:
        yield sorted(look, key=lambda one: one.place)
