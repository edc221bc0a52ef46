"""Search over 1,000 and 10,000 pages, and taking in a 500-page PDF beside PDFium's own extraction.

    uv run --group benchmarks python -m benchmarks.documents        # SQLite; set DATABASE_URL for PostgreSQL

A page has 450 made-up words out of 30,000, as often as Zipf's law has them. Search runs as the library grows, through
the public function, with and without fresh planner statistics; each time is the least of 21. The two ways of reading
the PDF take turns for 7 rounds, and every upload is new to its collection.
"""

import itertools
import random
from statistics import median

from benchmarks.catalog import harness  # isort: skip

import pypdfium2
from django.db import connection

from inkover import api
from inkover_staging.models import Document
from tests.sources import files

chance = random.Random(1)
SYLLABLES = [first + vowel for first in "bdfgklmnprstvz" for vowel in "aeiou"]
WORDS = list(dict.fromkeys("".join(chance.choices(SYLLABLES, k=chance.randint(2, 4))) for _ in range(50_000)))[:30_000]
SHARES = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
QUERIES = {
    "a word on every page": WORDS[0],
    "three such words": " ".join(WORDS[:3]),
    "a word on 1 page in 3": WORDS[100],
    "a word on 1 page in 10": WORDS[400],
    "a word on 1 page in 50": WORDS[2000],
    "a word on 1 page in 500": WORDS[20_000],
    "a common and a rare word": f"{WORDS[0]} {WORDS[20_000]}",
    "common words, and one on no page": f"{WORDS[0]} {WORDS[1]} nowhere",
}


def page():
    words = chance.choices(WORDS, cum_weights=SHARES, k=450)
    return " ".join(f"“{word}”," if place % 90 == 0 else word for place, word in enumerate(words))


def grow(pages, actor):
    texts = [files.named("text.txt", "\f".join(page() for _ in range(50))) for _ in range(pages // 50)]
    assert {one.status for one in api.upload_documents(texts, collection="all", actor=actor).files} == {"added"}


def searches(actor):
    def once(query):
        return harness.timed(api.search_documents, query, collection="all", actor=actor)[0]

    rounds = [{name: once(query) for name, query in QUERIES.items()} for _ in range(21)]
    return {name: min(one[name] for one in rounds) for name in QUERIES}


def search(actor):
    times, hits = [], []
    for more in (1000, 9000):
        grow(more, actor)
        fresh = searches(actor)
        harness.settle()
        times.append((fresh, searches(actor)))
        hits.append({n: len(api.search_documents(q, collection="all", actor=actor).hits) for n, q in QUERIES.items()})
    print(f"{'search':34} {'1,000 pages':>12} {'10,000':>10} {'ratio':>6} {'just loaded':>12}  hits")
    (small_fresh, small), (large_fresh, large) = times
    for name in QUERIES:
        ratios = f"{large[name] / small[name]:6.2f} {large_fresh[name] / small_fresh[name]:12.2f}"
        ratios += f"  {hits[0][name]}, {hits[1][name]}"
        print(f"{name:34} {small[name] * 1000:9.1f} ms {large[name] * 1000:7.1f} ms {ratios}")


def extract(content):
    document = pypdfium2.PdfDocument(content)
    texts = [sheet.get_textpage().get_text_range() for sheet in document]
    document.close()
    return texts


def intake(actor, pages):
    content, own, ours = files.pdf([page() for _ in range(pages)]), [], []
    for number in range(7):
        own.append(harness.timed(extract, content)[0])
        upload = [files.named("long.pdf", content)]
        seconds, done = harness.timed(api.upload_documents, upload, collection=f"long-{pages}-{number}", actor=actor)
        assert done.files[0].document.page_count == pages
        ours.append(seconds)
    ratio = median(mine / theirs for mine, theirs in zip(ours, own, strict=True))
    print(f"{pages:,} pages: PDFium {median(own):.2f} s, Inkover {median(ours):.2f} s, ratio {ratio:.2f}", end="")
    print(f" (of the fastest rounds: {min(ours) / min(own):.2f})")


def main():
    with harness.scratch_database() as actor:
        print(connection.vendor)
        for pages in (50, 500):
            intake(actor, pages)
        for document in Document.objects.all():
            api.delete_document(document, actor=actor)
        search(actor)


if __name__ == "__main__":
    main()
