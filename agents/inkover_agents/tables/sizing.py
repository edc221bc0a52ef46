"""How many records this model can take at once.

The first records are asked one at a time. Then they are asked again in a batch, and a size is used only if the answers
agree. So a model that mixes records up, or passes over some, gets smaller batches or none.
"""

from typing import Any

from inkover_agents.models import Pass, Question, StepKind
from inkover_agents.schemas import BadAnswer
from inkover_agents.tables.asking import Asker, Findings, Questions
from inkover_agents.tables.crews import Shift
from inkover_agents.tables.wire import Finding

SMALL, LARGE = 8, 32
SAMPLE, MAX_SAMPLE = 16, 64
# Agreeing that nothing changes says little, so the sample grows until this many records change.
CHANGED = 6
# Two good answers in more words than this need not be the same.
PROSE_WORDS = 4


class _Sampling(Shift):
    def __init__(self, asker: Asker, pass_id: int) -> None:
        super().__init__(asker, pass_id, 1)
        self.asked: Questions = {}
        self.found: Findings = {}
        self.landed = 0

    def kept(self, questions: Questions, findings: Findings) -> None:
        self.landed += len(questions)
        self.asked |= questions
        self.found |= {number: finding for number, finding in findings.items() if not finding.error}

    def wants_more(self) -> bool:
        changed = sum(bool(finding.values) for finding in self.found.values())
        too_few = changed < CHANGED and self.landed >= SAMPLE and self.claimed < MAX_SAMPLE
        return self.claimed < SAMPLE or too_few

    def is_over(self) -> bool:
        return self.exhausted or not self.wants_more()


def settle(asker: Asker, row: Pass) -> None:
    """Give the pass its size: the definition's, else the one found for this recipe before, else one that is tried."""
    job = asker.job
    earlier = Pass.objects.filter(recipe=row.recipe, probed=True, run__agent=job.context.run.agent_id).order_by("-pk")
    row.size = job.stage.get("batch") or earlier.values_list("size", flat=True).first()
    if row.size is None:
        sample = _Sampling(asker, row.pk)
        sample.work()
        waiting = Question.objects.filter(within=row.pk).order_by("number").values_list("number", "shown")
        filler = dict(waiting[:LARGE])
        row.size = 1
        if sample.found and (len(filler) > SAMPLE or row.rest):
            row.size = _largest(asker, sample, filler)
            row.probed = len(sample.found) + len(filler) >= LARGE
            label = f"Stage {job.name} takes {row.size} record{'s' * (row.size > 1)} at a time"
            job.context.log(StepKind.STAGE, label, {"batch": row.size, "compared": len(sample.found)})
    row.save(update_fields=["size", "probed"])


def _largest(asker: Asker, sample: _Sampling, filler: Questions) -> int:
    """A small batch comes first: a model that cannot do batches would ramble through a large one for minutes."""
    telling = sorted(sample.found, key=lambda number: not sample.found[number].values)[:SAMPLE]
    if not _holds(asker, sample, telling[:SMALL], filler, SMALL):
        return 1
    if _holds(asker, sample, telling, filler, LARGE):
        return LARGE
    return SMALL if _holds(asker, sample, telling[SMALL:] or telling, {}, SMALL) else 1


def _holds(asker: Asker, sample: _Sampling, telling: list[int], filler: Questions, size: int) -> bool:
    # The known ones go last, where a model is likeliest to slip.
    numbers = [*list(filler)[: max(size - len(telling), 0)], *sorted(telling)]
    questions = filler | sample.asked
    batch = dict(reversed(asker.fitting({number: questions[number] for number in reversed(numbers)}).items()))
    try:
        found = asker.together(batch)
    except BadAnswer:
        return False
    slips = sum(_gist(found[number]) != _gist(sample.found[number]) for number in found.keys() & telling)
    return slips <= sum(bool(sample.found[number].values) for number in telling) // SAMPLE


def _gist(finding: Finding) -> Any:
    texts = finding.texts.items()
    return finding.error or {name: ... if text and len(text.split()) > PROSE_WORDS else text for name, text in texts}
