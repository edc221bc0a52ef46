"""A schedule, in plain choices."""

import re
from functools import cache
from typing import Any
from zoneinfo import available_timezones

from django.conf import settings
from django.utils.dates import WEEKDAYS

from inkover_agents.drafts.form import controls
from inkover_agents.drafts.form.nodes import At, Box, Control, Node, Option
from inkover_agents.drafts.paths import MISSING
from inkover_staging.errors import InvalidInput

_TIME = r"([1-5]?\d) (1?\d|2[0-3])"
# For each choice: its label, the schedule that it starts as, and the cron expressions that it can show.
_CHOICES: dict[str, tuple[str, Any, str]] = {
    "": ("Only when someone starts it", MISSING, ""),
    "hourly": ("Every hour", {"cron": "0 * * * *"}, r"0 \* \* \* \*"),
    "daily": ("Every day", {"cron": "0 2 * * *"}, rf"{_TIME} \* \* \*"),
    "weekdays": ("Monday to Friday", {"cron": "0 2 * * 1-5"}, rf"{_TIME} \* \* 1-5"),
    "weekly": ("Every week", {"cron": "0 2 * * 1"}, rf"{_TIME} \* \* [0-6]"),
    "monthly": ("Every month", {"cron": "0 2 1 * *"}, rf"{_TIME} ([1-9]|1\d|2[0-8]) \* \*"),
    "every": ("At an interval", {"every": "6 hours"}, ""),
    "cron": ("By a cron expression", {"cron": "0 9,17 * * *"}, ""),
}


@cache
def _zones() -> list[str]:
    return sorted(available_timezones())


def _choice_of(at: At) -> str:
    if at.value is MISSING:
        return ""
    if "every" in at.value:
        return "every"
    cron = (at / "cron").get(str, "")
    return next((name for name, (_, _, form) in _CHOICES.items() if form and re.fullmatch(form, cron)), "cron")


def schedule(at: At) -> list[Node]:
    if not at.holds(dict):
        return [controls.anything(at, "Schedule")]
    now, cron = _choice_of(at), at / "cron"

    def choose(name: str) -> None:
        kept = {key: part for key, part in at.get(dict, {}).items() if key not in ("cron", "every")}
        start, clock = _CHOICES[name][1], cron.get(str, "").split()[:2]
        if all(_CHOICES[one][2].startswith(_TIME) for one in (now, name)):
            start = {"cron": " ".join([*clock, *start["cron"].split()[2:]])}
        at.set(start | kept if name else MISSING)

    row: list[Node] = [controls.choice(at, "It runs", now, [Option(n, c[0]) for n, c in _CHOICES.items()], choose)]
    if not now:
        return [Box("row", at, "", row)]
    row += _details(at, now)
    row.append(
        controls.select(at / "timezone", "Time zone", _zones(), placeholder=f"The site's ({settings.TIME_ZONE})")
    )
    more = [controls.text(at / "input", "Input for each scheduled run", long=True)]
    shown = ["timezone", "input", "every" if now == "every" else "cron"]
    return [Box("row", at, "", row), *controls.others(at, shown), Box("fold", at, "More", more)]


def _details(at: At, now: str) -> list[Node]:
    cron = at / "cron"
    if now == "every":
        return [controls.text(at / "every", "Every", keep=True, help="Such as 15 minutes, 6 hours or 2 days.")]
    if now == "cron":
        return [controls.text(cron, "Cron expression", keep=True, style="settled")]
    if now == "hourly":
        return []
    parts = cron.value.split()

    def put(place: int, *values: Any) -> None:
        cron.set(" ".join(map(str, [*parts[:place], *values, *parts[place + len(values) :]])))

    def set_time(given: str) -> None:
        if not (match := re.fullmatch(r"([01]\d|2[0-3]):([0-5]\d)", given)):
            raise InvalidInput("Give a time of day.")
        put(0, int(match[2]), int(match[1]))

    nodes: list[Node] = [Control(cron, "time", "At", f"{parts[1]:0>2}:{parts[0]:0>2}", set_time, role="time")]
    if now == "weekly":
        days = [Option(str((day + 1) % 7), str(name)) for day, name in WEEKDAYS.items()]
        nodes.insert(0, controls.choice(cron, "On", parts[4], days, lambda day: put(4, day), role="day"))
    elif now == "monthly":
        dates = map(str, range(1, 29))
        nodes.insert(0, controls.choice(cron, "On day", parts[2], dates, lambda day: put(2, day), role="date"))
    return nodes
