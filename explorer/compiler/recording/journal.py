"""Writes each pass out as it starts and as it ends, so that a crash loses nothing before it."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace

from explorer.compiler.history import FIRST_BRANCH
from explorer.compiler.passes.engine import LocalEngine, input_step, recorded_action
from explorer.compiler.recording.recorder import PassEvent
from explorer.model.trace import Origin, StepRecord
from explorer.tracefile.frames import Writer


class Journal:
    """`deliver` gets whole frames. With a `recorded` origin, the first pass's module becomes the input.

    A recording's frames may go straight to a file, so they are redacted.
    """

    def __init__(
        self, engine: LocalEngine, deliver: Callable[[bytes], object], recorded: Origin | None = None
    ) -> None:
        self._engine = engine
        self._deliver = deliver
        self._recorded = recorded
        self._lines: list[bytes] = []
        self._writer = Writer(engine.archive, self._lines.append, redact=recorded is not None)
        self._keys: dict[object, int] = {}
        self._lock = threading.RLock()
        self._has_input = False

    def observe(self, event: PassEvent) -> None:
        with self._lock:
            step = self._engine.describe(event, ended=event in self._keys)
            if self._recorded and not self._has_input:
                self._has_input = True
                self._begin()
                self.add(input_step(step.before))
            if self._recorded and event.parent is None:
                step = replace(step, action=recorded_action(step.name))
            key = self._keys.setdefault(event, len(self._keys))
            self._writer.step(key, None if event.parent is None else self._keys[event.parent], step)
            self._flush()

    def add(self, step: StepRecord) -> None:
        with self._lock:
            self._writer.step(self._keys.setdefault(object(), len(self._keys)), None, step)
            self._flush()

    def add_to(self, branch: str, steps: Sequence[StepRecord]) -> None:
        with self._lock:
            self._begin()
            self._writer.branch(branch)
            for step in steps:
                self.add(step)
            self._writer.branch(FIRST_BRANCH)

    def _begin(self) -> None:
        if self._recorded and not self._keys:
            self._writer.origin(self._recorded)

    def end(self) -> None:
        if self._keys:
            self._writer.end(FIRST_BRANCH)
            self._flush()

    def _flush(self) -> None:
        self._deliver(b"".join(self._lines))
        self._lines.clear()
