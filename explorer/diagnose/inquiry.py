"""One check in progress: its worker, and what its stages have established so far."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from explorer.analysis.cache import AnalysisCache
from explorer.analysis.timeline import Timeline
from explorer.compiler.history import History
from explorer.diagnose.candidates import Candidates
from explorer.diagnose.case import Candidate, Case, Outcome, Trial
from explorer.diagnose.trials import Choice, choose_trials
from explorer.diagnose.verdict import Fact, Tried, Verdict
from explorer.execution.spec import BuildSpec
from explorer.worker import Monitor, WorkerLost

if TYPE_CHECKING:
    from explorer.diagnose.checker import Checker

T = TypeVar("T")
Report = Callable[[tuple[Fact, ...]], None]


class Inquiry:
    """`is_open` is set once something that an "ok" needs could not be compared.

    `suspected` is a fault that has been seen, while the search for its cause goes on.
    """

    def __init__(
        self,
        case: Case,
        history: History,
        checker: Callable[[Monitor], Checker],
        monitor: Monitor,
        report: Report,
    ) -> None:
        self.case, self.history, self.monitor = case, history, monitor
        self.timeline = Timeline(AnalysisCache(history.contents.archive), history.branch.steps)
        self._checker, self._report = checker, report
        self._outcomes: dict[Any, Outcome] = {}
        self.established: list[Fact] = []
        self.compared_with: dict[str, None] = {}
        self.tried: dict[Trial, None] = {}
        self.built: set[BuildSpec] = set()
        self.max_error: float | None = None
        self.is_open = False
        self.suspected: Verdict | None = None
        self.framework_trials: Choice | None = None

    def establish(self, *facts: Fact, is_open: bool = False) -> None:
        self.established += facts
        self.is_open |= is_open
        self._report(facts)

    def ask(self, question: Callable[[Checker], T]) -> T:
        """A crash counts only if it happens again, since a process may be ended from outside."""
        try:
            return question(self._checker(self.monitor))
        except WorkerLost as lost:
            if lost.cause != "crash":
                raise
        return question(self._checker(self.monitor))

    def outcome(self, key: Any, question: Callable[[Checker], Outcome]) -> Outcome:
        if key not in self._outcomes:
            try:
                self._outcomes[key] = self.ask(question)
            except WorkerLost as lost:
                kernel = lost.position[1] if lost.position[:1] == ("kernel",) else None
                self._outcomes[key] = Outcome(lost.cause, str(lost), kernel)
        return self._outcomes[key]

    @cached_property
    def candidates(self) -> Candidates:
        return Candidates(self.case, self.history, self.timeline)

    @cached_property
    def situation(self) -> tuple[str | None, bool]:
        return self.ask(lambda checker: checker.situation())

    @cached_property
    def builds(self) -> list[Candidate]:
        """The optional TIR passes are those of the target, so a stand-in for its device leaves them out."""
        return [each for each in self.candidates.all if not (self.situation[0] and each.optional)]

    @cached_property
    def choice(self) -> Choice:
        """The trials for the passes. Sizes that the model's framework has rejected are not among them."""
        base, known = Trial(self.candidates.signature), self.framework_trials
        if (
            known
            and known.trials
            and all(each.signature == base.signature and each.uses_given for each in known.trials)
        ):
            return Choice({each: self.survey(each) for each in known.trials})
        return self.choose(base, self.survey)

    def choose(self, base: Trial, survey: Callable[[Trial], Outcome]) -> Choice:
        options, contents = self.ask(lambda checker: checker.options(base)), self.history.contents
        self.history.contents = replace(
            contents, notices=tuple(dict.fromkeys((*contents.notices, *options.notes)))
        )
        return choose_trials(base, options, survey)

    def survey(self, trial: Trial) -> Outcome:
        spec = self.builds[0].spec
        self.built |= {spec} if self.case.expected is None else set()
        return self.outcome(("reference", trial), lambda checker: checker.survey(spec, trial))

    def reference_for(self, trial: Trial) -> BuildSpec | None:
        return None if self.survey(trial).failure else self.builds[0].spec

    def compare(self, candidate: Candidate, trial: Trial) -> Outcome:
        reference = self.reference_for(trial)
        self.built.add(candidate.spec)
        return self.outcome((candidate, trial), lambda checker: checker.compare(reference, candidate, trial))

    def describe(self, trial: Trial) -> Tried:
        inputs = trial.inputs(self.case.inputs)
        return Tried(inputs.dims, "driver" if inputs.driver else "given" if inputs.given else trial.style)

    def conclude(self, verdict: Verdict) -> Verdict:
        """Add what was tried and compared on the way to a verdict."""
        tried = list({repr(each): each for each in map(self.describe, self.tried)}.values())
        if verdict.trial:
            verdict = verdict.adding(Fact("shown-by", tried=self.describe(verdict.trial)))
        elif tried and not verdict.is_fault:
            verdict = verdict.adding(Fact("tried", tried=tried))
        return replace(
            verdict,
            builds=len(self.built),
            compared_with=tuple(self.compared_with),
            tried=tuple(tried),
            max_error=self.max_error if verdict.max_error is None else verdict.max_error,
        )
