"""Values as HTML: escaped, with nothing invisible, and folded when they are long."""

import re
from difflib import SequenceMatcher
from html import escape
from os.path import commonprefix

from django.utils.safestring import SafeString, mark_safe

from inkover_staging.columns import Text

FOLD = 240
MOST = 20_000
# Comparing takes time by the square of this many characters, or of words if there are more characters.
COMPARED = 300

NULL, EMPTY = mark_safe('<span class="ink-void">null</span>'), mark_safe('<span class="ink-void">empty</span>')
HIDDEN = mark_safe('<span class="ink-void">hidden</span>')
SIGNS = {"\t": "→", "\n": "¶", "\r": "CR", "\xa0": "NBSP"}

_UNSEEN = "\x00-\x1f\x7f-\xa0\xad\u034f\u061c\u115f\u1160\u180e\u2000-\u200f\u2028-\u202f\u205f-\u206f\u3000\u3164"
_UNSEEN += "\ufeff\uffa0\U000e0000-\U000e007f"
_odd = re.compile(rf"\A +| +\Z| {{2,}}|[{_UNSEEN}]")
_any = re.compile(rf" +|[{_UNSEEN}]")

Piece = tuple[bool, str]  # Whether it differs, and its text.


def _sign(match: re.Match[str]) -> str:
    found = match[0]
    if found[0] == " ":
        return '<span class="ink-space"> </span>' * len(found)
    sign = SIGNS.get(found) or f"U+{ord(found):04X}"
    return f'<span class="ink-sign">{sign}</span>' + "\n" * (found == "\n")


def _spell(pieces: list[Piece], tag: str) -> str:
    parts = []
    for number, (differs, text) in enumerate(pieces):
        if differs:
            parts.append(
                f"<{tag}>{(_any if len(text) < 4 or text.isspace() else _odd).sub(_sign, escape(text))}</{tag}>"
            )
        else:  # A single space beside a change is not at the value's edge.
            before, after = "x" * (number > 0), "x" * (number < len(pieces) - 1)
            spelled = _odd.sub(_sign, before + escape(text) + after)
            parts.append(spelled[len(before) : len(spelled) - len(after)])
    return "".join(parts)


def _window(pieces: list[Piece], start: int, size: int) -> list[Piece]:
    kept, position = [], 0
    for differs, text in pieces:
        if part := text[max(start - position, 0) : max(start + size - position, 0)]:
            kept.append((differs, part))
        position += len(text)
    return [(False, "…")] * (start > 0) + kept + [(False, "…")] * (position > start + size)


def _render(pieces: list[Piece], tag: str = "") -> SafeString:
    pieces = [piece for piece in pieces if piece[1]]
    if (length := sum(len(text) for _, text in pieces)) <= FOLD:
        return mark_safe(f'<span class="ink-value">{_spell(pieces, tag)}</span>') if length else EMPTY
    first = len(pieces[0][1]) if len(pieces) > 1 and not pieces[0][0] else 0
    brief = _spell(_window(pieces, max(first - 40, 0), FOLD // 2), tag)
    whole = _spell(_window(pieces, max(first - 1000, 0) if length > MOST else 0, MOST), tag)
    extent = f"{MOST:,} of {length:,}" if length > MOST else f"all {length:,}"
    return mark_safe(
        f'<details class="ink-fold"><summary><span class="ink-value">{brief}</span> '
        f'<span class="ink-more">Show {extent} characters</span></summary>'
        f'<span class="ink-value">{whole}</span></details>'
    )


def show(text: Text) -> SafeString:
    return NULL if text is None else _render([(False, text)])


def brief(text: Text, size: int = 60) -> SafeString:
    """For a place that has no room to unfold it."""
    if text and len(text) <= size and not _odd.search(text):
        return mark_safe(escape(text))
    return NULL if text is None else _render(_window([(False, text)], 0, size))


def pencil(html: str) -> SafeString:
    return mark_safe(f'<span class="ink-pencil">{html}</span><span class="visually-hidden"> (unconfirmed)</span>')


def answer(html: str) -> SafeString:
    return mark_safe(f'<span class="ink-answer">{html}</span><span class="visually-hidden"> (an answer)</span>')


def diff(old: Text, new: Text, *, whole: bool = False) -> tuple[SafeString, SafeString]:
    """Both values, with the characters that differ marked. `whole` is for names and numbers, read as one."""
    before, after = old or "", new or ""
    left, right = ([(True, before)], [(True, after)]) if whole and before != after else _compare(before, after)
    return NULL if old is None else _render(left, "del"), NULL if new is None else _render(right, "ins")


def _compare(old: str, new: str) -> tuple[list[Piece], list[Piece]]:
    head = len(commonprefix([old, new]))  # noqa: RUF071
    tail = len(commonprefix([old[head:][::-1], new[head:][::-1]]))  # noqa: RUF071
    left, right = _middle(old[head : len(old) - tail], new[head : len(new) - tail])
    start, end = (False, old[:head]), (False, old[len(old) - tail :])
    return [start, *left, end], [start, *right, end]


def _middle(old: str, new: str) -> tuple[list[Piece], list[Piece]]:
    longest = max(len(old), len(new))
    if old and new and longest <= MOST:
        a, b = (list(text) if longest <= COMPARED else re.findall(r"\s+|\S+\s?", text) for text in (old, new))
        matcher = SequenceMatcher(None, a, b, autojunk=longest > COMPARED)
        if len(a) * len(b) <= 10 * COMPARED**2 and matcher.ratio() >= 0.5:  # Else what they share is chance.
            codes = matcher.get_opcodes()
            return (
                [(code != "equal", "".join(a[i:j])) for code, i, j, _, _ in codes],
                [(code != "equal", "".join(b[i:j])) for code, _, _, i, j in codes],
            )
    return [(True, old)], [(True, new)]
