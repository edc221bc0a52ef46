"""The tool loop, as a LangGraph graph: think, act, and think again until there is an answer.

The graph has no saver. Each node does its work through the journal, so running it again from the top resumes it.
"""

from typing import Any, TypedDict

from langgraph.graph import END, START, StateGraph

from inkover_agents import lessons, schemas
from inkover_agents.endings import Declined, Ending, Failed, Stopped
from inkover_agents.models import Step, StepKind
from inkover_agents.runtime import calls, prompts, window
from inkover_agents.runtime.context import ANSWER_ATTEMPTS, CUT_OFF, RunContext
from inkover_agents.runtime.replies import Message, Reply, Request
from inkover_agents.text import as_text, estimate_tokens
from inkover_agents.tools import abilities
from inkover_agents.tools.base import Result
from inkover_staging.changes import digest
from inkover_staging.words import shorten

MAX_IDLE_STEPS = 3
MAX_CALLS_A_STEP = 100
SUMMARY_TOKENS = 1000


class Loop:
    """One agent's work on one task. Its answer starts empty, whatever an earlier turn said."""

    def __init__(self, context: RunContext, task: str, conversation_id: int | None) -> None:
        self.context, self.task = context, task.strip() or prompts.NO_INPUT
        self.tools = {tool.wire_name: tool for tool in abilities.toolbox(context.blueprint)}
        self.prompt = context.recall("prompt") or self._begin(conversation_id)
        self.specs = self.prompt.data["tools"]
        self.window = window.Window.load(self.prompt.data["memory"])
        self.recap = prompts.recap(self.window.state, None)
        self.fixed_tokens = estimate_tokens([self.prompt.data["system"], self.specs])
        self._add(self.prompt)
        self.reply = Reply()
        self.turn = self.idle = self.bad_answers = 0
        self.seen: set[str] = set()
        self.answer: Any = None
        self.answered = False
        self.problem = ""  # With its last answer.

    def _begin(self, conversation_id: int | None) -> Step:
        system = prompts.system(self.context.blueprint, abilities.notes_for(self.context, self.task))
        system += lessons.for_prompt(self.context)
        specs = [*(tool.spec() for tool in self.tools.values()), *abilities.loop_specs(self.context.blueprint)]
        memory = window.remembered(conversation_id, self.context.datasets)
        data = {"system": system, "text": self.task, "tools": specs, "memory": memory}
        return self.context.log(StepKind.PROMPT, "Read its instructions", data, key="prompt")

    def _add(self, step: Step) -> None:
        self.window.add(step.pk, window.message_of(step.kind, step.data))
        self.window.state |= step.data.get("state", {})

    def messages(self) -> list[Message]:
        recap = [{"role": "user", "content": self.recap}] if self.recap else []
        system = {"role": "system", "content": self.prompt.data["system"]}
        return [system, *recap, *(entry.message for entry in self.window.entries)]

    def summarize(self) -> None:
        if (cut := self.window.overflow(self.context.definition.window)) < 2:
            return
        old, state = self.window.entries[:cut], self.window.state
        text = prompts.transcript(state.get("summary", ""), [entry.message for entry in old])
        reply = self.context.ask(
            Request([{"role": "system", "content": prompts.SUMMARIZE}, {"role": "user", "content": text}]),
            key=f"{self.turn}.summary",
            kind=StepKind.SUMMARY,
            label="Summarized the earlier conversation",
            given={"system": prompts.SUMMARIZE, "from_step": old[0].step, "to_step": old[-1].step},
        )
        state["summary"] = shorten(reply.text.strip(), SUMMARY_TOKENS * 4) or shorten(text, SUMMARY_TOKENS * 4)
        del self.window.entries[:cut]
        self.recap = prompts.recap(state, self.task if self.window.entries[0].step > self.prompt.pk else None)

    def think(self) -> None:
        self.turn += 1
        self.summarize()
        entries = self.window.entries
        estimate = self.fixed_tokens + estimate_tokens(self.recap) + self.window.tokens
        self.reply = self.context.ask(
            Request(self.messages(), self.specs, stream=True),
            key=str(self.turn),
            given={"from_step": entries[0].step, "to_step": entries[-1].step},
            input_tokens=estimate,
        )
        self.window.add(self.reply.step, self.reply.message())
        if self.reply.refused:
            raise Declined(self.reply.text or "The model refused.")

    def act(self) -> None:
        if len(self.reply.calls) > MAX_CALLS_A_STEP:
            raise Stopped(f"The model made more than {MAX_CALLS_A_STEP} tool calls in one step.")
        progressed = False
        for index, call in enumerate(self.reply.calls):
            step = self._call(call, f"{self.turn}.{index}")
            self._add(step)
            if said := step.data.get("answer"):
                before = self.reply.text.strip()
                self.answer, self.answered = before if said in before else f"{before}\n\n{said}".strip(), True
            progressed |= self._is_progress(call, step.data)
        self._give_up_on_bad_answers()
        self.idle = 0 if progressed or self.answered else self.idle + 1
        if self.idle >= MAX_IDLE_STEPS:
            raise Stopped(f"It made no progress in {MAX_IDLE_STEPS} steps: each only failed or repeated itself.")

    def _is_progress(self, call: dict[str, Any], outcome: dict[str, Any]) -> bool:
        """A call that worked and is new. Asking an outside source again is new if the answer is."""
        mark = digest(as_text([call["name"], call["arguments"], outcome["result"] if outcome.get("outside") else None]))
        new = mark not in self.seen and not outcome.get("failed")
        self.seen |= {mark} if new else set()
        return new

    def _call(self, call: dict[str, Any], key: str) -> Step:
        name, context = call["name"], self.context
        known = [spec["name"] for spec in self.specs]
        if name not in known:
            result = calls.failure(f"There is no tool {name!r}. There are: {', '.join(known)}.")
            return calls.log_result(context, "An unknown tool", call, key, result)
        if name == abilities.FINAL_ANSWER:
            return calls.log_result(context, name, call, key, self._final_answer(call["arguments"]))
        if self.reply.cut_off:
            return calls.log_result(context, name, call, key, calls.failure(f"Your message was not used. {CUT_OFF}"))
        if name == abilities.DECLINE:
            given = call["arguments"]
            self._add(calls.log_result(context, name, call, key, "Declined."))
            raise Declined(as_text((given.get("reason") if isinstance(given, dict) else given) or "It gave no reason."))
        if name == abilities.DELEGATE:
            return self._delegate(call, key)
        if done := context.recall(f"{key}.result"):
            return done
        context.check()
        return calls.call_tool(context, self.tools[name], call, key)

    def _delegate(self, call: dict[str, Any], key: str) -> Step:
        context = self.context
        try:
            given = schemas.conform(call["arguments"], abilities.delegate_parameters(context.blueprint))
        except schemas.BadAnswer as error:
            return calls.log_result(context, call["name"], call, key, calls.failure(error))
        name = given["specialist"]
        context.log(StepKind.SPECIALIST_STARTED, f"{name} started", given, key=key, progress={"specialist": name})
        try:
            result = Result(run_loop(context.below(key, context.blueprint.specialists[name]), as_text(given["task"])))
        except Declined as declined:
            result = Result({"declined": str(declined)})
        return calls.log_result(context, name, call, key, result, StepKind.SPECIALIST_FINISHED)

    def _final_answer(self, arguments: Any) -> Result:
        if len(self.reply.calls) > 1:
            return calls.failure("Call final_answer alone, once you have seen the results of your other calls.")
        self._accept(lambda: schemas.conform(arguments, self.context.definition.output or {}))
        return Result("Accepted.") if self.answered else calls.failure(self.problem)

    def _accept(self, read: Any) -> None:
        try:
            if self.reply.cut_off:
                raise schemas.BadAnswer(CUT_OFF)
            self.answer, self.answered = read(), True
        except schemas.BadAnswer as error:
            self.bad_answers, self.problem = self.bad_answers + 1, str(error)

    def _give_up_on_bad_answers(self) -> None:
        if self.bad_answers >= ANSWER_ATTEMPTS and not self.answered:
            raise Failed(f"The model gave no usable answer in {ANSWER_ATTEMPTS} attempts. {self.problem}")

    def conclude(self) -> None:
        """The model answered in text."""
        output, text = self.context.definition.output, self.reply.text
        self._accept(lambda: text if output is None else schemas.read_answer(text, output))
        if self.answered:
            return
        self._give_up_on_bad_answers()
        shape = "" if output is None else f", with only JSON that fits this schema: {as_text(output)}"
        again = {"text": f"That answer cannot be used. {self.problem} Answer again{shape}"}
        self._add(self.context.log(StepKind.FEEDBACK, "Asked for another answer", again, key=f"{self.turn}.feedback"))


class State(TypedDict):
    loop: Loop


def _graph() -> Any:
    graph: Any = StateGraph(State)
    graph.add_node("think", lambda state: state["loop"].think())
    graph.add_node("act", lambda state: state["loop"].act())
    graph.add_node("conclude", lambda state: state["loop"].conclude())
    graph.add_edge(START, "think")
    graph.add_conditional_edges("think", lambda state: "act" if state["loop"].reply.calls else "conclude")
    for node in ("act", "conclude"):
        graph.add_conditional_edges(node, lambda state: END if state["loop"].answered else "think")
    return graph.compile(checkpointer=False)


GRAPH = _graph()


def run_loop(context: RunContext, task: str, *, conversation_id: int | None = None) -> Any:
    """The agent's answer to the task. Raises an Ending if it has none."""
    loop = Loop(context, task, conversation_id)
    try:
        GRAPH.invoke({"loop": loop}, {"recursion_limit": 2 * context.limits.steps + 10})
    except Ending:
        if conversation_id:
            loop.window.save(conversation_id, context.run.pk)
        raise
    if conversation_id:
        loop.window.save(conversation_id, context.run.pk)
    return loop.answer
