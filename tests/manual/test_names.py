"""What the manual links to and names exists, and what exists is in the manual."""

import re
from pathlib import Path

from django.core.management import get_commands

from inkover import api
from tests.manual.pages import PAGES, ROOT, prose, text

MANUAL = "\n".join(map(text, PAGES))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
            target = Path(page).parent / path if path else Path(page)
            if not (ROOT / target).exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page}: {path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    assert [page for page in PAGES if page != "README.md" and f"]({page}" not in text("README.md")] == []


def test_the_public_names_are_those_in_the_manual():
    assert set(re.findall(r"\bapi\.(?!py\b)(\w+)", MANUAL)) - set(api.__all__) == set()
    assert [name for name in api.__all__ if not re.search(rf"[`.]{name}\b", MANUAL)] == []


def test_every_command_is_in_the_manual():
    ours = [name for name, app in get_commands().items() if app.startswith("inkover")]
    assert [name for name in ours if not re.search(rf"(`|inkover |manage\.py ){name}\b", MANUAL)] == []


def test_the_settings_are_those_in_the_manual():
    def named(*folders):
        source = "".join(path.read_text(encoding="utf-8") for name in folders for path in (ROOT / name).rglob("*.py"))
        return set(re.findall(r"\bINKOVER_[A-Z_]*[A-Z]\b", source))

    product, told = named("config", "agents", "approvals", "staging", "audit"), re.findall(r"INKOVER_[A-Z_]+", MANUAL)
    assert (product - set(told), set(told) - product - named("tests", "benchmarks")) == (set(), set())
