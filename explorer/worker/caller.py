"""The caller's side: it sends a job, relays its progress, and reports how its process was lost."""

from __future__ import annotations

import contextlib
import importlib
import pickle
import queue
import signal
import threading
import time
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Concatenate, Literal, ParamSpec, Self, TypeVar

from explorer.model.errors import RunError
from explorer.worker import child, processes
from explorer.worker.monitor import Monitor, Position

P = ParamSpec("P")
R = TypeVar("R")
Job = Callable[Concatenate[Monitor, P], R]
Cause = Literal["crash", "timeout", "cancel"]

POLL_SECONDS = 0.05
GRACE_SECONDS = 2.0


@dataclass(frozen=True)
class _NamedJob:
    module: str
    name: str

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return getattr(importlib.import_module(self.module), self.name)(*args, **keywords)


class Jobs:
    """Stands for a module that imports TVM, in a caller that must not.

    Import the module itself under TYPE_CHECKING, so that each job's arguments and result are checked.
    """

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> _NamedJob:
        return _NamedJob(self._module, name)


class WorkerLost(RunError):
    """`doing` is the job's last progress, `position` its last mark, and `status` how its process ended."""

    def __init__(
        self, cause: Cause = "cancel", message: str = "Cancelled.", status: int | None = None
    ) -> None:
        super().__init__(message)
        self.cause, self.status = cause, status
        self.doing = "Starting"
        self.position: Position = ()


class WorkerProcess:
    """One process, for as long as it lives."""

    def __init__(self, preload: str, memory: int | None) -> None:
        self._process = processes.start(preload)
        self._memory = child.memory_cap(memory)
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._pump = threading.Thread(
            target=child.pump, args=(self._process.replies, self._inbox), daemon=True
        )
        self._pump.start()
        self._finalizer = weakref.finalize(self, self._process.kill)
        self._send(pickle.dumps(child.Surroundings.here(self._memory)))

    @property
    def alive(self) -> bool:
        return self._finalizer.alive and not self._process.ended()

    def close(self) -> None:
        self._finalizer()

    def call(self, job: Job[P, R], monitor: Monitor, /, *args: P.args, **keywords: P.kwargs) -> R:
        request = pickle.dumps((job, args, keywords), pickle.HIGHEST_PROTOCOL)
        last: dict[str, Any] = {}
        try:
            self._send(request)
            kind, value = self._wait(monitor, last)
        except BaseException as error:
            self.close()
            if isinstance(error, WorkerLost):
                error.doing, error.position = last.get("progress", error.doing), last.get("mark", ())
            raise
        if kind == "error":
            raise value
        return value

    def _send(self, data: bytes) -> None:
        with contextlib.suppress(OSError, ValueError):  # Waiting for the reply reports its death.
            self._process.requests.write(data)
            self._process.requests.flush()

    def _wait(self, monitor: Monitor, last: dict[str, Any]) -> tuple[str, Any]:
        deadline = None  # The time limit is the job's, and does not count the import of TVM.
        while not monitor.cancelled.is_set():
            match self._receive():
                case None:
                    raise self._crash()
                case ("started", _) if monitor.timeout is not None:
                    deadline = time.monotonic() + monitor.timeout
                case ("progress" | "deliver" | "mark" as kind, value):
                    last[kind] = value
                    getattr(monitor, kind)(value)
                case ("result" | "error" as kind, value):
                    return kind, value
            if deadline is not None and time.monotonic() > deadline:
                raise WorkerLost("timeout", f"Stopped at the time limit of {monitor.timeout:g} s.")
        raise WorkerLost

    def _receive(self) -> tuple[str, Any] | None:
        try:
            return self._inbox.get(timeout=POLL_SECONDS)
        except queue.Empty:
            if self._process.ended():  # A process that it started may hold the pipe open.
                self.close()
                self._pump.join(GRACE_SECONDS)
                self._inbox.put(None)
            return "idle", None

    def _crash(self) -> WorkerLost:
        self._process.ended(GRACE_SECONDS)
        self.close()
        status = self._process.status
        capped = f" Its memory is capped at {self._memory >> 20} MiB." if self._memory else ""
        return WorkerLost("crash", _describe_exit(status) + capped, status)


class Worker:
    """Starts a process when it is first needed, and another whenever that one has gone.

    `jobs` is imported ahead of the process where it can be, and `prepare` sets each new process up.
    """

    def __init__(self, jobs: Any, prepare: Callable[[WorkerProcess, Monitor], object] | None = None) -> None:
        self._module: str = jobs._module
        self._prepare = prepare
        self._process: WorkerProcess | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._process is not None:
            self._process.close()

    def process(self, monitor: Monitor) -> WorkerProcess:
        """For a job whose arguments hold only in the process that is alive now."""
        if self._process is None or not self._process.alive:
            self.close()
            self._process = WorkerProcess(self._module, monitor.memory)
            try:
                if self._prepare:
                    self._prepare(self._process, monitor)
            except BaseException:
                self.close()
                raise
        return self._process

    def call(self, job: Job[P, R], monitor: Monitor, /, *args: P.args, **keywords: P.kwargs) -> R:
        return self.process(monitor).call(job, monitor, *args, **keywords)


def run_job(job: Job[P, R], monitor: Monitor, /, *args: P.args, **keywords: P.kwargs) -> R:
    """One job, in a process of its own."""
    assert isinstance(job, _NamedJob)
    with Worker(Jobs(job.module)) as worker:
        return worker.call(job, monitor, *args, **keywords)


def _describe_exit(status: int | None) -> str:
    if status is None:
        return "The process was lost, along with the server that started it."
    if status >= 0:
        return f"The process ended with status {status}."
    name = next((each.name for each in signal.Signals if each == -status), f"signal {-status}")
    return f"The process crashed with {name} ({signal.strsignal(-status)})."
