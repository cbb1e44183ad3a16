"""How a caller follows long work, and ends it."""

import threading
from collections.abc import Callable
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
