"""Records the passes and schedules of the user's own code."""

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from explorer.compiler.compat import patches, schedule_inputs
from explorer.compiler.history import FIRST_BRANCH, History, link_recorded
from explorer.compiler.passes import schedules
from explorer.compiler.passes.engine import LocalEngine, input_step, origin, recorded_action
from explorer.compiler.recording import hooks
from explorer.compiler.recording.journal import Journal
from explorer.compiler.recording.recorder import PassEvent, Recorder
from explorer.model.trace import Action, Branch, Contents, StepRecord

MOST_SCHEDULES = 32


class Recording:
    """With `deliver`, each pass is written out as it runs; without, nothing is extracted until asked."""

    def __init__(self, title: str, deliver: Callable[[bytes], object] | None = None) -> None:
        self.engine = LocalEngine()
        self.origin = origin(title)
        self.journal = deliver and Journal(self.engine, deliver, self.origin)
        self.recorder = Recorder(observe := self._observe if self.journal else None, True, observe)
        self._process = os.getpid()
        self._replayed: dict[tuple[int, int], list[StepRecord]] = {}
        self._schedules: list[tuple[Any, Any]] = []
        self._written: dict[str, int] = {}

    @property
    def is_empty(self) -> bool:
        return not self.recorder.roots and not self._schedule_branches()

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        schedule_inputs.listeners.append(self._on_schedule)
        try:
            with hooks.listening(self.recorder):
                yield
        finally:
            schedule_inputs.listeners.remove(self._on_schedule)
            self._write_schedules()
            # What the script does to them from now on is no part of the recording.
            self._schedules = [(start, each.copy()) for start, each in self._schedules]

    def history(self) -> History:
        steps = self.engine.settle(list(self.recorder.roots))
        steps = [
            replace(step, action=recorded_action(step.name)) if step.depth == 0 else step for step in steps
        ]
        linked = link_recorded([input_step(steps[0].before), *steps]) if steps else ()
        others = self._schedule_branches()
        branches = (Branch(FIRST_BRANCH, linked), *others) if linked or not others else others
        contents = Contents(self.origin, self.engine.archive, branches, branches[0].name, patches.notices())
        return History(contents, self.engine)

    def _on_schedule(self, start: Any, schedule: Any) -> None:
        if not self.recorder.depth() and len(self._schedules) < MOST_SCHEDULES:
            self._schedules.append((start, schedule))

    def _schedule_branches(self) -> tuple[Branch, ...]:
        """Each is a branch of its own, so that the passes keep their numbers."""
        branches = []
        for number, (start, schedule) in enumerate(self._schedules, 1):
            key = number, len(schedule.trace.insts)
            if key not in self._replayed:
                self._replayed[key] = steps = [input_step(self.engine.archive.admit(start))]
                for each in schedules.primitives(start, schedule.trace):
                    before, action = steps[-1].result, None if steps[1:] else Action("schedule", "")
                    self.engine.archive.continue_from(before)
                    after = self.engine.archive.admit(each.after)
                    steps.append(
                        StepRecord(each.name, 0, before, after, each.seconds, action=action, code=each.code)
                    )
            if self._replayed[key][1:]:
                branches.append(Branch(f"schedule {number}", tuple(self._replayed[key])))
        return tuple(branches)

    def _write_schedules(self) -> None:
        for branch in self._schedule_branches() if self.journal else ():
            assert self.journal
            self.journal.add_to(branch.name, branch.steps[self._written.get(branch.name, 0) :])
            self._written[branch.name] = len(branch.steps)

    def _observe(self, event: PassEvent) -> None:
        if self.journal and os.getpid() == self._process:  # A forked child must not write to our stream.
            if event.parent is None:  # Running what is being built may well crash.
                self._write_schedules()
            self.journal.observe(event)
