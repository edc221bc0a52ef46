"""The words by which a page is found. They are made here, so that both databases index and find the same."""

import hashlib
import math
import re
import unicodedata
from collections.abc import Mapping, Sequence

from Stemmer import Stemmer

from inkover_staging.documents.quotes import SOFT_HYPHEN

MAX_WORD_LENGTH = 60
MAX_QUERY_WORDS = 12
COMMON = frozenset(
    "a an and are as at be by did do does for from has have how in is it its of on or that the this to was what when "  # noqa: SIM905
    "where which who with".split()
)

_ASCII = bytes(c if c > 127 or chr(c).isalnum() else 32 for c in range(256)).lower()
# Chinese, Japanese and Thai put no spaces between words, so each character is a term.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")


def _chunks(text: str) -> list[bytes]:
    """Cut at ASCII's spaces and punctuation, which is quick. A hyphenated word counts both whole and in its parts."""
    if "-\n" in text:
        text += " " + text.replace("-\n", "")
    return text.encode(errors="replace").translate(_ASCII).split()


def _words(chunk: bytes) -> list[str]:
    """Without case and accents."""
    text = chunk.decode()
    plain = unicodedata.normalize("NFKD", f"{text} {text.replace(SOFT_HYPHEN, '')}" if SOFT_HYPHEN in text else text)
    words = _WORD.findall("".join([c for c in plain.casefold() if unicodedata.category(c)[0] != "M"]))
    return [word for word in words if len(word) <= MAX_WORD_LENGTH]


class Terms(dict[bytes, bytes]):
    """The terms of each chunk so far. One for each document or search: a stemmer must not be shared between threads."""

    def __init__(self) -> None:
        stemmer = Stemmer("english", 0)
        self.stem, self.stem_one = stemmer.stemWords, stemmer.stemWord

    def __missing__(self, chunk: bytes) -> bytes:
        plain = chunk.isascii() and len(chunk) <= MAX_WORD_LENGTH
        self[chunk] = found = self.stem_one(chunk) if plain else " ".join(self.stem(_words(chunk))).encode()
        return found

    def of(self, text: str) -> str:
        """A page's terms, with spaces between them."""
        return b" ".join(map(self.__getitem__, set(_chunks(text)))).decode()

    def wanted(self, query: str) -> list[str]:
        """Only letters and digits come through, so no query is ever syntax."""
        words = [word for chunk in _chunks(query) for word in _words(chunk)]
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
    roots, found = [(root(term).encode(), weight) for term, weight in weights.items()], []
    plain = all(map(str.isascii, weights))  # Bytes are lowered several times faster.
    for text in texts:
        lower, length = text.encode().lower() if plain else text.lower().encode(), 0.3 + 0.9 * len(text) / usual
        found.append(sum([weight * (count := lower.count(one)) / (count + length) for one, weight in roots]))
    return found


def rarity(holders: int, among: int) -> float:
    return math.log(1 + (among + 1) / (holders + 0.5))
