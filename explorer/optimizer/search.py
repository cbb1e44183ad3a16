"""Applies the passes that make a model fast, and takes back any whose result is not the reference's."""

from __future__ import annotations

import bisect
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from explorer.analysis.cache import AnalysisCache
from explorer.analysis.origins import origins_at
from explorer.analysis.timeline import Timeline
from explorer.compiler.history import History, last_outer, plan, requests_for
from explorer.compiler.remote import RemoteEngine
from explorer.diagnose.case import Outcome, Trial
from explorer.diagnose.trials import choose_trials
from explorer.diagnose.verdict import Tried
from explorer.execution.results import RunData
from explorer.execution.spec import BuildSpec, spec_at
from explorer.frontends.source import KeptModel, Source, keeping_model, with_model_as_file
from explorer.model.errors import Cancelled, RunError
from explorer.model.trace import Action
from explorer.optimizer import tuning
from explorer.optimizer.goal import TUNED_BY, Goal, Optimization, Rejection, Task, TuningTrial
from explorer.optimizer.stages import Stage, scheduling, stages_for
from explorer.worker import Jobs, Monitor, WorkerLost

if TYPE_CHECKING:
    from explorer.optimizer import library
    from explorer.optimizer.bench import Bench
else:
    library = Jobs("explorer.optimizer.library")

USE_CHECK = "`check` finds the node or the pass at fault."


class Search:
    """`history` is a trace of its own, which ends up with the passes that were accepted."""

    def __init__(self, goal: Goal, monitor: Monitor) -> None:
        source, unsaved = with_model_as_file(goal.source)
        self.goal, self.monitor = replace(goal, source=keeping_model(source)), monitor
        self.notes = [f"The model could not be sent to its framework. {unsaved}"] if unsaved else []
        self.rejected: list[Rejection] = []
        self._engine = RemoteEngine()
        first = requests_for(source.first_passes, None, "{}")
        self.history = History.start(self._engine, self.goal.source, first, None, monitor)
        self.history.source = source
        sent = self.goal if isinstance(self.goal.source, KeptModel) else replace(goal, source=Source(""))
        self._held = self._engine.worker.hold("explorer.optimizer.bench:Bench", lambda: (sent,))
        self._start, self._uses_framework = self._end, True

    def optimize(self, trials: list[TuningTrial]) -> Optimization:
        """Each trial of the tuning is added to `trials` as soon as it has been timed."""
        try:
            return self._optimize(trials)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._engine.close()

    def _optimize(self, trials: list[TuningTrial]) -> Optimization:
        goal, database = self.goal, tuning.folder_for(self.goal)
        self.target, self._on_gpu = self._bench.describe()
        self._trials = self._choose_trials()
        unscheduled, last, error = self._accept(
            stages_for(self._on_gpu, self._bench.sizes_to_fix(self._reference))
        )
        run = self._profile()
        names = [each.name for each in run.kernels]
        rules = self._bench.rules(self._spec(unscheduled), self._spec(self._end), names)
        if database:
            kernels = self.history.export(self.history.branch, unscheduled, self.monitor, only_tir=True)
            if "://" in goal.device:
                self.close()  # A remote device serves one process at a time.
            task = Task(kernels, run.kernels, goal.device, self.target, goal.tune, database)
            winners = tuning.tune(task, self.monitor, trials.append, self.notes)
            if winners and (tuned_error := self._accept_tuned(winners, unscheduled, last)) is not None:
                run, rules, error = self._profile(), rules | dict.fromkeys(winners, TUNED_BY), tuned_error
        before_us, step = self._bench.time_once(self._spec(self._start), self._trials[0]), self._end
        actions = tuple(each.action for each in self.history.branch.steps if each.action)
        self._accepted, reference = self._spec(step), self._bench.framework()
        self._perform(plan(None, [], self.target, "{}"))
        tried = [trial.inputs(goal.inputs) for trial in self._trials]
        return Optimization(
            actions,
            step,
            self.target,
            run,
            before_us,
            reference,
            error,
            tuple(Tried(e.dims, "driver" if e.driver else "given" if e.given else e.style) for e in tried),
            rules,
            tuple(self.rejected),
            tuple(self.notes),
            tuple(trials),
            database,
        )

    def write_library(self, stream: IO[bytes], monitor: Monitor) -> None:
        """Write the accepted build, once a new process has loaded it and given the reference's result."""
        self.monitor, trial = monitor, self._trials[0]
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.so")
            function, arguments = self._bench.write_library(self._accepted, trial, str(path))
            outputs = library.run(monitor, str(path), self.goal.device, function, arguments)
            self._bench.judge_outputs(self._reference, trial, outputs)
            with path.open("rb") as written:
                shutil.copyfileobj(written, stream)

    @property
    def _bench(self) -> Bench:
        self._engine.host(self.monitor)  # It has the modules that the bench builds.
        bench: Bench = self._held(self.monitor)
        if not self._uses_framework:
            bench.do_without_framework()
        return bench

    @property
    def _end(self) -> int:
        return last_outer(self.history.branch.steps)

    def _spec(self, step: int) -> BuildSpec:
        spec = spec_at(self.history, self.history.branch, step, None)
        return replace(spec, function=self.goal.function, has_entry=not self.goal.inputs.driver)

    @property
    def _reference(self) -> BuildSpec:
        return replace(self._spec(self._start), optimized=False)

    def _outcome(self, question: Callable[[Bench], Outcome]) -> Outcome:
        try:
            return question(self._bench)
        except WorkerLost as lost:
            return Outcome(lost.cause, str(lost))

    def _choose_trials(self) -> list[Trial]:
        """The first is the one that is timed. A symbol that stays free is also tried at odd sizes."""
        reference = self._reference
        base, dims = Trial(reference), tuple(self.goal.inputs.dims.items())
        own, others = self._bench.trial_options(base)

        def survey(trial: Trial) -> Outcome:
            return self._outcome(lambda bench: bench.survey(reference, trial))

        choice = choose_trials(base, own, survey)
        first = next(iter(choice.trials.values()), Outcome("error", choice.rejection))
        if first.failure and (framework := self._bench.framework()):
            self.notes.append(f"Not compared with {framework}. {first.reason.splitlines()[0]}")
            self._uses_framework = False
            return self._choose_trials()
        if first.failure:
            raise RunError(f"The model does not run as it is. {first.reason} {USE_CHECK}")
        if first.nonfinite == 1:
            raise RunError(
                "On these inputs the model gives only NaN or infinities, so nothing could show that a faster "
                "build is right. Give it real inputs."
            )
        self.notes += own.notes
        more = (
            choose_trials(replace(base, uses_given=False, dims=dims), others, survey).trials if others else {}
        )
        return [trial for trial, outcome in (choice.trials | more).items() if not outcome.failure]

    def _judge(self, step: int) -> tuple[str | None, float]:
        """Return what is wrong with the module after a step, if anything, and its largest error."""
        spec, reference, largest = self._spec(step), self._reference, 0.0
        for trial in self._trials:
            outcome = self._outcome(lambda bench, trial=trial: bench.judge(reference, spec, trial))  # type: ignore[misc]
            largest = max(largest, outcome.difference.max_error)
            at = f"At {', '.join(f'{name} = {size}' for name, size in trial.dims)}: " if trial.dims else ""
            if outcome.failure or outcome.difference:
                return at + (outcome.reason or f"The result is wrong: {outcome.difference}."), largest
        return None, largest

    def _perform(self, requests: list[Any]) -> str | None:
        """Return the error of a pass that fails."""
        count = len(self.history.branch.steps)
        self.history.apply(requests, None, self.monitor)
        if self.monitor.interrupted:
            raise KeyboardInterrupt
        if self.monitor.cancelled.is_set():
            raise Cancelled
        return next((step.error for step in self.history.branch.steps[count:] if step.error), None)

    def _apply(self, passes: Sequence[str | Action]) -> str | None:
        """Keep the passes that change something, or none if one fails. Return its error."""
        start = self._end
        for each in passes:
            before = self._end
            if error := self._perform(requests_for([each], self.target, "{}")):
                self._back_to(start)
                return error
            steps = self.history.branch.steps
            if not any(step.changed for step in steps[before + 1 :] if step.depth == 0):
                self._back_to(before)
        return None

    def _back_to(self, step: int) -> None:
        while self._end > step:
            self.history.undo()

    def _reject(self, stage: Stage, reason: str) -> None:
        if stage.needed:
            raise RunError(f"{stage.name} cannot be left out, and it fails. {reason}\n{USE_CHECK}")
        self.rejected.append(Rejection(stage.name, reason.splitlines()[0]))

    def _accept(self, stages: list[Stage]) -> tuple[int, Stage, float]:
        """Return the step before the scheduling, that last stage, and the largest error after it."""
        skipped, done = list[str](), list[tuple[Stage, int]]()
        pending = [*stages, scheduling(self._on_gpu, skipped)]
        while True:
            for stage in pending:
                before = self._end
                if error := self._apply(stage.passes):
                    self._reject(stage, error)
                done.append((stage, before))
            problem, largest = self._judge(self._end)
            if problem is None:
                return done[-1][1], done[-1][0], largest
            starts = [*dict.fromkeys([*(before for _, before in done), self._end])]
            first_wrong = bisect.bisect_left(starts[:-1], True, key=lambda step: bool(self._judge(step)[0]))
            if first_wrong == 0 and self._give_up_framework():
                pending = []
                continue
            if first_wrong == 0:
                raise RunError(
                    f"TVM's build of this model for {self.goal.device} is at fault even before it is "
                    f"optimized. {problem}\n{USE_CHECK}"
                )
            start = starts[first_wrong - 1]
            at = max(at for at, (_, before) in enumerate(done) if before == start)
            (culprit, _), pending = done[at], [stage for stage, _ in done[at + 1 :]]
            self._back_to(start)
            del done[at:]
            if pending or culprit.needed:
                self._reject(culprit, problem)
            else:
                skipped.append(self._wrong_kernel(skipped))
                self.rejected.append(Rejection(f"the schedule of {skipped[-1]}", problem.splitlines()[0]))
                pending = [scheduling(self._on_gpu, skipped)]

    def _give_up_framework(self) -> bool:
        """Turn to TVM's own build as the reference, if it differs from the framework only by rounding."""
        if not (framework := self._bench.framework()):
            return False
        for trial in self._trials:
            if origin := self._bench.judge_import(trial, True).origin:
                raise RunError(
                    f"TVM imports {origin} wrongly, so the model differs from {framework} even before it is "
                    "optimized. `check` says how."
                )
        self.notes.append(f"Even unoptimized, it differs from {framework} by rounding that adds up.")
        self._uses_framework = False
        return True

    def _wrong_kernel(self, skipped: list[str]) -> str:
        start, entries = self._end, self.history.branch.steps[self._end].result.entries
        names = [each.name for each in entries if each.kind == "tir" and each.name not in skipped]

        def is_wrong(last: int) -> bool:
            error = self._apply(scheduling(False, [*skipped, *names[last + 1 :]]).passes)
            error = error or self._judge(self._end)[0]
            self._back_to(start)
            return bool(error)

        if not names:
            raise RunError(f"The model's result changes from run to run. {USE_CHECK}")
        return names[bisect.bisect_left(range(len(names) - 1), True, key=is_wrong)]

    def _accept_tuned(self, winners: dict[str, str], unscheduled: int, last: Stage) -> float | None:
        """Keep the tuned schedules if the whole model is right and faster with them. Return its error."""
        untuned = self._spec(self._end)
        self._back_to(unscheduled)
        schedules = [Action("schedule", kernel, python=code) for kernel, code in winners.items()]
        problem, largest = self._apply([*schedules, *last.passes]), 0.0
        if not problem:
            problem, largest = self._judge(self._end)
        if not problem and not self._bench.is_faster(self._spec(self._end), untuned, self._trials[0]):
            problem = "They are faster by themselves, but the whole model is not."
        if not problem:
            return largest
        self.rejected.append(Rejection("the tuned schedules", problem.splitlines()[0]))
        self._back_to(unscheduled)
        self._apply(last.passes)
        return None

    def _profile(self) -> RunData:
        steps = self.history.branch.steps
        timeline = Timeline(AnalysisCache(self.history.contents.archive), steps)
        rows = origins_at(timeline, steps[self._end].result)
        return self._bench.profile(self._spec(self._end), self._trials[0], rows)
