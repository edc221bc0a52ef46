import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkover_approvals.desk.values import diff, show

pytestmark = pytest.mark.review_desk


def test_null_empty_and_whitespace_look_different():
    texts = [None, "", " ", "  ", "\t", "\n", "\xa0", "\u200b", "null", "empty"]
    assert len({show(text) for text in texts}) == len(texts)
    assert diff("a b", "a  b")[1].count("ink-space") == 1 and "U+202E" in show("a\u202eb")


def test_only_what_differs_is_marked():
    old, new = diff("Madison WI", "madison")
    assert re.findall("<del>(.*?)</del>", old) == ["M", '<span class="ink-space"> </span>WI']
    assert re.findall("<ins>(.*?)</ins>", new) == ["m"]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(*[st.text("ab <>&\"'", min_size=1, max_size=30)] * 2)
def test_each_side_reads_as_its_value(old, new):
    sides = [re.sub(r"</?(span|ins|del)\b[^>]*>", "", side) for side in diff(old, new)]
    assert [html.unescape(side) for side in sides] == [old, new] and "<" not in "".join(sides)


def test_a_long_value_is_folded_around_its_change():
    new = diff("a" * 500_000 + "x" + "b" * 500_000, "a" * 500_000 + "y" + "b" * 500_000)[1]
    assert "<ins>y</ins>" in new.partition("</summary>")[0] and "20,000 of 1,000,001" in new and len(new) < 21_000
