"""The words by which a page is found. They are made here, so that both databases index and find the same."""

import hashlib
import math
import re
import string
import unicodedata
from collections.abc import Mapping, Sequence

from Stemmer import Stemmer

MAX_WORD_LENGTH = 60
MAX_QUERY_WORDS = 12
COMMON = frozenset(
    "a an and are as at be by did do does for from has have how in is it its of on or that the this to was what when "  # noqa: SIM905
    "where which who with".split()
)

_ASCII = bytes(c if c > 127 or chr(c) in string.ascii_lowercase + string.digits else 32 for c in range(256))
# Chinese, Japanese and Thai put no spaces between words, so each character is a term.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_BROKEN = re.compile(r"(?<=\w)(?:\xad|-\n *)(?=\w)")


def _words(text: str) -> list[str]:
    """Each distinct word once, without case and accents. A hyphenated one counts both whole and in its parts."""
    text = text.lower()
    if "-\n" in text:
        text += " " + _BROKEN.sub("", text)
    words: list[str] = []
    for word in dict.fromkeys(text.encode(errors="replace").translate(_ASCII).decode().split()):
        if word.isascii():
            words.append(word)
        else:
            plain = unicodedata.normalize("NFKD", f"{word} {_BROKEN.sub('', word)}".casefold())
            words += _WORD.findall("".join(c for c in plain if unicodedata.category(c)[0] != "M").lower())
    return [word for word in words if len(word) <= MAX_WORD_LENGTH]


class Terms:
    """A stemmer must not be shared between threads."""

    def __init__(self) -> None:
        self.stem = Stemmer("english").stemWords

    def of(self, text: str) -> list[str]:
        return self.stem(_words(text))

    def wanted(self, query: str) -> list[str]:
        """Only letters and digits come through, so no query is ever syntax."""
        words = _words(query)
        return list(dict.fromkeys(self.stem([word for word in words if word not in COMMON] or words)))[:MAX_QUERY_WORDS]


def shelf(*place: object) -> str:
    """A term for where a page is, by which the index itself narrows a search. No word has an underscore."""
    return "_" + hashlib.blake2b(repr(place).encode(), digest_size=8).hexdigest()


def root(term: str) -> str:
    """What the forms of a stem start with: parti stands for party too."""
    return term.removesuffix("i") if len(term) > 3 else term


def scores(texts: Sequence[str], weights: Mapping[str, float]) -> list[float]:
    """BM25, with each term's weight given."""
    usual = sum(map(len, texts)) / len(texts) if any(texts) else 1
    found = []
    for text in map(str.lower, texts):
        length = 0.3 + 0.9 * len(text) / usual
        counts = ((weight, text.count(root(term))) for term, weight in weights.items())
        found.append(sum(weight * count / (count + length) for weight, count in counts))
    return found


def rarity(holders: int, among: int) -> float:
    return math.log(1 + (among + 1) / (holders + 0.5))
