"""Runs passes in this process, and keeps the modules that they leave."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import tvm

from explorer.compiler.compat import patches, release
from explorer.compiler.extraction.archive import LiveArchive
from explorer.compiler.invocations import Invocation, failure_outside_passes
from explorer.compiler.kernel_edits import FoundSchedule, ScheduleQuestion
from explorer.compiler.loadable import InMemory, Loadable, Serialised
from explorer.compiler.passes import actions, catalog
from explorer.compiler.passes.schedulers import find_schedule
from explorer.compiler.passlist import PassInfo
from explorer.compiler.recording.hooks import listening
from explorer.compiler.recording.passlog import PassLog
from explorer.compiler.recording.pattern_uses import pattern_uses
from explorer.compiler.recording.pattern_watch import TriedPattern
from explorer.compiler.recording.recorder import CANCELLED, PassEvent, Recorder
from explorer.model.errors import RunError, describe
from explorer.model.observations import PassObservations
from explorer.model.trace import NOTHING_OBSERVED, Action, Module, ModuleId, Origin, StepRecord
from explorer.worker import Monitor, output
from explorer.worker.monitor import interrupted_on_cancel


class LocalEngine:
    def __init__(self) -> None:
        self.archive = LiveArchive()
        self._inputs: dict[PassEvent, Module] = {}
        self._facts: dict[tuple[ModuleId, ModuleId], dict[str, Any]] = {}

    def open(self, source: Loadable, monitor: Monitor) -> tuple[Origin, StepRecord, tuple[str, ...]]:
        mod, notices = source.load()
        return (
            origin(source.name),
            input_step(self.archive.admit(mod.clone(), True)),
            (*notices, *patches.notices()),
        )

    def prepare(self, action: Action, given: Any, monitor: Monitor) -> Action:
        return actions.prepare(action, given)[0]

    def perform(
        self,
        start: Module,
        invocations: Sequence[Invocation],
        action: Action,
        given: Any,
        monitor: Monitor,
        observe: Callable[[PassEvent], None] | None = None,
    ) -> list[StepRecord]:
        action, apply = actions.prepare(action, given)

        def follow(event: PassEvent) -> None:
            _note_warnings(event)
            if observe:
                observe(event)
            if event.after is None and event.error is None:
                monitor.progress(event.name)
                if monitor.cancelled.is_set():
                    raise KeyboardInterrupt

        recorder, failure, log = Recorder(follow, amend=observe), None, PassLog()
        self.archive.continue_from(start)
        try:
            with listening(recorder), contextlib.ExitStack() as own:
                if given is not None:
                    own.enter_context(log.capturing())
                    own.enter_context(interrupted_on_cancel(monitor))
                apply(self.archive.snapshot(start.id))
        except (Exception, KeyboardInterrupt) as error:
            monitor.interrupted = isinstance(error, KeyboardInterrupt) and not monitor.cancelled.is_set()
            if error is not recorder.last_error:
                failure = CANCELLED if isinstance(error, KeyboardInterrupt) else describe(error)
        steps = self.settle(recorder.roots)
        if failure:
            steps.append(failure_outside_passes(steps, start, action, failure))
        return [replace(steps[0], action=action, log=log.text or steps[0].log), *steps[1:]]

    def settle(self, roots: Sequence[PassEvent]) -> list[StepRecord]:
        """Events as steps. Modules are admitted in the order in which they came about."""
        steps: list[StepRecord] = []
        for event in roots:
            self.describe(event, ended=False)
            inner = self.settle(event.children)
            steps += [self.describe(event, ended=True), *inner]
        return steps

    def describe(self, event: PassEvent, ended: bool) -> StepRecord:
        if event not in self._inputs:
            self._inputs[event] = self.archive.admit(event.before, event.parent is None)
        before, after = self._inputs[event], None
        if ended and event.after is not None:
            self.archive.continue_from(before)
            after = self.archive.admit(event.after)
        if after and "target" in event.facts:
            self._facts[before.id, after.id] = event.facts
        code = event.facts.get("code")
        return StepRecord(
            event.name,
            event.depth,
            before,
            after,
            event.seconds,
            event.error,
            event.folded,
            log=event.facts.get("warnings"),
            code=code,
            observed=self._observed(event) if ended else NOTHING_OBSERVED,
        )

    def _observed(self, event: PassEvent) -> PassObservations:
        facts = event.facts
        if "uses" not in facts and (
            tried := [each for each in facts.values() if isinstance(each, TriedPattern)]
        ):
            facts["uses"] = pattern_uses(event.before, tried)
        seen = {name: facts[name] for name in ("fusion_depth", "codegen_seconds", "sources") if name in facts}
        return PassObservations(facts.get("uses", ()), **seen) if facts else NOTHING_OBSERVED

    def schedule_of(self, question: ScheduleQuestion, monitor: Monitor) -> FoundSchedule:
        before, after = (self.archive.snapshot(each.id) for each in (question.before, question.after))
        facts = self._facts.get((question.before.id, question.after.id), {})
        return find_schedule(before, after, question.kernel, question.pass_name, question.target, facts)

    def module(self, module: Module, invocations: Sequence[Invocation]) -> Any:
        return self.archive.snapshot(module.id)

    def hold(self, module: Module, invocations: Sequence[Invocation]) -> Loadable:
        return InMemory(self.archive.snapshot(module.id))

    def export(
        self, module: Module, invocations: Sequence[Invocation], monitor: Monitor, only_tir: bool
    ) -> Serialised:
        mod = self.archive.snapshot(module.id)
        if only_tir:
            mod = tvm.IRModule(
                {name: each for name, each in mod.functions.items() if release.is_kernel(each)}
            )
        return Serialised.of(mod)

    def passes(self) -> tuple[list[PassInfo], dict[str, str]]:
        return catalog.pass_infos(), actions.option_names()

    def close(self) -> None:
        """There is no process to end."""


def origin(title: str) -> Origin:
    return Origin(title, release.VERSION, release.TERM)


def input_step(module: Module) -> StepRecord:
    return StepRecord("input", 0, module, module)


def recorded_action(name: str) -> Action:
    return Action("recorded", name, python=catalog.default_python(name))


def replay(mod: Any, invocations: Sequence[Invocation]) -> Any:
    for invocation in invocations:
        apply = actions.prepare(invocation.action)[1]
        mod = _run_until(apply, mod.clone(), invocation) if invocation.path else apply(mod.clone())
    return mod


def _run_until(apply: Callable[[Any], Any], mod: Any, invocation: Invocation) -> Any:
    seen: list[Any] = []

    def follow(event: PassEvent) -> None:
        if event.after is not None and event.path == invocation.path:
            seen.append(event.after)
            if len(seen) == invocation.occurrence:
                raise KeyboardInterrupt

    try:
        with listening(Recorder(follow)):
            apply(mod)
    except KeyboardInterrupt:
        if len(seen) < invocation.occurrence:
            raise
        return seen[-1]
    raise RunError(f"Running the passes again did not reach {invocation.path[-1]}. Trace the module anew.")


def _note_warnings(event: PassEvent) -> None:
    """Give what TVM has just logged to the pass that was running: this one if it has ended."""
    warnings = output.own.take()[0] if output.own else ""
    owner = event.parent if event.after is None and event.error is None else event
    if warnings and owner:
        owner.facts["warnings"] = f"{owner.facts.get('warnings', '')}\n{warnings}".strip()[-output.LONGEST :]
