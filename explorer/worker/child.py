"""The worker's side: it takes its caller's surroundings, and runs jobs until the caller goes."""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import traceback
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, Self

from explorer.model.errors import InputError, RunError, describe
from explorer.worker.monitor import Monitor


@dataclass(frozen=True)
class Surroundings:
    """What a forked worker would otherwise have as it was when its server started."""

    environment: dict[str, str]
    folder: Path
    memory: int | None

    @classmethod
    def here(cls, memory: int | None) -> Self:
        return cls(dict(os.environ), Path.cwd(), memory)

    def adopt(self) -> None:
        os.environ.clear()
        os.environ.update(self.environment)
        os.chdir(self.folder)
        if sys.platform == "linux" and self.memory:
            import resource

            resource.setrlimit(resource.RLIMIT_DATA, (self.memory, self.memory))


def memory_cap(wanted: int | None) -> int | None:
    """Never above the limit that this process has. Only Linux can cap a process's data."""
    if sys.platform == "linux" and wanted:
        import resource

        limit, _ = resource.getrlimit(resource.RLIMIT_DATA)
        return wanted if limit == resource.RLIM_INFINITY else min(wanted, limit)
    return None


def kill_family(leader: int) -> None:
    """A worker, with the compilers and other programs that it started."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(leader)], capture_output=True, check=False)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)


def pump(stream: IO[bytes], inbox: queue.SimpleQueue[Any]) -> None:
    """Messages into a queue, and then None."""
    try:
        with stream, contextlib.suppress(EOFError, ConnectionError, pickle.UnpicklingError):
            while True:
                inbox.put(pickle.load(stream))
    finally:
        inbox.put(None)


def main() -> None:
    """A spawned worker talks over its standard input and output."""
    serve(os.dup(0), os.dup(1))


def serve(requests: int, replies: int) -> None:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    outbox, lock = os.fdopen(replies, "wb"), threading.Lock()

    def listen() -> None:
        try:
            pump(os.fdopen(requests, "rb"), inbox)
        finally:
            kill_family(os.getpid())  # The caller has gone, perhaps in the middle of a job.

    def send(kind: str, value: object) -> None:
        data = pickle.dumps((kind, value), pickle.HIGHEST_PROTOCOL)
        with lock:
            try:
                outbox.write(data)
                outbox.flush()
            except OSError:
                kill_family(os.getpid())

    threading.Thread(target=listen, daemon=True).start()
    monitor = Monitor(partial(send, "progress"), deliver=partial(send, "deliver"), mark=partial(send, "mark"))
    if surroundings := inbox.get():
        surroundings.adopt()
        while request := inbox.get():
            job, args, keywords = request
            try:
                __import__(job.module)
                send("started", None)
                send("result", job(monitor, *args, **keywords))
            except Exception as error:
                send("error", _for_caller(error))
    kill_family(os.getpid())


def _for_caller(error: Exception) -> Exception:
    """The message is the cause. The traceback is a note, which only an uncaught error shows."""
    if isinstance(error, InputError | RunError):
        return error
    failure = RunError("The worker ran out of memory." if isinstance(error, MemoryError) else describe(error))
    failure.add_note("In the worker:\n" + "".join(traceback.format_tb(error.__traceback__)).rstrip())
    return failure
