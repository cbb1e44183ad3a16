"""What token holders have open. It outlives their page, so that a reload loses nothing."""

import functools
import secrets
import threading

from explorer.hosts.server.quota import WorkerQuota
from explorer.hosts.server.settings import settings
from explorer.views.session import Session

# Traces that no page has open, for each worker that the server allows.
SPARE_PER_WORKER = 8

_lock = threading.RLock()
_kept: dict[str, "Work"] = {}


@functools.cache
def quota() -> WorkerQuota:
    return WorkerQuota(settings().workers, settings().idle_seconds)


class Work:
    """One opened trace. It is dropped once no page has held it for the idle limit."""

    def __init__(self) -> None:
        self.key = secrets.token_urlsafe(12)
        self.session: Session | None = None
        self._pages = 0
        self._expiry: threading.Timer | None = None

    def hold(self) -> None:
        with _lock:
            _kept[self.key] = self
            self._pages += 1
            if self._expiry:
                self._expiry.cancel()

    def release(self) -> None:
        with _lock:
            self._pages -= 1
            if self._pages:
                return
            quota().vacate(self)
            _kept[self.key] = _kept.pop(self.key)
            self._expiry = threading.Timer(settings().idle_seconds, self._expire)
            self._expiry.daemon = True
            self._expiry.start()
            spare = [work for work in _kept.values() if not work._pages]
            for work in spare[: -SPARE_PER_WORKER * settings().workers]:
                work._expire()

    def end_worker(self) -> None:
        if self.session and (engine := self.session.workspace.history.engine):
            engine.close()

    def _expire(self) -> None:
        with _lock:
            if not self._pages and self._expiry:
                self._expiry.cancel()
                _kept.pop(self.key, None)


def find(key: str) -> Work | None:
    return _kept.get(key)
