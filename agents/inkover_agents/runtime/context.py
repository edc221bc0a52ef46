"""All that a tool loop or a workflow has of its run. Every guard sits behind one of these methods."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from django.db import transaction
from django.utils import timezone

from inkover_agents import leases, schemas
from inkover_agents.blueprints import Blueprint
from inkover_agents.conf import AgentSettings
from inkover_agents.definitions import Definition, Limits
from inkover_agents.endings import Declined, Draining, Failed, LeaseLost, Stopped
from inkover_agents.evidence import Witness
from inkover_agents.models import Run, RunStatus, Step, StepKind
from inkover_agents.runtime import background, sharing
from inkover_agents.runtime.gauge import Gauge
from inkover_agents.runtime.journal import Journal
from inkover_agents.runtime.model_calls import ModelCall
from inkover_agents.runtime.replies import Message, Reply, Request
from inkover_agents.text import as_text
from inkover_audit.log import Actor
from inkover_staging import readings, sql, stage
from inkover_staging.datasets import BoundDataset
from inkover_staging.documents.library import Library
from inkover_staging.errors import ChangesetClosed, InvalidInput, LimitReached
from inkover_staging.models import Changeset, Op, Status
from inkover_staging.stager import Outcome
from inkover_staging.words import shorten

if TYPE_CHECKING:
    from inkover_agents.runtime.providers import Client

ANSWER_ATTEMPTS = 3
CUT_OFF = "It was cut off before its end. Be briefer."
# How long a worker that is shutting down still waits for a call in flight.
DRAIN_SECONDS = 5


@contextmanager
def contained() -> Iterator[None]:
    """Around a host's code. If the run is inside a caller's transaction, a failed query must not break all of that."""
    raised = None
    with transaction.atomic() if transaction.get_connection().in_atomic_block else nullcontext():
        try:
            yield
        except BaseException as error:  # Django still undoes the block if a query has failed.
            raised = error
    if raised:
        raise raised


@dataclass
class RunContext:
    """Several threads or workers may each have one for the same run: they share its lease and its budget."""

    run: Run
    blueprint: Blueprint
    settings: AgentSettings
    journal: Journal
    limits: Limits  # The run's, whichever specialist is at work.
    prefix: str = ""  # Starts the keys of its steps.
    clients: dict[str, "Client"] = field(default_factory=dict)

    @cached_property
    def gauge(self) -> Gauge:
        """No field, so that each part of a run gets its own."""
        return Gauge()

    @property
    def actor(self) -> Actor:
        return self.run.actor

    @property
    def input(self) -> str:
        attached = self.run.options.get("attached")
        return f"{self.run.input}\n\nAttached, for read_file: {as_text(attached)}" if attached else self.run.input

    @property
    def changeset(self) -> Changeset:
        return self.run.changeset

    @property
    def definition(self) -> Definition:
        return self.blueprint.definition

    @property
    def datasets(self) -> dict[str, BoundDataset]:
        return self.blueprint.datasets

    @property
    def library(self) -> Library:
        return Library(self.run.organization_id, self.blueprint.collections, self.datasets)

    def dataset(self, name: str | None = None) -> BoundDataset:
        """One of the agent's datasets, narrowed to its rights. If it has only one, the name may be left out."""
        if name is None and len(self.datasets) == 1:
            [name] = self.datasets
        if name not in self.datasets:
            problem = "Say which dataset" if name is None else f"This agent has no dataset {name!r:.80}"
            raise InvalidInput(f"{problem}. It has: {', '.join(self.datasets) or 'none'}.")
        return self.datasets[name]

    def below(self, key: str, blueprint: Blueprint | None = None) -> "RunContext":
        """The context of a part of the run, such as a specialist, whose steps have keys of their own."""
        return replace(self, blueprint=blueprint or self.blueprint, prefix=f"{self.prefix}{key}/")

    def seconds_left(self) -> float:
        now = timezone.now()
        return self.limits.seconds - self.run.seconds - (now - (self.run.leased_at or now)).total_seconds()

    @sharing.turn()
    def check(self, *, may_drain: bool = True) -> None:
        """Raise if the run must not go on. Long code calls this now and then."""
        [(status, held, closed, rolled_back)] = sql.fetch(
            f"SELECT r.status, r.lease = %s, c.closed_at IS NOT NULL, c.rolled_back_at IS NOT NULL "
            f"FROM {Run._meta.db_table} r JOIN {Changeset._meta.db_table} c ON c.id = r.changeset_id WHERE r.id = %s",
            [self.journal.lease, self.run.pk],
        )
        if not held:
            raise LeaseLost
        if closed or status != RunStatus.RUNNING:
            raise Stopped(leases.closed_reason(rolled_back))
        if self.seconds_left() <= 0:
            raise Stopped(leases.out_of_time(self.limits.seconds))
        if may_drain and leases.draining():
            raise Draining

    def wait_for(self, work: Any, meanwhile: Callable[[], None] | None = None) -> Any:
        """Run a coroutine on the network loop, and cancel it if the run must not go on."""
        return self._wait(background.start(work), meanwhile)

    def wait_for_code(self, function: Callable[[], Any]) -> Any:
        """Run a host's read-only code in a thread, which is left behind if the run must not go on."""
        if transaction.get_connection().in_atomic_block:  # Another thread would not see this transaction's rows.
            return function()
        return self._wait(background.start_thread(function))

    def _wait(self, future: "Future[Any]", meanwhile: Callable[[], None] | None = None) -> Any:
        grace: list[float] = []

        def check() -> None:
            if leases.draining() and not grace:
                grace.append(time.monotonic() + DRAIN_SECONDS)
            self.check(may_drain=bool(grace) and time.monotonic() > grace[0])
            if meanwhile:
                meanwhile()

        return background.wait(future, check)

    def recall(self, key: str | None) -> Step | None:
        """The step with this key, if the run made it before it was resumed."""
        step = None if key is None else self.journal.recall(self.prefix + key)
        if step and step.data is None:
            raise Failed(f"Step {step.number} was erased, so the run cannot go on from it.")
        return step

    @sharing.turn()
    def log(self, kind: StepKind, label: str, data: Any = None, *, key: str | None = None, **more: Any) -> Step:
        """Add a step. Its label goes to the event stream, and must not hold data. One with a key is added once."""
        return self.recall(key) or self.journal.write(
            agent_name=self.blueprint.name,
            kind=kind,
            label=shorten(label, 200),
            data={} if data is None else data,
            key=None if key is None else self.prefix + key,
            **more,
        )

    def mention(self, table_id: int, keys: Iterable[str]) -> None:
        """Note that this run's log quotes these records, so that erasing one of them reaches it too."""
        readings.remember(self.changeset.pk, table_id, {key: {} for key in keys}, 0)

    def stage(self, dataset: str | None, changes: Iterable[Any], *, step: int | None = None) -> list[Outcome]:
        """Stage into the run's changeset. The outcomes of deletes with too little confidence come last."""
        bound, allowed, refused = self.dataset(dataset), [], []
        if isinstance(changes, Mapping | str):
            raise InvalidInput("Changes come as a list, even if there is only one.")
        for change in Witness(self.run, bound, self.blueprint.tools, self.library).checked(changes):
            deletes = isinstance(change, Mapping) and change.get("op") == "delete" and bound.registration.allow_delete
            if deletes and (doubt := self.doubt(change.get("confidence"), "A delete")):
                refused.append(Outcome("invalid", doubt, str(change.get("key")), ""))
            else:
                allowed.append(change)
        return self._staging(stage.stage, bound, allowed, step=step) + refused

    def staged_by(self, steps: list[int], keys: list[str] | None = None) -> Iterable[tuple[str, str, str | None]]:
        """The key, field and value of each update that these steps put before reviewers, oldest first."""
        found = self.changeset.proposals.filter(step__in=steps, op=Op.UPDATE).exclude(status=Status.OVERRULED)
        if keys is not None:
            found = found.filter(sql.Among("key", keys))
        return found.order_by("pk").values_list("key", "field", "value").iterator()

    def stage_action(self, tool: str, arguments: dict[str, Any], *, confidence: Any, **more: Any) -> Outcome:
        if doubt := self.doubt(confidence, "An outside action"):
            return Outcome("invalid", doubt, "", tool)
        return self._staging(stage.stage_action, tool, arguments, confidence=confidence, **more)

    def doubt(self, confidence: Any, what: str) -> str | None:
        if type(confidence) in (int, float) and confidence > self.blueprint.confidence:
            return None
        return f"{what} needs a stated confidence above {self.blueprint.confidence:g}. If you are less sure, leave it."

    def _staging(self, verb: Any, *args: Any, **kwargs: Any) -> Any:
        self.check(may_drain=False)
        try:
            return verb(self.changeset, *args, actor=self.actor, **kwargs)
        except LimitReached as error:
            raise Stopped(str(error)) from None
        except ChangesetClosed:
            raise Stopped(leases.closed_reason(bool(self.changeset.rolled_back_at))) from None

    def client(self) -> "Client":
        from inkover_agents.runtime.providers import Client  # A workflow with no model never loads LangChain.

        if (name := self.definition.model) not in self.clients:
            self.clients[name] = Client(self.settings.connection(name, self.run.organization.slug))
        return self.clients[name]

    def ask(
        self,
        request: Request,
        *,
        key: str | None = None,
        label: str = "Asked the model",
        kind: StepKind = StepKind.MODEL,
        given: Any = None,
        max_tokens: int | None = None,
        input_tokens: int | None = None,
    ) -> Reply:
        """One guarded and logged model call, with retries. `given` is logged in place of the messages."""
        if step := self.recall(key):
            reply = Reply(**step.data["reply"], step=step.pk)
            self.gauge.learn(request, reply.input_tokens)
            return reply
        step_parts = {"kind": kind, "label": label, "key": key}
        call = ModelCall(self, request, max_tokens, input_tokens)
        return call.make(request.messages if given is None else given, step_parts)

    def ask_for(
        self,
        schema: schemas.Schema,
        messages: list[Message],
        *,
        key: str | None = None,
        attempts: int = ANSWER_ATTEMPTS,
        **options: Any,
    ) -> tuple[Any, int]:
        """An answer that fits the schema, and the id of its step. Raises BadAnswer once the attempts are used up.

        The provider is given the schema where it can take it. The messages should still say what is wanted.
        """
        for attempt in range(attempts):
            reply = self.ask(Request(messages, schema=schema), key=key and f"{key}.{attempt}", **options)
            if reply.refused:
                raise Declined(reply.text or "The model refused.")
            try:
                if reply.cut_off:
                    raise schemas.BadAnswer(CUT_OFF)
                return schemas.read_answer(reply.text, schema), reply.step
            except schemas.BadAnswer as error:
                problem = str(error)
            again = f"That answer cannot be used. {problem} Answer again, with only JSON that fits: {as_text(schema)}"
            messages = [*messages, Reply(reply.text).message(), {"role": "user", "content": again}]
            options["given"] = messages[-1:]
        raise schemas.BadAnswer(f"The model gave no usable answer in {attempts} attempts. {problem}")
