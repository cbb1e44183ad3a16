"""How a caller follows long work, and ends it."""

import contextlib
import ctypes
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

# Where a job is, such as ("kernel", name). The report of a crash holds the last one.
Position = tuple[str, ...]
# In seconds, for the work that has a time limit unless it is given one.
DEFAULT_TIMEOUT = 300.0


def _ignore(_: object) -> None:
    pass


@dataclass
class Monitor:
    """A job in a worker gets one too, whose calls reach the caller's.

    `deliver` takes frames of a trace. `timeout` is in seconds, for each job, and `memory` in bytes.
    """

    progress: Callable[[str], None] = _ignore
    timeout: float | None = None
    memory: int | None = None
    deliver: Callable[[bytes], None] = _ignore
    mark: Callable[[Position], None] = _ignore
    cancelled: threading.Event = field(default_factory=threading.Event)
    interrupted: bool = False


@contextlib.contextmanager
def interrupted_on_cancel(monitor: Monitor) -> Iterator[None]:
    """Raise KeyboardInterrupt in this thread if the work is cancelled.

    It ends a loop in the user's Python.
    """
    thread, lock, is_over = ctypes.c_ulong(threading.get_ident()), threading.Lock(), threading.Event()

    def watch() -> None:
        while not is_over.wait(0.2):
            with lock:
                if monitor.cancelled.is_set() and not is_over.is_set():
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(KeyboardInterrupt))
                    return

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        with lock:
            is_over.set()
