"""Caps how many visitors have a worker, and ends the workers of those who are idle."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from explorer.model.errors import InputError


@dataclass
class _Holder:
    release: Callable[[], None]
    idle_since: float | None = None


class WorkerQuota:
    """A visitor who loses a seat loses nothing else: the next command replays the passes in a new worker."""

    def __init__(self, most: int, idle_seconds: float) -> None:
        self._most, self._idle_seconds = most, idle_seconds
        self._holders: dict[object, _Holder] = {}
        self._lock = threading.Lock()
        threading.Thread(target=self._reap, daemon=True).start()

    @contextlib.contextmanager
    def occupied(self, visitor: object, release: Callable[[], None]) -> Iterator[None]:
        with self._lock:
            if visitor not in self._holders and len(self._holders) >= self._most:
                idle = {
                    key: holder.idle_since
                    for key, holder in self._holders.items()
                    if holder.idle_since is not None
                }
                if not idle:
                    raise InputError(
                        f"All {self._most} of this server's workers are busy. Try again in a moment."
                    )
                self._holders.pop(min(idle, key=lambda key: idle[key])).release()
            holder = self._holders[visitor] = _Holder(release)
        try:
            yield
        finally:
            holder.idle_since = time.monotonic()

    def vacate(self, visitor: object) -> None:
        with self._lock:
            if holder := self._holders.pop(visitor, None):
                holder.release()

    def _reap(self) -> None:
        while True:
            time.sleep(max(self._idle_seconds / 4, 0.1))
            with self._lock:
                for visitor, holder in list(self._holders.items()):
                    if (
                        holder.idle_since is not None
                        and time.monotonic() - holder.idle_since > self._idle_seconds
                    ):
                        self._holders.pop(visitor).release()
