"""Caps how many open traces have a worker, and ends the workers that are idle."""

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
    """Whoever loses a worker loses nothing else: the next command replays the passes in a new one."""

    def __init__(self, most: int, idle_seconds: float) -> None:
        self._most, self._idle_seconds = most, idle_seconds
        self._holders: dict[object, _Holder] = {}
        self._lock = threading.Lock()
        threading.Thread(target=self._reap, daemon=True).start()

    @contextlib.contextmanager
    def occupied(self, owner: object, release: Callable[[], None]) -> Iterator[None]:
        with self._lock:
            if owner not in self._holders and len(self._holders) >= self._most:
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
            holder = self._holders[owner] = _Holder(release)
        try:
            yield
        finally:
            holder.idle_since = time.monotonic()

    def vacate(self, owner: object) -> None:
        with self._lock:
            if holder := self._holders.pop(owner, None):
                holder.release()

    def _reap(self) -> None:
        while True:
            time.sleep(max(self._idle_seconds / 4, 0.1))
            with self._lock:
                for owner, holder in list(self._holders.items()):
                    if (
                        holder.idle_since is not None
                        and time.monotonic() - holder.idle_since > self._idle_seconds
                    ):
                        self._holders.pop(owner).release()
