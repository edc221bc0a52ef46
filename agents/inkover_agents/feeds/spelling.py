"""Numbers and dates as suppliers write them. A cell has one reading in each convention that it fits."""

import re
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from dateutil import parser

_SYMBOLS = {"€": "EUR", "$": "USD", "US$": "USD", "£": "GBP", "zł": "PLN", "Kč": "CZK", "₹": "INR", "Fr.": "CHF"}
_CODES = "EUR USD GBP CHF JPY CNY CAD AUD NZD SEK NOK DKK PLN CZK HUF RON INR BRL MXN ZAR HKD SGD TRY KRW"
_CURRENCY = re.compile(rf"{_CODES.replace(' ', '|')}|US\$|[ACR]\$|[$€£¥₹]|zł|Kč|kr\.?|Fr\.")
_SPACES = re.compile("[ \u00a0\u202f\u2009'\u2019]")
_SIGNED = re.compile(r"\((?P<owed>.+)\)|[-\u2212\u2013](?P<minus>.+)|(?P<after>.*\d)-|\+?(?P<plain>.+)")
_WHOLE = re.compile(r"[.,][-\u2013]{1,2}\Z")  # As in 12,-


def _pattern(mark: str, group: str) -> re.Pattern[str]:
    thousands = rf"[1-9]\d{{0,2}}(?:[{group}_]\d{{3}})+|[1-9]\d?(?:[{group}_]\d\d)+[{group}_]\d{{3}}"
    return re.compile(rf"(?=.?\d)(\d*|{thousands})(?:[{mark}](\d*))?([eE][+-]?\d{{1,3}})?", re.ASCII)


_NUMBERS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
# Most cells are like this, and mean the same whatever else the file says.
is_plain_number = re.compile(r"-?\d+(?:\.(?:\d\d?|\d{4,}))?", re.ASCII).fullmatch

_NUMERIC_DATE = re.compile(r"(\d{1,4})([-/.]) ?(\d{1,2})\2 ?(\d{1,4})\.?(?:,?[ T] *(.+))?", re.ASCII)
_MONTH = re.compile("jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
_DEFAULTS = datetime(2000, 1, 1), datetime(2004, 3, 3)


def currency(cell: str) -> str | None:
    return _SYMBOLS.get(found[0], found[0]) if (found := _CURRENCY.search(cell)) else None


def numbers(cell: str) -> dict[str, Decimal]:
    """By decimal mark."""
    signed = _SIGNED.fullmatch(_WHOLE.sub("", _CURRENCY.sub("", cell, count=1).strip()))
    if signed is None or signed.lastgroup is None or "_" in cell or len(cell) > 100:
        return {}
    sign, digits = "-" * (signed.lastgroup != "plain"), _SPACES.sub("_", signed[signed.lastgroup].strip())
    found = {mark: pattern.fullmatch(digits) for mark, pattern in _NUMBERS.items()}
    return {
        mark: Decimal(f"{sign}{re.sub('[^0-9]', '', parts[1]) or 0}.{parts[2] or ''}{parts[3] or ''}")
        for mark, parts in found.items()
        if parts
    }


def moments(cell: str, order: str | None = None) -> dict[str, datetime]:
    """By the order of day and month. A year of two digits comes last, unless `order` says otherwise."""
    if len(cell) > 100:
        return {}
    if not (parts := _NUMERIC_DATE.fullmatch(cell)):
        spelled = _MONTH.search(cell) or re.match(r"(19|20)\d{6}(T|\Z)", cell)
        return dict.fromkeys(("dmy", "mdy", "ymd"), moment) if spelled and (moment := _parse(cell)) else {}
    first, _, second, third, time = parts.groups()
    orders = {"dmy": (third, second, first), "mdy": (third, first, second)}
    if len(first) == 4 or order == "ymd":
        orders = dict.fromkeys(("dmy", "mdy", "ymd"), (first, second, third))
    found = {name: _moment(*numerals, time) for name, numerals in orders.items()}
    return {name: moment for name, moment in found.items() if moment}


def _moment(year: str, month: str, day: str, time: str | None) -> datetime | None:
    with suppress(ValueError):
        if len(year) in (2, 4):
            whole = date(int(year) if len(year) == 4 else datetime.strptime(year, "%y").year, int(month), int(day))
            return _parse(f"{whole} {time}") if time else datetime(whole.year, whole.month, whole.day)
    return None


def _parse(text: str) -> datetime | None:
    """The parser would fill in a missing day, month or year. Two defaults give that away."""
    with suppress(ValueError, OverflowError):
        one, other = (parser.parse(text, default=default, tzinfos=_zone) for default in _DEFAULTS)
        return one if one == other else None
    return None


def _zone(name: str | None, offset: int | None) -> Any:
    if name and offset is None:
        raise ValueError("An abbreviation such as CST stands for several zones.")
    return offset
