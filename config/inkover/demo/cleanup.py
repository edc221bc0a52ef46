"""The demo's clean-up stage: plain rules, and no model. What a rule is not sure of, it leaves alone."""

import re
import string
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

Fix = tuple[dict[str, str], str]  # Values that belong together, and why.

STATES = frozenset(
    "AK AL AR AZ CA CO CT DC DE FL GA HI IA ID IL IN KS KY LA MA MD ME MI MN MO MS MT NC ND NE NH NJ NM NV NY OH OK OR "  # noqa: SIM905
    "PA RI SC SD TN TX UT VA VT WA WI WV WY".split()
)


def tidy_suppliers(context: Any) -> dict[str, int]:
    changes = [
        {"key": record.key, "values": values, "reason": reason}
        for record in context.read("suppliers")
        for values, reason in fixes(record.live)
    ]
    return dict(Counter(outcome.status for outcome in context.stage("suppliers", changes)))


def fixes(record: Mapping[str, str]) -> Iterator[Fix]:
    for values, reason in (
        ({"name": _proper(record["name"])}, "Names have single spaces and ordinary capitals."),
        ({"email": _email(record["email"])}, "An email address is bare and in lower case."),
        ({"phone": _phone(record["phone"])}, "Phone numbers are written as +1 608 555 0100."),
        ({"country": _country(record["country"])}, "Countries are two-letter codes."),
        _place(record["city"], record["state"]),
    ):
        if changed := {name: value for name, value in values.items() if value != record[name]}:
            yield changed, reason


def _proper(text: str) -> str:
    return string.capwords(text) if text.isupper() or text.islower() else " ".join(text.split())


def _email(text: str) -> str:
    address = text.lower().strip("<> ").removeprefix("mailto:").replace(" at ", "@")
    return address if re.fullmatch(r"[^@\s]+@[^@\s]+\.\w+", address) else text


def _phone(text: str) -> str:
    parts = re.fullmatch(r"(?:\+?1)?(\d{3})(\d{3})(\d{4})", re.sub(r"[\s().-]", "", text))
    return f"+1 {' '.join(parts.groups())}" if parts else text


def _country(text: str) -> str:
    return "US" if text.replace(".", "").strip().upper() in ("US", "USA", "UNITED STATES") else text


def _place(city: str, state: str) -> Fix:
    town, _, last = city.strip().rpartition(" ")
    if town and last in STATES and state.upper() in ("", last):
        return {"city": _proper(town.rstrip(",")), "state": last}, "The state was written in the city."
    state = state.upper() if state.upper() in STATES else state
    return {"city": _proper(city), "state": state}, "Cities have ordinary capitals, and states are in capitals."
