"""When a schedule is due. Nothing here needs a database."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from inkover_staging.errors import InvalidInput

DAY = timedelta(days=1)
SHORTEST, LONGEST = timedelta(seconds=1), 366 * DAY
_UNITS = {"week": 7 * 86400, "day": 86400, "hour": 3600, "minute": 60, "second": 1}
_INTERVAL = re.compile(r"(\d{1,9})?\s*([a-z]+)")
_NICKNAMES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}


class Timing(NamedTuple):
    cron: str
    every: timedelta | None
    zone: str
    anchor: datetime

    def after(self, moment: datetime) -> Iterator[datetime]:
        """Its slots, in UTC: two times in one zone compare by the wall clock, which repeats an hour each autumn."""
        zone, moment = ZoneInfo(self.zone), moment.astimezone(UTC)
        if self.every is None:
            slots: Iterator[datetime] = CronSim(_NICKNAMES.get(self.cron, self.cron), moment.astimezone(zone))
        else:
            # Whole days keep their time on the wall clock. Shorter intervals keep their length.
            anchor = self.anchor.astimezone(UTC if self.every % DAY else zone)
            passed = max((moment - self.anchor) // self.every - 1, 0)
            slots = (anchor + number * self.every for number in count(passed))
        return (slot.astimezone(UTC) for slot in slots if slot.astimezone(UTC) > moment)

    def coming(self, moment: datetime, number: int = 5) -> list[datetime]:
        return [slot.astimezone(ZoneInfo(self.zone)) for slot in islice(self.after(moment), number)]

    def __str__(self) -> str:
        if self.every:
            return f"Every {spell(self.every).removeprefix('1 ')}"
        return CronSim(_NICKNAMES.get(self.cron, self.cron), self.anchor).explain()


def parse(cron: Any, every: Any, zone: Any, anchor: datetime) -> Timing:
    """Raises InvalidInput."""
    if bool(cron) == bool(every):
        raise InvalidInput("A schedule needs either cron, such as 30 2 * * *, or every, such as 6 hours.")
    try:
        ZoneInfo(zone)
    except (LookupError, ValueError, TypeError, OSError):
        raise InvalidInput(f"{zone!r:.80} is no time zone. Name one such as Europe/Berlin, or UTC.") from None
    timing = Timing(" ".join(str(cron or "").split()), _interval(every) if every else None, zone, anchor)
    if cron and (len(timing.cron) > 200 or len(_NICKNAMES.get(timing.cron, timing.cron).split()) != 5):
        raise InvalidInput("cron has five parts: minute, hour, day of the month, month, and day of the week.")
    try:
        next(timing.after(anchor))
    except (CronSimError, ValueError) as error:
        raise InvalidInput(f"cron: {error}.") from None
    except StopIteration:
        raise InvalidInput("cron: That time never comes.") from None
    return timing


def _interval(given: Any) -> timedelta:
    if isinstance(given, str) and (match := _INTERVAL.fullmatch(given.strip().lower())):
        word = match[2] if len(match[2]) <= 2 else match[2].removesuffix("s")
        if unit := next((seconds for name, seconds in _UNITS.items() if name.startswith(word)), None):
            given = int(match[1] or 1) * unit
    if type(given) is int:
        given = timedelta(seconds=min(max(given, 0), 10**9))
    if not isinstance(given, timedelta) or not SHORTEST <= given <= LONGEST or given % SHORTEST:
        raise InvalidInput("every is from 1 second to 366 days, written like 15 minutes, 6 hours or 1 day.")
    return given


def spell(every: timedelta) -> str:
    total = int(every.total_seconds())
    number, unit = next((total // seconds, unit) for unit, seconds in _UNITS.items() if total % seconds == 0)
    return f"{number} {unit}{'s' * (number > 1)}"
