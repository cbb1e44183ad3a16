"""The worker's side: it takes its caller's environment, and runs jobs until the caller goes."""

import contextlib
import copyreg
import mmap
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
from explorer.worker import output
from explorer.worker.monitor import Monitor

# The objects that this worker keeps between calls, by the names of their classes.
held: dict[str, Any] = {}


@dataclass(frozen=True)
class Job:
    """Calls the function `name`, or a `method` of the object that is held for the class `name`."""

    module: str
    name: str
    method: str | None = None

    def __call__(self, monitor: Monitor, /, *args: Any, **keywords: Any) -> Any:
        if self.method and self.method != "__init__":
            return getattr(held[self.name], self.method)(*args, **keywords)
        result = getattr(sys.modules[self.module], self.name)(monitor, *args, **keywords)
        if self.method:
            held[self.name] = result
        return None if self.method else result


@dataclass(frozen=True)
class Environment:
    """What a forked worker would otherwise have as it was when its server started."""

    variables: dict[str, str]
    folder: Path
    memory: int | None
    writes_to_file: bool

    @classmethod
    def here(cls, memory: int | None, writes_to_file: bool) -> Self:
        return cls(dict(os.environ), Path.cwd(), memory, writes_to_file)

    def adopt(self) -> None:
        os.environ.clear()
        os.environ.update(self.variables)
        os.chdir(self.folder)
        output.own = output.WorkerOutput(2) if self.writes_to_file else None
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


def data_bytes(pid: int) -> int:
    """Return how much of the memory that Linux caps a process is using."""
    with contextlib.suppress(OSError):
        return int(Path(f"/proc/{pid}/statm").read_text().split()[5]) * mmap.PAGESIZE
    return 0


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
        if string := getattr(sys.modules.get("tvm_ffi.core"), "String", None):
            # TVM's own strings would make the caller import it, and with 0.25 crash it when they are freed.
            copyreg.pickle(string, lambda text: (str, (str(text),)))
        data = pickle.dumps((kind, value), pickle.HIGHEST_PROTOCOL)
        with lock:
            try:
                outbox.write(data)
                outbox.flush()
            except OSError:
                kill_family(os.getpid())

    threading.Thread(target=listen, daemon=True).start()
    monitor = Monitor(partial(send, "progress"), deliver=partial(send, "deliver"), mark=partial(send, "mark"))
    if environment := inbox.get():
        environment.adopt()
        while request := inbox.get():
            job, args, keywords = request
            try:
                __import__(job.module)
                send("started", os.getpid())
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
