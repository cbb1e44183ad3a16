"""Runs named passes in a worker. Steps arrive as they happen, so they outlive a crash."""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from explorer.compiler.invocations import Invocation, failure_outside_passes
from explorer.compiler.passlist import PassInfo
from explorer.compiler.worker import Monitor, Worker, WorkerLost
from explorer.frontends.source import Source
from explorer.model.errors import InputError
from explorer.model.trace import Action, JoinedArchive, Module, Origin, StepRecord
from explorer.tracefile.frames import Reader, StoredArchive

if TYPE_CHECKING:
    from explorer.compiler.live.engine import LocalEngine

JOBS = "explorer.compiler.live.jobs"


class RemoteEngine:
    """A pass object cannot travel to a worker, so it alone runs in this process."""

    def __init__(self) -> None:
        self._stored = StoredArchive()
        self.archive = JoinedArchive(self._stored)
        self.lost: WorkerLost | None = None
        self._source = Source("")
        self._worker: Worker | None = None
        self._reader = Reader(self._stored)
        self._local: LocalEngine | None = None
        self._local_starts: list[tuple[Action, Module]] = []
        self._passes: tuple[list[PassInfo], dict[str, str]] = [], {}
        self._lock = threading.RLock()
        self._last_frame = 0.0

    def open(self, source: Any, monitor: Monitor) -> tuple[Origin, StepRecord, tuple[str, ...]]:
        if not isinstance(source, Source):
            from explorer.compiler.live import engine
            from explorer.frontends.live import loading

            source = engine.serialise(loading.as_module(source))
        self._source = source
        try:
            origin, notices = self._call("open_source", monitor)
        except WorkerLost as lost:
            raise InputError(f"TVM did not finish loading {source.name}. {lost}") from None
        self._passes = self._call("passes", monitor)
        return origin, self._take("")[0], notices

    def prepare(self, action: Action, given: Any, monitor: Monitor) -> Action:
        return (
            self._call("prepare", monitor, action)
            if given is None
            else self._here().prepare(action, given, monitor)
        )

    def perform(
        self, start: Module, invocations: Sequence[Invocation], action: Action, given: Any, monitor: Monitor
    ) -> list[StepRecord]:
        self.lost = None
        if given is not None:
            here = self._here()
            held = here.archive.held(start.id) or here.archive.admit(self.module(start, invocations))
            return here.perform(held, invocations, action, given, monitor)
        try:
            action = self.prepare(action, given, monitor)
            if self._is_local(start):
                self._local_starts.append((action, start))
            self._call("perform", monitor, self._wanted(start, invocations), action)
        except WorkerLost as lost:
            self.lost = lost
        except KeyboardInterrupt:
            monitor.interrupted, self.lost = True, WorkerLost("cancel", "Cancelled.")
        steps = self._take(str(self.lost))
        if self.lost:
            if not any(step.error == str(self.lost) for step in steps):
                steps.append(failure_outside_passes(steps, start, action, str(self.lost)))
            # The worker could not time the pass that it died in.
            waited = time.monotonic() - self._last_frame
            steps = [replace(s, seconds=waited) if s.error == str(self.lost) else s for s in steps]
        return [replace(steps[0], action=action), *steps[1:]]

    def module(self, module: Module, invocations: Sequence[Invocation]) -> Any:
        from explorer.frontends.live import loading

        if self._is_local(module):
            return self._here().module(module, invocations)
        return loading.load(self.export(module, invocations, Monitor(), False))[0]

    def export(
        self, module: Module, invocations: Sequence[Invocation], monitor: Monitor, only_tir: bool
    ) -> Source:
        if self._is_local(module):
            return self._here().export(module, invocations, monitor, only_tir)
        return self._call("export", monitor, self._wanted(module, invocations), only_tir)

    def passes(self) -> tuple[list[PassInfo], dict[str, str]]:
        return self._passes

    @property
    def running(self) -> bool:
        return self._worker is not None and self._worker.alive

    def close(self) -> None:
        """End the worker. The steps stay, and the next request starts another."""
        if self._worker is not None:
            self._worker.close()

    def _here(self) -> LocalEngine:
        if self._local is None:
            from explorer.compiler.live.engine import LocalEngine

            self._local = LocalEngine()
            self.archive.add(self._local.archive)
        return self._local

    def _is_local(self, module: Module) -> bool:
        return self._local is not None and self._local.archive.held(module.id) is not None

    def _wanted(
        self, module: Module, invocations: Sequence[Invocation]
    ) -> tuple[int, int | None, Source | None, Sequence[Invocation]]:
        if self.running and (theirs := self._reader.as_written(module.id)) is not None:
            return module.id, theirs, None, ()
        starts = [
            (at, start)
            for at, invocation in enumerate(invocations)
            for action, start in self._local_starts
            if action is invocation.action
        ]
        at, start = (
            (len(invocations), module) if self._is_local(module) else starts[-1] if starts else (0, None)
        )
        return (
            module.id,
            None,
            self._here().export(start, (), Monitor(), False) if start else None,
            invocations[at:],
        )

    def _call(self, job: str, monitor: Monitor, *args: Any) -> Any:
        with self._lock:
            self._last_frame = time.monotonic()
            if self._worker is None or not self._worker.alive:
                self.close()
                self._worker, self._reader = Worker(monitor.memory), Reader(self._stored)
                self._worker.call(f"{JOBS}:begin", self._source, monitor=monitor)
            return self._worker.call(f"{JOBS}:{job}", *args, on_event=self._feed, monitor=monitor)

    def _feed(self, frames: bytes) -> None:
        for line in frames.splitlines():
            self._reader.feed(line)
        self._last_frame = time.monotonic()

    def _take(self, unfinished: str) -> list[StepRecord]:
        steps = [step for branch in self._reader.branches(unfinished) for step in branch.steps]
        self._reader.forget_steps()
        return steps
