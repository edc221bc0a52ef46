"""Whether a quote holds a value, in some spelling. What is ambiguous, such as 03/04/2026 or 1.500, does not count."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import cache

from django.utils import dates, translation

from inkover_staging.columns import Column, Text
from inkover_staging.documents import quotes

LANGUAGES = ("it", "pt", "nl", "es", "fr", "de", "en")
_SCALE_WORDS = {
    3: "thousand tausend tsd mille mila mil duizend",
    5: "lakh lakhs",
    6: "million millions millionen mio mn mln millón millones milione milioni miljoen milhão milhões",
    7: "crore crores",
    9: "billion billions bn milliard milliards milliarde milliarden mrd mld miliardo miliardi miljard bilhão bilhões",
}
SCALES = {word: power for power, words in _SCALE_WORDS.items() for word in words.split()}
_LETTERS = {"k": 3, "m": 6}

_NUMBER = re.compile(
    r"(?P<minus>(?<![\w)])[-\u2212\u2013][$€£]?)?(?<![\d.,/])"
    r"(?P<whole>[1-9]\d{0,2}(?P<mark>[.,'\u2019 \xa0\u2009\u202f])\d{3}(?:(?P=mark)\d{3})*(?!\d)|\d+)"
    rf"(?:[.,](?P<part>\d+))?(?![.,]?\d|[¼-¾])(?P<words>(?:\s*(?:{'|'.join(SCALES)})\b)*)(?:(?P<letter>[km])\b)?",
    re.IGNORECASE,
)
# What shows where an amount starts: a colon, or a currency that is not the end of another amount. After anything else,
# 12 450.00 may be a quantity and a price.
_LEAD_IN = re.compile(r"(?:[:=]|(?<!\d)(?<!\d\s)(?:[$€£¥]|\b(?:EUR|USD|GBP|CHF|[SND][EOK]K|PLN|CZK)))[ \xa0]?\Z")
_DAY, _MONTH = r"\b(?P<d>\d{1,2})(?:st|nd|rd|th|er|\.)?", r"(?P<m>[^\W\d]{3,})\.?"
_YEAR = r"[,\s-]+(?:de\s+)?(?P<y>\d{4})(?!\d)"
_DATES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"\b(?P<y>\d{4})[-/.](?P<m>\d{1,2})[-/.](?P<d>\d{1,2})(?!\d)",
        r"\b(?P<d>\d{1,2})\.\s?(?P<m>\d{1,2})\.\s?(?P<y>\d{4})(?!\d)",
        r"\b(?P<a>\d{1,2})[-/](?P<b>\d{1,2})[-/](?P<y>\d{4})(?!\d)",
        rf"{_DAY}[\s-]+(?:(?:day\s+of|of|de)\s+)?{_MONTH}{_YEAR}",
        rf"\b{_MONTH}\s+{_DAY}{_YEAR}",
    )
]


@cache
def _months() -> dict[str, int]:
    names = {"sept": 9}
    for language in LANGUAGES:
        with translation.override(language):
            for table in (dates.MONTHS, dates.MONTHS_3):
                names |= {str(name).lower().rstrip("."): number for number, name in table.items()}
    return names


def dates_in(text: str) -> Iterator[tuple[date | None, quotes.Span]]:
    """Each date and its place. One that could be either of two is None."""
    for found in (found for pattern in _DATES for found in pattern.finditer(text)):
        parts = found.groupdict()
        with suppress(ValueError, KeyError):
            if "a" in parts:
                month, day = sorted([int(parts["a"]), int(parts["b"])])
                yield (date(int(parts["y"]), month, day) if day > 12 or day == month else None), found.span()
            else:
                month = int(parts["m"]) if parts["m"].isdigit() else _months()[parts["m"].lower()]
                yield date(int(parts["y"]), month, int(parts["d"])), found.span()


def numbers_in(text: str) -> Iterator[tuple[Decimal | None, quotes.Span]]:
    """Each number outside dates and codes such as K-12, and its place. One that could be either of two is None."""
    taken = [span for _, span in dates_in(text)]
    for found in _NUMBER.finditer(text):
        at = found.start("whole")
        if any(start <= at < end for start, end in taken) or re.fullmatch(r"[^\W\d]-", text[max(at - 2, 0) : at]):
            continue
        digits, scale = re.sub(r"\D", "", found["whole"]), _LETTERS.get((found["letter"] or "").lower(), 0)
        scale += sum(SCALES.get(word, 0) for word in found["words"].lower().split())
        number = Decimal(f"{'-' * bool(found['minus'])}{digits}.{found['part'] or 0}e{scale}")
        one_point = found["whole"].count(".") == 1 and not found["part"]
        two_cells = found["mark"] == " " and not _LEAD_IN.search(text[max(found.start() - 30, 0) : found.start()])
        yield (None if one_point or two_cells else number), found.span()


def supports(column: Column, value: Text, page: str, span: quotes.Span) -> bool:
    """Numbers and dates are read from the page, so that a quote cannot cut off a sign or a "million"."""
    if not value or column.related or column.is_json:
        return False
    start = max(span[0] - 40, 0)
    around = page[start : span[1] + 40].replace(quotes.SOFT_HYPHEN, "-")
    quoted = page[span[0] : span[1]]

    def within(found: Iterable[tuple[object, quotes.Span]]) -> list[object]:
        return [one for one, (left, right) in found if start + left < span[1] and start + right > span[0]]

    if re.fullmatch(r"\d{4}-\d\d-\d\d", value):
        whole = quotes.readable(quoted)  # A month's name may be hyphenated.
        return value in map(str, [*within(dates_in(around)), *(one for one, _ in dates_in(whole))])
    if re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", value):
        numbers = list(numbers_in(around))
        as_written = [(around[left:right], (left, right)) for _, (left, right) in numbers] if column.is_text else []
        return Decimal(value) in within(numbers) or value in within(as_written)
    label = dict(column.field.flatchoices).get(column.decode(value), value) if column.field.choices else value
    return any(quotes.locate(str(spelling), quoted) for spelling in {value, label})
