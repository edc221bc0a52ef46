"""A worker's test of a connection: one small call, through the client that runs use."""

import asyncio
import time
from dataclasses import replace

from inkover_agents import budgets, conf
from inkover_agents.models import Probe
from inkover_agents.runtime import background, gauge
from inkover_agents.runtime.providers import Client
from inkover_agents.runtime.replies import Heard, ProviderError, Request
from inkover_staging.errors import InkoverError
from inkover_staging.words import shorten

SECONDS = 40
TOKENS = 16


def answer(probe_id: int) -> None:
    waiting = Probe.objects.filter(pk=probe_id, worked=None)
    for probe in waiting:
        try:
            waiting.update(message=_call(conf.current().connection(probe.name, None)), worked=True)
        except (InkoverError, ProviderError) as error:
            waiting.update(message=str(error), worked=False)
        except TimeoutError:
            waiting.update(message=f"The model did not answer within {SECONDS} seconds.", worked=False)


def _call(connection: conf.Connection) -> str:
    client = Client(replace(connection, timeout=min(connection.timeout, SECONDS)))
    request, began = Request([{"role": "user", "content": "Reply with OK."}], stream=True), time.monotonic()
    reply = background.start(asyncio.wait_for(client.call(request, TOKENS, 20 * TOKENS, Heard()), SECONDS)).result()
    gauge.measure_preamble(connection, request, reply.input_tokens)
    text = shorten(conf.redact(" ".join(reply.text.split()), [client.key]), 80)
    said = f"It answered{f' “{text}”' * bool(text)} in {time.monotonic() - began:.1f} s."
    unpriced = budgets.price(connection, 1, 1) is None
    return said + " Its price is not known: give it one if you want limits on money." * unpriced
