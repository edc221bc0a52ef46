"""Keeping text from becoming a formula in a spreadsheet, in a way that an import can undo.

Such text gets an apostrophe in front. So does text that already looks guarded, which makes the two steps inverses.
"""

import csv
import io
import re
from collections.abc import Iterable

# Signs, with the full-width forms that some spreadsheets take for them.
_SIGNS = "=+\\-@\uff1d\uff0b\uff0d\uff20"
_NUMBER = r"[+-][$€£]?[0-9.][0-9., ]*+(?:[eE][+-]?[0-9]+)?%?"
_PHONE = r"\+[0-9 ()./-]*+"
_needs_guard = re.compile(rf"'*+(?:[\t\r]|\s*+(?!(?:{_NUMBER}|{_PHONE}|-+) *\Z)[{_SIGNS}])").match
_may_need_guard = re.compile(rf"\0['\s{_SIGNS}]").search


def guard(text: str) -> str:
    return f"'{text}" if _needs_guard(text) else text


def guard_all(texts: list[str]) -> list[str]:
    return list(map(guard, texts)) if _may_need_guard("\0" + "\0".join(texts)) else texts


def csv_lines(rows: Iterable[list[str]]) -> str:
    csv.writer(text := io.StringIO()).writerows(map(guard_all, rows))
    return text.getvalue()


def unguard(text: str) -> str:
    return text[1:] if text[:1] == "'" and _needs_guard(text) else text
