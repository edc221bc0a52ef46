"""How many records this model can take at once.

The first records are asked one at a time. Then they are asked again within batches, and a size is used only if the
answers agree. So a model that mixes records up, or passes over some, gets smaller batches or none.
"""

import math
from concurrent.futures import Future
from contextlib import suppress
from itertools import islice
from typing import Any

from django.db import transaction

from inkover_agents.endings import Stopped
from inkover_agents.models import Pass, StepKind
from inkover_agents.schemas import BadAnswer
from inkover_agents.tables import keeping
from inkover_agents.tables.asking import Asker, Findings, Questions
from inkover_agents.tables.crews import Shift, lanes, start_on
from inkover_agents.tables.job import Job
from inkover_agents.tables.wire import Finding
from inkover_staging import changesets
from inkover_staging.words import counted

SMALL, MEDIUM, LARGE = 8, 32, 96
SAMPLE, MAX_SAMPLE = 16, 64
# Agreeing that nothing changes says little, so the sample grows until this many records change.
CHANGED = 6
# Two good answers in more words than this need not be the same.
PROSE_WORDS = 4
# A round of a trial has at most so many batches. The first holds the whole sample, and each other so many of it.
MAX_WIDTH, PLANTED = 8, 2

Answers = list[tuple[Questions, Findings]]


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
        row.size, waiting = 1, sample.questions.count()
        if sample.found and (waiting > SAMPLE or row.rest):
            row.size = _Trial(sample).largest()
            row.probed = len(sample.found) + waiting >= MEDIUM
            label = f"Stage {job.name} takes {counted(row.size, 'record')} at a time"
            job.context.log(StepKind.STAGE, label, {"batch": row.size, "compared": len(sample.found)})
    row.save(update_fields=["size", "probed"])


def evened(job: Job, size: int, waiting: int) -> int:
    """A large size that was tried, made a little smaller, so that the last round of calls leaves no lane idle."""
    if size <= MEDIUM or "batch" in job.stage or not waiting:
        return size
    rounds = math.ceil(waiting / (size * job.concurrency))
    return max(math.ceil(waiting / (rounds * job.concurrency)), MEDIUM)


class _Trial:
    """No other crew joins before the size is settled, so it need not claim its questions."""

    def __init__(self, sample: _Sampling) -> None:
        self.sample, self.asker, self.job = sample, sample.asker, sample.job
        self.telling = sorted(sample.found, key=lambda number: (not sample.found[number].values, number))[:SAMPLE]
        self.width = min(self.job.concurrency, MAX_WIDTH)

    def largest(self) -> int:
        """One small batch comes first: a model that cannot do batches would ramble through large ones for minutes."""
        if not self._holds_small(self.telling[:SMALL]):
            return 1
        if not self._holds_in_earnest(MEDIUM):
            return SMALL if self._holds_small(self.telling[SMALL:] or self.telling) else 1
        # Only a long table repays the calls that are lost if this fails.
        is_long = self.sample.questions.count() >= 2 * LARGE * self.width
        fits = len(self.asker.fitting(self._waiting(LARGE))) == LARGE
        return LARGE if is_long and fits and self._holds_in_earnest(LARGE) else MEDIUM

    def _waiting(self, most: int) -> Questions:
        return dict(self.sample.questions.order_by("number").values_list("number", "shown")[:most])

    def _holds_small(self, known: list[int]) -> bool:
        return self._agree(self._ask([self._batch(known, self._waiting(SMALL), SMALL)]))

    def _holds_in_earnest(self, size: int) -> bool:
        """A round of calls that does real work. Its answers count only if those to the known records agree."""
        waiting = self._waiting(size * self.width)
        batches = [self._batch(self.telling, waiting, size)]
        while waiting and len(batches) < self.width:
            known = [self.telling[(PLANTED * len(batches) + n) % len(self.telling)] for n in range(PLANTED)]
            batches.append(self._batch(known, waiting, size))
        if holds := self._agree(answers := self._ask(batches)):
            for batch, found in answers:
                self._keep(batch, found)
        return holds

    def _batch(self, known: list[int], waiting: Questions, size: int) -> Questions:
        """The known records, among some that it takes out of `waiting`.

        Half of them come last, where a model is likeliest to slip, and the others are spread over the rest.
        """
        offered = {number: self.sample.asked[number] for number in known} | waiting
        taken = self.asker.fitting(dict(islice(offered.items(), size)))
        new, known = [n for n in taken if n in waiting], [n for n in taken if n not in waiting]
        for number in new:
            del waiting[number]
        spread, last = known[: len(known) // 2], known[len(known) // 2 :]
        places = {number: (n + 0.5) / len(some) for some in (new, spread) for n, number in enumerate(some)}
        return {number: taken[number] for number in [*sorted(places, key=places.__getitem__), *last]}

    def _ask(self, batches: list[Questions]) -> Answers:
        """Side by side. Only the first must be asked: the budget may have no room for all at once."""
        answers: Answers = [(batch, {}) for batch in batches]
        flying: list[Future[None]] = []
        with lanes(self.job, flying) as pool:
            flying += [start_on(pool, self._answer, *answer) for answer in answers]
            for future in flying:
                with suppress(Stopped):
                    future.result()
        if not answers[0][1]:
            self._answer(*answers[0])
        return answers

    def _answer(self, batch: Questions, found: Findings) -> None:
        try:
            found |= self.asker.together(batch)
        except BadAnswer as error:
            found |= dict.fromkeys(batch, Finding(error=str(error)))

    def _agree(self, answers: Answers) -> bool:
        alone = self.sample.found
        pairs = [(alone[number], found[number]) for _, found in answers for number in found.keys() & alone.keys()]
        slips = sum(_gist(one) != _gist(batched) for one, batched in pairs)
        return slips <= sum(bool(one.values) for one, _ in pairs) // SAMPLE

    def _keep(self, batch: Questions, found: Findings) -> None:
        """A record with a bad value goes on waiting."""
        new = {number: one for number, one in found.items() if number not in self.sample.found and not one.error}
        with transaction.atomic():
            changesets.tick(self.job.context.run.organization_id)
            self.job.context.check(may_drain=False)
            keeping.keep(self.job, self.sample.pass_id, batch, new)


def _gist(finding: Finding) -> Any:
    texts = finding.texts.items()
    return finding.error or {name: ... if text and len(text.split()) > PROSE_WORDS else text for name, text in texts}
