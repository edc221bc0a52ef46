"""Finding a quote in a page, across what typesetting does to words: line breaks, hyphenation and ligatures."""

import re
import unicodedata
from functools import lru_cache

SOFT_HYPHEN = "\xad"
MAX_QUOTE_LENGTH = 2000

Span = tuple[int, int]

_ALIKE = {
    **dict.fromkeys('\u2018\u2019\u201a\u201c\u201d\u201e\xab\xbb"`', "'"),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212\xad", "-"),
    **dict.fromkeys("\u200b\u200c\u200d\ufeff", ""),
}
# White space counts only between digits, and a hyphen only beside something other than letters.
_IGNORED = re.compile(r"(?<=[^\W\d])- *(?=[^\W\d])|(?<![\d ]) +|(?<=\d) +(?![\d ])|(?<= ) +")
_SEPARATORS = ".,'"


@lru_cache(maxsize=10_000)
def _plain(character: str) -> str:
    if character in _ALIKE:
        return _ALIKE[character]
    # A raised digit is a footnote or a power, and must not join the number before it.
    form = "NFD" if unicodedata.category(character) == "No" else "NFKD"
    return " " if character.isspace() else unicodedata.normalize(form, character.casefold())  # type: ignore[arg-type]


@lru_cache(maxsize=32)
def _skeleton(text: str) -> tuple[str, list[int]]:
    """The characters that count, and where each stands in the text."""
    parts = list(map(_plain, text))
    plain, places = "".join(parts), [index for index, part in enumerate(parts) for _ in part]
    kept: list[int] = []
    start = 0
    for ignored in _IGNORED.finditer(plain):
        kept += places[start : ignored.start()]
        start = ignored.end()
    return _IGNORED.sub("", plain), kept + places[start:]


def _splits(text: str, at: int) -> bool:
    """Whether this place is inside a word or a number: 500 does not stand in 12,500, nor paid in unpaid."""
    before, after = text[max(at - 2, 0) : at].rjust(2), text[at : at + 2].ljust(2)
    if SOFT_HYPHEN in (before[1], after[0]):
        return before[1] != " " and after[0] != " "
    if before[1].isdigit() and after[0] in _SEPARATORS:
        return after[1].isdigit()
    if after[0].isdigit() and before[1] in _SEPARATORS:
        return before[0].isdigit()
    # Scripts without case mostly have no spaces between words either.
    return all(c.isdigit() for c in (before[1], after[0])) or all(c.lower() != c.upper() for c in (before[1], after[0]))


def locate(quote: str, text: str) -> Span | None:
    """Where the quote first stands in the text, as whole words. A model may add quotation marks or a full stop."""
    if len(quote) > MAX_QUOTE_LENGTH or not any(map(str.isalnum, quote)):
        return None
    (whole, places), exact = _skeleton(text), _skeleton(quote)[0]
    for wanted in dict.fromkeys([exact, exact.lstrip("'").rstrip("'.")]):
        at = -1
        while (at := whole.find(wanted, at + 1)) >= 0:
            start, end = places[at], places[at + len(wanted) - 1] + 1
            if not _splits(text, start) and not _splits(text, end):
                return start, end
    return None


def readable(text: str) -> str:
    """As a model is shown it: with words whole, and ligatures spelled out."""
    return re.sub("[\ufb00-\ufb06]", lambda found: _plain(found[0]), text.replace(SOFT_HYPHEN, ""))
