"""The manual's pages, and the examples in them. The installs read it too, so it needs nothing but Python."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = sorted(str(path.relative_to(ROOT)) for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])

_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def text(page):
    return (ROOT / page).read_text(encoding="utf-8")


def prose(page):
    return _BLOCK.sub("", text(page))


def blocks(page, heading=None):
    """The language and the code of each, on the page or in one of its sections."""
    whole = text(page)
    return _BLOCK.findall(whole.partition(f"\n## {heading}\n")[2].partition("\n## ")[0] if heading else whole)
