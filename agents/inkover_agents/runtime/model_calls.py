"""One request to a model, until it is answered: reserved before each attempt, settled and logged after it."""

import random
import time
from typing import TYPE_CHECKING, Any

from django.db import transaction

from inkover_agents import budgets
from inkover_agents.endings import Failed, Interruption, Stopped
from inkover_agents.models import StepKind
from inkover_agents.runtime import background, gauge, sharing
from inkover_agents.runtime.replies import Heard, ProviderError, Reply, Request
from inkover_agents.text import estimate_tokens, storable
from inkover_staging.fence import bookkeeping
from inkover_staging.words import shorten

if TYPE_CHECKING:
    from inkover_agents.runtime.context import RunContext


class ModelCall:
    def __init__(self, context: "RunContext", request: Request, max_tokens: int | None, estimate: int | None) -> None:
        self.context, self.request, self.client = context, request, context.client()
        self.connection = self.client.connection
        self.max_tokens = min(max_tokens or self.connection.max_output_tokens, self.connection.max_output_tokens)
        self.likely_input = estimate or estimate_tokens([request.messages, request.tools, request.schema])
        self.most_input = max(context.gauge.most(request, self.client.preamble), self.likely_input)
        self.heard = Heard()

    def make(self, given: Any, step: dict[str, Any]) -> Reply:
        """Its step has these fields, and `given` as what the model was given."""
        attempt = 0
        while True:
            self.context.check()
            held, self.heard = self._reserve(), Heard()
            try:
                call = self.client.call(self.request, held.output_tokens, held.room, self.heard)
                reply = self.context.wait_for(call, self._show_text)
            except ProviderError as error:
                self._write_off(held, "The model call failed", str(error), billed=error.billed)
                attempt += 1
                self._back_off(error, attempt)
            except Interruption:
                self._write_off(held, "The model call was cancelled", "Cancelled.", billed=True)
                raise
            else:
                self._count(reply)
                return self._keep(reply, held, given, step)

    @sharing.turn()
    def _reserve(self) -> budgets.Reservation:
        run, limits = self.context.run, self.context.limits
        try:
            with bookkeeping():
                return budgets.reserve(run, limits, self.connection, self.most_input, self.max_tokens)
        except Stopped as stopped:
            if self.client.preamble > gauge.USUAL_PREAMBLE:
                raise Stopped(f"{stopped} Its server may add {self.client.preamble:,} tokens to each call.") from None
            raise

    def _show_text(self) -> None:
        """In a chat, and only of the agent that the person talks to."""
        if self.heard.text and self.context.run.conversation_id and not self.context.prefix:
            self.context.journal.say(storable(self.heard.text))

    @sharing.turn()
    def _write_off(self, held: budgets.Reservation, label: str, why: str, *, billed: bool) -> None:
        streamed = self.heard.pieces if self.request.stream and self.connection.stream else None
        used = held.at_most(streamed) if billed else (0, 0)
        with bookkeeping(), transaction.atomic():
            held.settle(*used)
            self.context.log(StepKind.RETRY, label, {"error": why}, tokens=sum(used))

    def _back_off(self, error: ProviderError, attempt: int) -> None:
        if not error.transient or attempt > self.connection.retries:
            raise Failed(f"{error} It was tried {attempt} times." if attempt > 1 else str(error)) from error
        seconds = max(error.retry_after or 0, min(0.25 * 2**attempt, 30) * random.uniform(0.75, 1))
        if seconds >= self.context.seconds_left():
            raise Failed(f"{error} Waiting {seconds:.0f} seconds to try again would pass the run's time limit.")
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            time.sleep(min(left, background.POLL_SECONDS))
            self.context.check()

    def _count(self, reply: Reply) -> None:
        """A server that reports no usage is not free. One that we hung up on may have billed all that was reserved."""
        reply.input_tokens = reply.input_tokens or (self.most_input if reply.cut_off else self.likely_input)
        reply.output_tokens = reply.output_tokens or estimate_tokens([reply.text, reply.calls])
        self.context.gauge.learn(self.request, reply.input_tokens)
        if reply.input_tokens > self.most_input:
            with sharing.turn(), bookkeeping():
                known = self.client.preamble
                self.client.preamble = gauge.measure_preamble(self.connection, self.request, reply.input_tokens, known)

    @sharing.turn()
    def _keep(self, reply: Reply, held: budgets.Reservation, given: Any, step: dict[str, Any]) -> Reply:
        narration = {"narration": shorten(reply.text.strip(), 300)} if reply.calls and reply.text.strip() else None
        data = {"model": self.connection.model, "given": given, "reply": reply.logged()}
        tokens = min(reply.input_tokens + reply.output_tokens, 2**31 - 1)
        with bookkeeping(), transaction.atomic():
            held.settle(reply.input_tokens, reply.output_tokens)
            reply.step = self.context.log(data=data, tokens=tokens, progress=narration, **step).pk
        return reply
