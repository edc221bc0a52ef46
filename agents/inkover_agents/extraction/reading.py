"""One field of one document: find where it is stated, pull out its value, and check that against the source."""

from dataclasses import dataclass, field
from itertools import islice, pairwise
from typing import Any

from django.core.exceptions import ValidationError

from inkover_agents.endings import Declined, Failed
from inkover_agents.extraction import passages, prompts
from inkover_agents.extraction.passages import Passage
from inkover_agents.extraction.schema import Wanted
from inkover_agents.runtime.context import RunContext
from inkover_agents.runtime.replies import Reply
from inkover_agents.schemas import BadAnswer
from inkover_agents.tables.asking import TURNED_AWAY
from inkover_agents.text import as_text, storable
from inkover_staging.changes import explain
from inkover_staging.documents import evidence, quotes
from inkover_staging.models import Document
from inkover_staging.words import shorten

LOOKS = 10
AROUND = 300  # Characters on each side of a quote that the last call is shown.

FOUND, EMPTY, ABSENT, UNREAD, FAILED = "found", "empty", "absent", "unread", "failed"


@dataclass
class Finding:
    result: str
    value: Any = None
    evidence: dict[str, Any] = field(default_factory=dict)
    step: int | None = None

    @property
    def trust(self) -> tuple[bool, bool, bool]:
        known = self.evidence
        return bool(known.get("verified")), bool(known.get("supported")), not known.get("doubted")


class Reader:
    def __init__(self, context: RunContext, stage: dict[str, Any], document: Document) -> None:
        self.context, self.stage, self.document = context, stage, document
        self.passages = passages.passages_of(document)
        self.instructions = "\n".join(filter(None, [context.definition.instructions.strip(), context.input.strip()]))

    def read(self, wanted: Wanted) -> Finding:
        try:
            finding = self._search(wanted)
        except BadAnswer as error:
            finding = Finding(FAILED, evidence={"note": shorten(str(error), 500)})
        finding.evidence = {"result": finding.result} | evidence.named(self.document) | finding.evidence
        return finding

    def _search(self, wanted: Wanted) -> Finding:
        """It is not in the document only if the model has been shown all of it."""
        looks, best = passages.looks(self.passages, wanted), None
        for number, look in enumerate(islice(looks, self.stage.get("looks", LOOKS))):
            if (finding := self._look(wanted, look, f"{wanted.name}.{number}")) is None:
                continue
            if best is None or finding.trust > best.trust:
                best = finding
            if finding.result == FOUND and finding.evidence["verified"] and not finding.evidence.get("doubted"):
                return finding
        if best:
            return best
        if next(looks, None):
            return Finding(UNREAD, evidence={"note": "Only its likeliest passages were read. Raise `looks` for more."})
        return Finding(UNREAD, evidence={"note": self.document.problem}) if self.document.scanned else Finding(ABSENT)

    def _look(self, wanted: Wanted, look: list[Passage], key: str) -> Finding | None:
        """If the model quotes what a PDF hides, such as a fee that was pasted over, it looks again without that."""
        text = look[0].text
        for before, passage in pairwise(look):
            text += f"\n{passage.text}" if passage.place == before.place + 1 else f"\n[…]\n{passage.text}"
        sources = list({passage.source.page: passage.source for passage in look}.values())
        finding = self._find(wanted, text, sources, key)
        if finding and finding.evidence.get("hidden") and (span := quotes.locate(finding.evidence["quote"], text)):
            return self._find(wanted, text[: span[0]] + text[span[1] :], sources, f"{key}.again") or finding
        return finding

    def _find(self, wanted: Wanted, text: str, sources: list[evidence.Source], key: str) -> Finding | None:
        question = prompts.find(self.instructions, wanted, text)
        if not (quote := (self._ask(question, f"{key}.find", f"looked for {wanted.name}")[0] or "").strip()):
            return None
        placed = evidence.cite(quote, sources, wanted.column, None)
        quote = shorten(storable(placed["quote"] if placed else quote), quotes.MAX_QUOTE_LENGTH)
        if (finding := self._pull(wanted, " ".join(quote.split()), key)) is None:
            return None
        text_form = wanted.column.parse(finding.value) if finding.result == FOUND else None
        cited = evidence.cite(quote, sources, wanted.column, text_form) if placed else None
        finding.evidence = cited or {"quote": quote, "verified": False}
        if cited and cited["verified"] and finding.result == FOUND and self.stage.get("recheck", True):
            page = next(source.text for source in sources if source.page == cited["page"])
            around = quotes.readable(page[max(cited["span"][0] - AROUND, 0) : cited["span"][1] + AROUND])
            question = prompts.recheck(self.instructions, wanted, around, text_form or "")
            if not self._ask(question, f"{key}.check", f"checked {wanted.name}")[0]:
                finding.evidence["doubted"] = True
        return finding

    def _pull(self, wanted: Wanted, quote: str, key: str) -> Finding | None:
        """A value that the field will not take is asked for once more, with the reason."""
        question = prompts.pull(self.instructions, wanted, quote)
        for attempt in range(2):
            value, step = self._ask(question, f"{key}.pull{attempt}", f"pulled out {wanted.name}")
            if value is None:
                return None
            if not (value := value.strip()):
                return Finding(EMPTY, step=step)
            try:
                wanted.column.parse(value)
                return Finding(FOUND, value, step=step)
            except ValidationError as error:
                problem = f"{value!r:.100} cannot be used. {explain(error)}"
            again = {"role": "user", "content": f"{problem} Answer again."}
            said = Reply(as_text({"value": value})).message()
            question = question._replace(messages=[*question.messages, said, again])
        raise BadAnswer(problem)

    def _ask(self, question: prompts.Question, key: str, did: str) -> tuple[Any, int]:
        """Raises BadAnswer for what is wrong with this call alone."""
        label = f"Stage {self.stage['name']} {did} in document {self.document.pk}"
        try:
            answer, step = self.context.ask_for(*question, key=key, label=label)
        except Declined as error:
            raise BadAnswer(f"The model refused. {error}") from None
        except Failed as error:
            if getattr(error.__context__, "status", None) in TURNED_AWAY:
                raise BadAnswer(str(error)) from None
            raise
        [value] = answer.values()
        return value, step
