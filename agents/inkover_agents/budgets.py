"""Steps, tokens and money. A call reserves the most that it can use before it is made, and settles afterwards.

The counters are rows, so specialists, summaries, retries and several workers all draw on the same ones.
"""

import math
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from django.db import transaction

from inkover_agents.conf import AgentSettings, Connection
from inkover_agents.definitions import Limits
from inkover_agents.endings import Stopped
from inkover_agents.models import Budget, Run, Spend
from inkover_agents.models.fields import MICRO
from inkover_audit.log import Actor, EventType
from inkover_staging import access, sql
from inkover_staging.errors import InvalidInput
from inkover_staging.fence import refuse_inside_run
from inkover_staging.models import Organization, Role

if TYPE_CHECKING:
    from inkover_agents.blueprints import Blueprint

# With less room than this for its answer, a call is not worth making.
MIN_OUTPUT_TOKENS = 16

BUDGET_SET = EventType("budget.set", "Set a daily budget")

_RUN, _SPEND, _BUDGET = Run._meta.db_table, Spend._meta.db_table, Budget._meta.db_table


def today() -> date:
    return datetime.now(UTC).date()


def set_budget(
    *, tokens: int | None = None, cost: Any = None, actor: Actor, organization: Organization | str | None = None
) -> Budget:
    """Set what an organization's runs may use in a day: tokens, and US dollars. None is no limit."""
    refuse_inside_run("set a budget")
    organization = access.organization_for(actor, organization, Role.OWNER)
    for name, amount in (("tokens", tokens), ("cost", cost)):
        if amount is not None and not (hasattr(amount, "real") and 0 <= float(amount) <= 10**12):
            raise InvalidInput(f"{name} must be a number from 0 to 1,000,000,000,000.")
    amounts = {"tokens": tokens, "micros": None if cost is None else round(cost * MICRO)}
    with transaction.atomic():
        budget = Budget.objects.update_or_create(organization=organization, defaults=amounts)[0]
        BUDGET_SET.record(budget, actor=actor, organization_id=organization.pk, tokens=tokens, cost=cost)
    return budget


def price(connection: Connection, input_tokens: int, output_tokens: int) -> float | None:
    """In millionths of a dollar: by the operator's price, else the provider's list price, without cache discounts."""
    if connection.price:
        return input_tokens * connection.price["input"] + output_tokens * connection.price["output"]
    if not _is_listed(connection.provider, connection.model_name):
        return None
    return _list_price(connection.provider, connection.model_name, input_tokens, output_tokens)


def _list_price(provider: str, name: str, input_tokens: int, output_tokens: int) -> float:
    from genai_prices import Usage, calc_price  # Its table is large, and web processes never need it.

    usage = Usage(input_tokens=input_tokens, output_tokens=output_tokens)
    return float(calc_price(usage, name, provider_id=provider).total_price * MICRO)


@lru_cache
def _is_listed(provider: str, name: str) -> bool:
    try:
        return _list_price(provider, name, 1000, 1000) > 0
    except LookupError:
        return False


def check_models(blueprint: "Blueprint", organization: Organization, settings: AgentSettings) -> None:
    """Refuse a missing connection, and a limit on money that could not be counted."""
    daily = Budget.objects.filter(organization=organization, micros__isnull=False).exists()
    for member in blueprint.team() if blueprint.uses_model else ():
        connection = settings.connection(member.definition.model, organization.slug)
        if (daily or blueprint.definition.limits.cost is not None) and price(connection, 1, 1) is None:
            raise InvalidInput(_no_price(connection, "the daily budget" if daily else "limits.cost"))


def _no_price(connection: Connection, limit: str) -> str:
    return (
        f"The price of {connection.model} is not known, so {limit} cannot be kept. "
        f"Give the connection {connection.name!r} a price."
    )


@dataclass(frozen=True)
class Reservation:
    run: Run
    connection: Connection
    day: date
    input_tokens: int
    output_tokens: int
    room: int  # The output that the limits would allow, which may be far more.

    def at_most(self, streamed: list[bytes] | None) -> tuple[int, int]:
        """What a call that never reported its use may have cost. A stream has used no more than it sent."""
        sent = self.output_tokens if streamed is None else sum(map(len, streamed))
        return self.input_tokens, min(self.output_tokens, sent)

    def settle(self, input_tokens: int, output_tokens: int) -> None:
        """Replace what was reserved with what was used. The caller holds a transaction."""
        tokens = input_tokens + output_tokens - self.input_tokens - self.output_tokens
        used = _micros(self.connection, input_tokens, output_tokens)
        reserved = _micros(self.connection, self.input_tokens, self.output_tokens)
        _add(self.run, self.day, tokens, None if used is None or reserved is None else used - reserved)


def _micros(connection: Connection, input_tokens: int, output_tokens: int) -> int | None:
    amount = price(connection, input_tokens, output_tokens)
    return None if amount is None else math.ceil(round(amount, 6))


def reserve(run: Run, limits: Limits, connection: Connection, input_tokens: int, output_tokens: int) -> Reservation:
    """Count one call, with as much of `output_tokens` as every limit leaves room for. Raises Stopped."""
    day = today()
    with transaction.atomic():
        # Each of these two statements locks its row, so calls take turns here.
        [(calls, tokens, micros)] = sql.fetch(
            f"UPDATE {_RUN} SET model_calls = model_calls + 1 WHERE id = %s RETURNING model_calls, tokens, micros",
            [run.pk],
        )
        if calls > limits.steps:
            raise Stopped(f"It reached its limit of {limits.steps:,} steps.")
        caps = [(limits.tokens - tokens, False, f"its limit of {limits.tokens:,} tokens")]
        if limits.cost is not None:
            caps.append((round(limits.cost * MICRO) - (micros or 0), True, f"its cost limit of ${limits.cost:g}"))
        rooms = []
        for left, is_money, name in [*caps, *_daily_caps(run.organization_id, day)]:
            room = _affordable(connection, input_tokens, left, name) if is_money else left - input_tokens
            if room < min(MIN_OUTPUT_TOKENS, output_tokens):
                raise Stopped(f"The next model call would pass {name}.")
            rooms.append(room)
        output_tokens = int(min(output_tokens, *rooms))
        _add(run, day, input_tokens + output_tokens, _micros(connection, input_tokens, output_tokens))
    return Reservation(run, connection, day, input_tokens, output_tokens, int(min(rooms)))


def _daily_caps(organization_id: int, day: date) -> list[tuple[int, bool, str]]:
    [(tokens, micros, most_tokens, most_micros)] = sql.fetch(
        f"INSERT INTO {_SPEND} (organization_id, day, tokens, micros) VALUES (%s, %s, 0, 0) "
        f"ON CONFLICT (organization_id, day) DO UPDATE SET tokens = {_SPEND}.tokens RETURNING tokens, micros, "
        f"(SELECT b.tokens FROM {_BUDGET} b WHERE b.organization_id = %s), "
        f"(SELECT b.micros FROM {_BUDGET} b WHERE b.organization_id = %s)",
        [organization_id, day.isoformat(), organization_id, organization_id],
    )
    caps = []
    if most_tokens is not None:
        caps.append((most_tokens - tokens, False, f"the organization's daily budget of {most_tokens:,} tokens"))
    if most_micros is not None:
        caps.append((most_micros - micros, True, f"the organization's daily budget of ${most_micros / MICRO:g}"))
    return caps


def _affordable(connection: Connection, input_tokens: int, micros: int, limit: str) -> float:
    """How many output tokens this much money buys, once the input is paid for."""
    base, with_output = price(connection, input_tokens, 0), price(connection, input_tokens, 1000)
    if base is None or with_output is None:
        raise Stopped(_no_price(connection, limit))
    if base > micros:
        return 0
    return (micros - base) * 1000 / (with_output - base) if with_output > base else math.inf


def _add(run: Run, day: date, tokens: int, micros: int | None) -> None:
    money = "" if micros is None else f", micros = COALESCE(micros, 0) + {micros:d}"
    sql.execute(f"UPDATE {_RUN} SET tokens = tokens + %s{money} WHERE id = %s", [tokens, run.pk])
    sql.execute(
        f"UPDATE {_SPEND} SET tokens = tokens + %s{money} WHERE organization_id = %s AND day = %s",
        [tokens, run.organization_id, day.isoformat()],
    )
