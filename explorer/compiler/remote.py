"""Runs named passes in a worker. Steps arrive as they happen, so they outlive a crash."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from explorer.compiler.invocations import Invocation, failure_outside_passes
from explorer.compiler.kernel_edits import FoundSchedule, ScheduleQuestion
from explorer.compiler.loadable import HeldModule, Loadable, Serialised, portable
from explorer.compiler.passlist import PassInfo
from explorer.model.errors import Cancelled, InputError
from explorer.model.trace import Action, JoinedArchive, Module, Origin, StepRecord
from explorer.tracefile.frames import Reader, StoredArchive
from explorer.worker import Monitor, Worker, WorkerLost

if TYPE_CHECKING:
    from explorer.compiler.passes.engine import LocalEngine
    from explorer.compiler.passes.jobs import EngineHost

HOST_MODULE = "explorer.compiler.passes.jobs"


class RemoteEngine:
    """A pass object cannot travel to a worker, so it alone runs in this process."""

    def __init__(self) -> None:
        self._stored = StoredArchive()
        self.archive = JoinedArchive(self._stored)
        self.lost: WorkerLost | Cancelled | None = None
        self._source: Loadable
        self.worker, self._token = Worker(HOST_MODULE), 0
        self.host: Callable[[Monitor], EngineHost] = self.worker.hold(
            f"{HOST_MODULE}:EngineHost", self._begin
        )
        self._reader = Reader(self._stored)
        self._local: LocalEngine | None = None
        self._local_starts: list[tuple[Action, Module]] = []
        self._passes: tuple[list[PassInfo], dict[str, str]] = [], {}
        self._exported: tuple[Module, Serialised] | None = None
        self._lock = threading.RLock()
        self._last_frame = 0.0

    def open(self, source: Loadable, monitor: Monitor) -> tuple[Origin, StepRecord, tuple[str, ...]]:
        self._source = portable(source)
        try:
            origin, notices = self.host(replace(monitor, deliver=self._feed)).open()
        except WorkerLost as lost:
            raise InputError(f"TVM did not finish loading {source.name}. {lost}") from None
        self._passes = self.host(monitor).passes()
        return origin, self._take("")[0], notices

    def prepare(self, action: Action, given: Any, monitor: Monitor) -> Action:
        if given is not None:
            return self._here().prepare(action, given, monitor)
        with self._lock:
            return self.host(monitor).prepare(action)

    def perform(
        self, start: Module, invocations: Sequence[Invocation], action: Action, given: Any, monitor: Monitor
    ) -> list[StepRecord]:
        self.lost = None
        if given is not None:
            here = self._here()
            held = here.archive.held(start.id) or here.archive.admit(self.module(start, invocations))
            return here.perform(held, invocations, action, given, monitor)
        with self._lock:
            try:
                self._last_frame = time.monotonic()
                action = self.prepare(action, given, monitor)
                if self._is_local(start):
                    self._local_starts.append((action, start))
                host = self.host(replace(monitor, deliver=self._feed))
                host.perform(self.hold(start, invocations), action)
            except (WorkerLost, Cancelled) as lost:
                self.lost = lost
            except KeyboardInterrupt:
                monitor.interrupted, self.lost = True, Cancelled()
            steps = self._take(str(self.lost))
        if self.lost:
            if not any(step.error == str(self.lost) for step in steps):
                steps.append(failure_outside_passes(steps, start, action, str(self.lost)))
            # The worker could not time the pass that it died in.
            waited = time.monotonic() - self._last_frame
            steps = [replace(s, seconds=waited) if s.error == str(self.lost) else s for s in steps]
        return [replace(steps[0], action=action), *steps[1:]]

    def module(self, module: Module, invocations: Sequence[Invocation]) -> Any:
        here = self._here()
        if self._is_local(module):
            return here.module(module, invocations)
        return self.export(module, invocations, Monitor(), False).load()[0]

    def export(
        self, module: Module, invocations: Sequence[Invocation], monitor: Monitor, only_tir: bool
    ) -> Serialised:
        if self._is_local(module):
            return self._here().export(module, invocations, monitor, only_tir)
        with self._lock:
            return self.host(monitor).export(self.hold(module, invocations), only_tir)

    def schedule_of(self, question: ScheduleQuestion, monitor: Monitor) -> FoundSchedule:
        if self._is_local(question.after):
            return self._here().schedule_of(question, monitor)
        with self._lock:
            before = self.hold(question.before, question.to_before)
            return self.host(monitor).schedule_of(
                before, self.hold(question.after, question.to_after), question
            )

    def passes(self) -> tuple[list[PassInfo], dict[str, str]]:
        return self._passes

    def close(self) -> None:
        """End the worker. The steps stay, and the next request starts another."""
        self.worker.close()

    def _begin(self) -> tuple[Loadable, int]:
        self._reader, self._token = Reader(self._stored), self._token + 1
        return self._source, self._token

    def _here(self) -> LocalEngine:
        if self._local is None:
            from explorer.compiler.passes.engine import LocalEngine

            self._local = LocalEngine()
            self.archive.add(self._local.archive)
        return self._local

    def _is_local(self, module: Module) -> bool:
        return self._local is not None and self._local.archive.held(module.id) is not None

    def hold(self, module: Module, invocations: Sequence[Invocation]) -> HeldModule:
        starts = [
            (at, start)
            for at, invocation in enumerate(invocations)
            for action, start in self._local_starts
            if replace(action, python=None) == replace(invocation.action, python=None)
        ]
        at, start = (
            (len(invocations), module) if self._is_local(module) else starts[-1] if starts else (0, None)
        )
        if start and (not self._exported or self._exported[0] is not start):
            self._exported = start, self._here().export(start, (), Monitor(), False)
        source = self._exported[1] if start and self._exported else None
        return HeldModule(
            module.id, self._reader.as_written(module.id), self._token, source, invocations[at:]
        )

    def _feed(self, frames: bytes) -> None:
        for line in frames.splitlines():
            self._reader.feed(line)
        self._last_frame = time.monotonic()

    def _take(self, unfinished: str) -> list[StepRecord]:
        steps = [step for branch in self._reader.branches(unfinished) for step in branch.steps]
        self._reader.forget_steps()
        return steps
