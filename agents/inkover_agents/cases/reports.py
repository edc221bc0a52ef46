"""What a test run found."""

from dataclasses import dataclass

from inkover_agents.models import AgentVersion, Case, CaseResult, Run, RunStatus, Verdict


@dataclass(frozen=True)
class Line:
    case: Case
    result: CaseResult
    other: CaseResult | None  # On the version that it is compared with.

    @property
    def passed(self) -> bool:
        return self.result.verdict == Verdict.PASSED

    @property
    def regressed(self) -> bool:
        """Unless the other version is known to fail too. A model that is down must not wave a version through."""
        return not self.passed and self.other is not None and self.other.verdict != Verdict.FAILED

    @property
    def fixed(self) -> bool:
        return self.passed and self.other is not None and self.other.verdict != Verdict.PASSED


@dataclass(frozen=True)
class Report:
    run: Run
    against: AgentVersion | None
    lines: list[Line]

    @property
    def regressions(self) -> list[Line]:
        return [line for line in self.lines if line.regressed]

    @property
    def passed(self) -> bool:
        return self.run.status == RunStatus.SUCCEEDED and all(line.passed for line in self.lines)

    def __str__(self) -> str:
        passed = sum(line.passed for line in self.lines)
        said = f"Version {self.run.version.number} passes {passed} of {len(self.lines)} cases."
        if self.against:
            fixed = "" if self.run.options["test"].get("gate") else f", {sum(line.fixed for line in self.lines)} fixed"
            said += f" Against version {self.against.number}: {len(self.regressions)} newly failing{fixed}."
        return said


def report(run: Run) -> Report:
    against = AgentVersion.objects.filter(pk=run.options["test"].get("against")).first()
    results = list(run.case_results.select_related("case").order_by("case"))
    others = {result.case_id: result for result in results if result.version_id != run.version_id}
    own = [result for result in results if result.version_id == run.version_id]
    return Report(run, against, [Line(result.case, result, others.get(result.case_id)) for result in own])


def of(run: Run) -> Report | None:
    return report(run) if "test" in run.options else None
