"""Getting a batch answered. A bad batch is split, and a bad record is asked again alone and told what was wrong."""

import threading
import time
from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

from inkover_agents import lessons
from inkover_agents.endings import Failed
from inkover_agents.models import StepKind
from inkover_agents.runtime.context import ANSWER_ATTEMPTS, CUT_OFF
from inkover_agents.runtime.replies import Reply, Request
from inkover_agents.schemas import BadAnswer
from inkover_agents.tables.job import Job, Shown
from inkover_agents.tables.wire import Finding, Wire
from inkover_agents.text import estimate_tokens
from inkover_agents.workflows import code
from inkover_staging.fence import fenced
from inkover_staging.words import counted

MAX_BATCH_TOKENS = 6000
MAX_RECORD_TOKENS = 100_000
# With this many failures and no success, it is not the records that are at fault.
HOPELESS = 16
# A provider's answers to a request that is too long, or whose content it will not take.
TURNED_AWAY = (400, 413, 422)

Questions = dict[int, Shown]
Findings = dict[int, Finding]


class TurnedAway(BadAnswer):
    """The provider would not take the request. A part of it may pass, but there is no answer to mend."""


class Asker:
    """The threads of one crew share one."""

    def __init__(self, job: Job) -> None:
        self.job, self.context = job, job.context
        if (prompt := self.context.recall("prompt")) is None:
            learned = lessons.for_dataset(self.context, job.dataset) if job.stage.get("learn", True) else []
            wire = Wire(job, learned)
            data = {"lessons": learned, "one_record": wire.single_opening, "batch": wire.batch_opening}
            prompt = self.context.log(StepKind.PROMPT, f"Stage {job.name} read its instructions", data, key="prompt")
        self.prompt, self.wire = prompt.pk, Wire(job, prompt.data["lessons"])
        self.thinks = self.has_worked = False
        self.failures = self.usual_answer = 0
        self.lock = threading.Lock()
        self.meters: dict[int, Counter[str]] = defaultdict(Counter)  # By the size of the batch.

    def answer_tokens(self, shown: Shown) -> int:
        """By the values that are there, or by earlier answers, which tell more where fields are empty."""
        values = estimate_tokens({name: shown[name] for name in self.job.written})
        return max(values + 15 * self.wire.explains + 40 * self.wire.quotes, self.usual_answer)

    def fitting(self, questions: Questions) -> Questions:
        """The first of them, as many as one call has room for."""
        room, answer_room = MAX_BATCH_TOKENS, self.job.connection.max_output_tokens // 2
        taken: Questions = {}
        for number, shown in questions.items():
            room, answer_room = room - estimate_tokens(shown), answer_room - self.answer_tokens(shown)
            if taken and min(room, answer_room) < 0:
                break
            taken[number] = shown
        return taken

    def answer(self, questions: Questions, findings: Findings) -> None:
        """Fill in `findings`. What is in there when a limit interrupts this is good."""
        if len(questions) == 1:
            [(number, shown)] = questions.items()
            findings[number] = self._count(self._alone(shown))
            return
        try:
            found = self.together(questions)
        except BadAnswer as error:
            self._note("A batch was refused, and is split", error)
            items = list(questions.items())
            for half in (items[: len(items) // 2], items[len(items) // 2 :]):
                self.answer(dict(half), findings)
            return
        findings |= {number: self._count(finding) for number, finding in found.items() if not finding.error}
        for number in [number for number, finding in found.items() if finding.error]:
            self.answer({number: questions[number]}, findings)

    def together(self, questions: Questions) -> Findings:
        """One call. Raises BadAnswer."""
        batch = list(questions.values())
        reply = self._call(self.wire.batch(batch), batch)
        found = self.wire.read_batch(reply.text, batch)
        return {n: self._checked(questions[n], finding, reply) for n, finding in zip(questions, found, strict=True)}

    def _alone(self, shown: Shown) -> Finding:
        if (tokens := estimate_tokens(shown)) > MAX_RECORD_TOKENS:
            return Finding(error=f"It holds about {tokens:,} tokens, and the most is {MAX_RECORD_TOKENS:,}.")
        request = self.wire.single(shown)
        for attempt in range(ANSWER_ATTEMPTS):
            reply = Reply()
            try:
                reply = self._call(request, [shown], roomy=attempt > 0)
                finding = self._checked(shown, self.wire.read_single(reply.text, shown), reply)
            except TurnedAway as error:
                return Finding(error=str(error))
            except BadAnswer as error:
                finding = Finding(error=str(error))
            if not finding.error:
                break
            self._note("An answer was refused", finding.error)
            again = {"role": "user", "content": f"That answer cannot be used. {finding.error} Answer again."}
            request = replace(request, messages=[*request.messages, Reply(reply.text).message(), again])
        return finding

    def _call(self, request: Request, batch: list[Shown], *, roomy: bool = False) -> Reply:
        # A tight cap keeps the reservations of calls in flight small, and ends a model that rambles.
        cap = None if roomy or self.thinks else 2 * sum(map(self.answer_tokens, batch)) + 300
        label = f"Stage {self.job.name} asked about {counted(len(batch), 'record')}"
        given, began = {"after_step": self.prompt, "messages": request.messages[-1:]}, time.monotonic()
        try:
            reply = self.context.ask(request, label=label, given=given, max_tokens=cap)
        except Failed as error:
            if getattr(error.__cause__, "status", None) in TURNED_AWAY:
                raise TurnedAway(str(error)) from None
            raise
        if reply.cut_off and cap and estimate_tokens(reply.text) < cap / 2:  # Its reasoning took the room.
            self.thinks = True
            return self._call(request, batch)
        if reply.cut_off or reply.refused:
            raise BadAnswer(CUT_OFF if reply.cut_off else f"The model refused. {reply.text:.200}".strip())
        used: Any = {"input": reply.input_tokens, "output": reply.output_tokens, "seconds": time.monotonic() - began}
        with self.lock:
            self.meters[len(batch)].update(used, questions=len(batch))
            said = estimate_tokens(reply.text) // len(batch)
            self.usual_answer = max(said, (3 * self.usual_answer + said) // 4)
        return reply

    def _checked(self, shown: Shown, finding: Finding, reply: Reply) -> Finding:
        finding.step = reply.step
        if (name := self.job.stage.get("check")) and not finding.error:
            with fenced(read_only=True):
                problem = code.call(name, f"The check {name}", shown | finding.values, dict(finding.values))
            if problem and isinstance(problem, str):
                return Finding(error=problem)
            if problem is False:
                return Finding(error=f"It does not pass the check {name}.")
        return finding

    def _count(self, finding: Finding) -> Finding:
        with self.lock:
            self.has_worked |= not finding.error
            self.failures += bool(finding.error)
        if self.failures >= HOPELESS and not self.has_worked:
            raise Failed(f"The first {HOPELESS} records all failed. {finding.error}")
        return finding

    def _note(self, label: str, error: Any) -> None:
        self.context.log(StepKind.FEEDBACK, f"Stage {self.job.name}: {label}", {"error": str(error)})
