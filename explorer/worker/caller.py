"""The caller's side: it sends a job, relays its progress, and reports how its process was lost."""

from __future__ import annotations

import contextlib
import functools
import os
import pickle
import queue
import signal
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from explorer.model.errors import Cancelled, RunError
from explorer.worker import child, output, processes
from explorer.worker.monitor import Monitor, Position

POLL_SECONDS = 0.05
GRACE_SECONDS = 2.0
# A worker's memory is only sampled, so this share of its cap counts as having reached it.
NEARLY = 0.85


class Jobs:
    """Stands for a module that imports TVM. Each call of one of its functions runs in a new worker.

    Import the module itself under TYPE_CHECKING, so that each job's arguments and result are checked.
    """

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def run(monitor: Monitor, /, *args: Any, **keywords: Any) -> Any:
            with contextlib.closing(_Process(self._module, monitor.memory)) as process:
                return process.call(child.Job(self._module, name), monitor, *args, **keywords)

        return run


class WorkerLost(RunError):
    """`doing` is the job's last progress, `position` its last mark, and `status` how its process ended."""

    def __init__(self, cause: Literal["crash", "timeout"], message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.cause, self.status = cause, status
        self.doing = "Starting"
        self.position: Position = ()


class _Process:
    """One process, for as long as it lives."""

    def __init__(self, preload: str, memory: int | None) -> None:
        self._output, self._warnings = output.for_a_new_worker(), ""
        self._process = processes.start(preload, self._output.descriptor if self._output else 2)
        self._memory, self._most_used, self._pid = child.memory_cap(memory), 0, 0
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._pump = threading.Thread(
            target=child.pump, args=(self._process.replies, self._inbox), daemon=True
        )
        self._pump.start()
        self._finalizer = weakref.finalize(self, self._process.kill)
        self._send(pickle.dumps(child.Environment.here(self._memory, self._output is not None)))

    @property
    def alive(self) -> bool:
        return self._finalizer.alive and not self._process.ended()

    def close(self) -> None:
        self._finalizer()

    def call(self, job: child.Job, monitor: Monitor, /, *args: Any, **keywords: Any) -> Any:
        request = pickle.dumps((job, args, keywords), pickle.HIGHEST_PROTOCOL)
        last: dict[str, Any] = {}
        self._warnings = ""
        try:
            self._send(request)
            kind, value = self._wait(monitor, last)
        except BaseException as error:
            self.close()
            if isinstance(error, WorkerLost):
                error.doing, error.position = last.get("progress", error.doing), last.get("mark", ())
            raise
        finally:
            self._pass_on(whole=True)
        if kind == "error":
            raise value
        return value

    def _pass_on(self, whole: bool = False) -> None:
        if self._output:
            warnings, rest = self._output.take(whole)
            self._warnings = warnings or self._warnings
            with contextlib.suppress(OSError):
                while rest:
                    rest = rest[os.write(2, rest) :]

    def _send(self, data: bytes) -> None:
        with contextlib.suppress(OSError, ValueError):  # Waiting for the reply reports its death.
            self._process.requests.write(data)
            self._process.requests.flush()

    def _wait(self, monitor: Monitor, last: dict[str, Any]) -> tuple[str, Any]:
        deadline = None  # The time limit is the job's, and does not count the import of TVM.
        while not monitor.cancelled.is_set():
            self._pass_on()
            match self._receive():
                case None:
                    raise self._crash()
                case ("started", pid):
                    self._pid = pid
                    deadline = None if monitor.timeout is None else time.monotonic() + monitor.timeout
                case ("progress" | "deliver" | "mark" as kind, value):
                    last[kind] = value
                    getattr(monitor, kind)(value)
                case ("result" | "error" as kind, value):
                    return kind, value
            if deadline is not None and time.monotonic() > deadline:
                raise WorkerLost("timeout", f"Stopped at the time limit of {monitor.timeout:g} s.")
        raise Cancelled

    def _receive(self) -> tuple[str, Any] | None:
        try:
            return self._inbox.get(timeout=POLL_SECONDS)
        except queue.Empty:
            if self._memory:
                self._most_used = max(self._most_used, child.data_bytes(self._pid))
            if self._process.ended():  # A process that it started may hold the pipe open.
                self.close()
                self._pump.join(GRACE_SECONDS)
                self._inbox.put(None)
            return "idle", None

    def _crash(self) -> WorkerLost:
        self._process.ended(GRACE_SECONDS)
        self.close()
        status = self._process.status
        is_reached = self._memory and self._most_used > NEARLY * self._memory
        capped = f" It had reached its memory cap of {(self._memory or 0) >> 20} MiB." * bool(is_reached)
        self._pass_on(whole=True)
        warned = f" TVM's last message was: {self._warnings.splitlines()[-1]}" if self._warnings else ""
        return WorkerLost("crash", _describe_exit(status) + capped + warned, status)


class Worker:
    """A process that keeps objects between calls. It starts when first needed, and again if it has gone.

    The module `preload` is imported ahead of the process where that is possible.
    """

    def __init__(self, preload: str) -> None:
        self._preload = preload
        self._process: _Process | None = None
        self._made: set[str] = set()

    def close(self) -> None:
        if self._process is not None:
            self._process.close()

    def hold(self, path: str, arguments: Callable[[], Sequence[Any]] = tuple) -> Callable[[Monitor], Any]:
        """Return a function that gives a proxy for an instance of the class at `path`, as `module:Class`.

        Each new process makes the instance from its monitor and `arguments()`.
        """
        module, _, name = path.partition(":")

        def proxy(monitor: Monitor) -> _Proxy:
            if self._process is None or not self._process.alive:
                self.close()
                self._process, self._made = _Process(self._preload, monitor.memory), set()
            if path not in self._made:
                self._process.call(child.Job(module, name, "__init__"), monitor, *arguments())
                self._made.add(path)
            return _Proxy(self._process, child.Job(module, name), monitor)

        return proxy


@dataclass(frozen=True)
class _Proxy:
    _process: _Process
    _owner: child.Job
    _monitor: Monitor

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return functools.partial(self._process.call, replace(self._owner, method=method), self._monitor)


def _describe_exit(status: int | None) -> str:
    if status is None:
        return "The process was lost, along with the server that started it."
    if status >= 0:
        return f"The process ended with status {status}."
    name = next((each.name for each in signal.Signals if each == -status), f"signal {-status}")
    if name in ("SIGKILL", "SIGTERM"):
        return f"The process was ended with {name}, by another program or by the system for lack of memory."
    return f"The process crashed with {name} ({signal.strsignal(-status)})."
