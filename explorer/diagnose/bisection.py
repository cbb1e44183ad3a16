"""Runs a compile that built, and bisects its passes if the result is not that of the least build."""

import bisect
import contextlib
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from explorer.analysis.relax.notation import annotation_text, title
from explorer.analysis.relax.table import RETURN, BindingTable
from explorer.analysis.timeline import Timeline
from explorer.compiler.history import History
from explorer.compiler.invocations import action_start, is_legalized
from explorer.compiler.loadable import Loadable
from explorer.diagnose.locate import at_kernel
from explorer.diagnose.verdict import OPTIONAL_TIR_PASSES, Case, Verdict
from explorer.model.errors import RunError
from explorer.running import tolerance
from explorer.worker import Jobs, Monitor, Worker, WorkerLost
from explorer.worker.caller import WorkerProcess

if TYPE_CHECKING:
    from explorer.diagnose import jobs
else:
    jobs = Jobs("explorer.diagnose.jobs")


@dataclass(frozen=True)
class _Build:
    """The module after a step, finished with the essential passes and some of the optional TIR ones."""

    step: int
    optional: int = 0


@dataclass(frozen=True)
class _Outcome:
    """`kind` is None if it ran; `kernel` is the last one that started."""

    outputs: list[Any]
    tolerance: float
    kind: str | None = None
    reason: str = ""
    kernel: str | None = None


class Bisection:
    def __init__(self, case: Case, history: History, timeline: Timeline, monitor: Monitor) -> None:
        self.case, self.history, self.timeline, self.monitor = case, history, timeline, monitor
        self.builds = 0
        self.notes = ""
        self._worker = Worker(jobs, self._begin)
        self._absent: str | None = None
        self._outcomes: dict[tuple[_Build, bool], _Outcome] = {}
        self._candidates, self._signature = self._list_builds()

    def close(self) -> None:
        self._worker.close()

    def judge(self) -> Verdict:
        self._worker.process(self.monitor)
        if absent := self._absent:
            return Verdict(
                "ok",
                f"The passes and the build are sound. The check stopped before running, so no results "
                f"were compared; for that, check with the target llvm. {absent}",
            )
        first, last = self._candidates[0], self._candidates[-1]
        final = self._outcome(last)
        reference = (
            _Outcome(self.case.expected, 0.0)
            if self.case.expected is not None
            else self._outcome(first, True)
        )
        if reference.kind and final.kind is None:
            return Verdict(
                "ok",
                "It builds and runs. Its result was not compared, since the "
                f"least build fails: {reference.reason}",
            )
        fault = self._fault(last, reference)
        if fault is None:
            against = "the least-transformed build" if self.case.expected is None else "the expected outputs"
            return Verdict("ok", f"It builds and runs, and its result agrees with {against}.{self.notes}")
        position = (
            0
            if reference.kind
            else bisect.bisect_left(
                self._candidates, True, key=lambda each: bool(self._fault(each, reference))
            )
        )
        build = self._candidates[position]
        kind, reason = self._fault(build, reference) or fault
        verdict = self._blame(position, kind, reason)
        if kernel := kind != "wrong-result" and self._outcome(build).kernel:
            return at_kernel(verdict, self.timeline, last.step, kernel)
        with contextlib.suppress(RunError):  # Probing is a refinement, and the verdict holds without it.
            if kind == "wrong-result" and position and not build.optional:
                return self._first_value(verdict, self._candidates[position - 1].step, build.step)
            if kind == "wrong-result" and not position and self.case.expected is None:
                mismatch = self._worker.call(jobs.first_wrong_kernel, self.monitor, self._module(build.step))
                return (
                    replace(verdict, message=f"{verdict.message}\n{mismatch.message}")
                    if mismatch
                    else verdict
                )
        return verdict

    def _blame(self, position: int, kind: str, reason: str) -> Verdict:
        steps, build = self.timeline.steps, self._candidates[position]
        what = (
            f"the result is wrong: {reason}." if kind == "wrong-result" else f"it fails at run time. {reason}"
        )
        if not position:
            return Verdict(
                kind,
                f"No pass is to blame. Even in the least-transformed build, {what}",
                None,
                0,
                stage="run",
                reason=reason,
            )
        name = OPTIONAL_TIR_PASSES[build.optional - 1] if build.optional else steps[build.step].name
        index = next(
            (at for at, step in enumerate(steps) if step.name == name and at >= build.step), build.step
        )
        return Verdict(kind, f"After {name}, {what}", name, index, stage="run", reason=reason)

    def _list_builds(self) -> tuple[list[_Build], int]:
        """Also gives the step whose signature the inputs must fit."""
        steps = self.timeline.steps
        marks = [0]
        for index in self.timeline.atoms()[1:]:
            action = steps[action_start(steps, index)].action
            own = not steps[0].result.has_relax and action is not None and action.kind != "build"
            if steps[index].changed and (steps[index].result.has_relax or own):
                marks.append(index)
        params = [table.function.params if (table := self._entry(index)) else () for index in marks]
        names = [[param.name for param in each] for each in params]
        texts = [[annotation_text(param.annotation) for param in each] for each in params]
        kinds = [
            [(getattr(p.annotation, "dtype", None), getattr(p.annotation, "ndim", None)) for p in each]
            for each in params
        ]
        start = max(
            (n for n in range(1, len(marks)) if (names[n], kinds[n]) != (names[n - 1], kinds[n - 1])),
            default=0,
        )
        shaped = max((n for n in range(1, len(marks)) if texts[n] != texts[n - 1]), default=0)
        if start:
            self.notes = (
                f" {steps[marks[start]].name} changes the parameters, so the comparison starts after it."
            )
        builds = [_Build(index) for index in marks[start:]]
        builds += [_Build(marks[-1], count + 1) for count in range(len(OPTIONAL_TIR_PASSES))]
        return builds, marks[max(start, shaped)]

    def _entry(self, index: int) -> BindingTable | None:
        tables = self.timeline.analyses.tables(self.timeline.steps[index].result)
        return tables.get(self.case.function or "main") or next(iter(tables.values()), None)

    def _fault(self, build: _Build, reference: _Outcome) -> tuple[str, str] | None:
        outcome = self._outcome(build)
        if outcome.kind:
            return outcome.kind, outcome.reason
        reason = tolerance.compare(
            reference.outputs, outcome.outputs, max(outcome.tolerance, reference.tolerance)
        ).reason
        return ("wrong-result", reason) if reason else None

    def _outcome(self, build: _Build, reference: bool = False) -> _Outcome:
        on_cpu = reference and "llvm" not in self.case.target.partition('"host"')[0]
        if (build, on_cpu) not in self._outcomes:
            self.builds += 1
            try:
                module = self._module(build.step)
                outcome = _Outcome(
                    *self._worker.call(jobs.attempt, self.monitor, module, build.optional, on_cpu)
                )
            except WorkerLost as lost:
                if lost.cause == "cancel":
                    raise
                outcome = _Outcome(
                    [], 0.0, lost.cause, str(lost), lost.position[1] if lost.position else None
                )
            except RunError as error:
                outcome = _Outcome([], 0.0, "error", str(error))
            self._outcomes[build, on_cpu] = outcome
        return self._outcomes[build, on_cpu]

    def _first_value(self, verdict: Verdict, before: int, after: int) -> Verdict:
        analyses, steps = self.timeline.analyses, self.timeline.steps
        old, new = steps[before].result, steps[after].result
        pairs = {}
        for name in analyses.tables(old).keys() & analyses.tables(new).keys():
            change, first, second = (
                analyses.change(old, new, name),
                analyses.flow(old, name),
                analyses.flow(new, name),
            )
            matched = change.diff.matching.pairs if change else {key: key for key in first.table.variables}
            for b, a in matched.items():
                b, a = (
                    flow.holder(flow.unit(key)).id if flow.roles.get(key) == "alias" else key
                    for flow, key in ((first, b), (second, a))
                )
                pairs[name, second.table.order[a]] = name, first.table.order[b]
        self.builds += 2
        found = self._worker.call(
            jobs.first_wrong_value, self.monitor, self._module(before), self._module(after), pairs
        )
        if found is None:
            return verdict
        (name, position), reason = found
        flow = analyses.flow(new, name)
        key = flow.table.keys[position]
        value = flow.table.values.get(flow.unit(key))
        operator = f" ({title(value)})" if value and key != RETURN else ""
        message = (
            f"{verdict.message}\nThe first value that differs is "
            f"`{flow.table.name(key)}`{operator} in {name}: {reason}."
        )
        return replace(verdict, message=message, function=name, variable=key, binding=flow.table.name(key))

    def _module(self, index: int) -> tuple[Loadable, bool]:
        return self._source(index), is_legalized(self.timeline.steps, index)

    def _source(self, index: int) -> Loadable:
        return self.history.export(self.history.branch, index, self.monitor)

    def _begin(self, process: WorkerProcess, monitor: Monitor) -> None:
        case = replace(self.case, source=self._source(self._signature), passes=None)
        self._absent = process.call(jobs.begin, monitor, case)
