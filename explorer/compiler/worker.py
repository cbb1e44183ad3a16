"""A process that may crash or hang in place of its caller. All risky TVM work goes through it."""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
import traceback
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import IO, Any, Self

from explorer.compiler.versions import check_installed
from explorer.model.errors import InputError, RunError

POLL_SECONDS = 0.05
START = "import json, sys; sys.path[:] = json.loads(sys.argv[1]); import {0}; {0}.serve(int(sys.argv[2]))"

Emit = Callable[[Any], None]


@dataclass
class Monitor:
    """How a caller follows long work and ends it. `timeout` is in seconds, for each job."""

    progress: Callable[[str], None] = lambda _: None
    timeout: float | None = None
    memory: int | None = None
    cancelled: threading.Event = field(default_factory=threading.Event)
    interrupted: bool = False


class WorkerLost(RunError):
    """The worker is gone. `cause` is "crash", "timeout" or "cancel"."""

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(message)
        self.cause = cause


class Worker:
    """Runs jobs named "module:function", each called with an `emit` function and its arguments."""

    def __init__(self, memory: int | None = None, env: Mapping[str, str] | None = None) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", START.format(__name__), json.dumps(sys.path), str(memory or 0)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **(env or {})},
            start_new_session=True,
        )
        self._memory = memory
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._finalizer = weakref.finalize(self, _kill, self._process)
        threading.Thread(target=_pump, args=(self._process.stdout, self._inbox), daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def close(self) -> None:
        self._finalizer()

    def call(self, job: str, *args: Any, on_event: Emit | None = None, monitor: Monitor | None = None) -> Any:
        """Events that are plain strings go to the watch as progress, the rest to `on_event`."""
        monitor = monitor or Monitor()
        try:
            assert self._process.stdin is not None
            with contextlib.suppress(BrokenPipeError, ValueError):  # Its death is reported below.
                pickle.dump((job, args), self._process.stdin, pickle.HIGHEST_PROTOCOL)
                self._process.stdin.flush()
            kind, value = self._wait(on_event, monitor)
        except BaseException:
            self.close()
            raise
        if kind == "error":
            raise value
        return value

    def _wait(self, on_event: Emit | None, monitor: Monitor) -> tuple[str, Any]:
        started = time.monotonic()
        while True:
            if monitor.cancelled.is_set():
                raise WorkerLost("cancel", "Cancelled.")
            try:
                message = self._inbox.get(timeout=POLL_SECONDS)
            except queue.Empty:
                message = ("idle", None)
            match message:
                case None:
                    raise WorkerLost("crash", self._obituary())
                case ("event", str(text)):
                    monitor.progress(text)
                case ("event", event) if on_event:
                    on_event(event)
                case ("started", _):
                    started = time.monotonic()
                case ("result" | "error", _):
                    return message
            if monitor.timeout is not None and time.monotonic() - started > monitor.timeout:
                raise WorkerLost("timeout", f"Stopped at the time limit of {monitor.timeout:g} s.")

    def _obituary(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        self.close()
        capped = f" Its memory is capped at {self._memory >> 20} MiB." if self._memory else ""
        return describe_exit(self._process.returncode) + capped


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"The process ended with status {code}."
    return f"The process crashed with {signal.Signals(-code).name} ({signal.strsignal(-code)})."


def run_job(job: str, *args: Any, on_event: Emit | None = None, monitor: Monitor | None = None) -> Any:
    """One job in a worker of its own."""
    with Worker(monitor.memory if monitor else None) as worker:
        return worker.call(job, *args, on_event=on_event, monitor=monitor)


def _kill(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL)  # The group includes compilers that it started.
        process.kill()
    process.wait()
    with contextlib.suppress(BrokenPipeError):
        assert process.stdin is not None
        process.stdin.close()


def _pump(stream: IO[bytes], inbox: queue.SimpleQueue[Any], at_end: Callable[[], None] | None = None) -> None:
    with stream, contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            inbox.put(pickle.load(stream))
    inbox.put(None)
    if at_end:
        at_end()


def serve(memory: int) -> None:
    """The worker's side. It ends when its parent does, even in the middle of a job."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if memory:
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_pump, args=(requests, inbox, lambda: os._exit(0)), daemon=True).start()
    lock = threading.Lock()

    def send(kind: str, value: Any) -> None:
        data = pickle.dumps((kind, value), pickle.HIGHEST_PROTOCOL)
        with lock:
            replies.write(data)
            replies.flush()

    while request := inbox.get():
        module, _, name = request[0].partition(":")
        try:
            check_installed()
            job = getattr(importlib.import_module(module), name)
            send("started", None)
            send("result", job(lambda event: send("event", event), *request[1]))
        except (InputError, RunError) as error:
            send("error", error)
        except MemoryError:
            send("error", RunError("The worker ran out of memory."))
        except Exception:
            send("error", RunError(traceback.format_exc()))
