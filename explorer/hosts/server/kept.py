"""What token holders have open. It outlives their page, so that a reload loses nothing."""

import functools
import secrets
import threading

from cachetools import LRUCache

from explorer.hosts.server.quota import WorkerQuota
from explorer.hosts.server.recipes import Recipe
from explorer.hosts.server.settings import settings
from explorer.views.session import Session

# Traces that no page has open, for each worker that the server allows.
SPARE_PER_WORKER = 8
# For the recipes of traces that have been dropped. They hold pasted text and uploads.
RECIPE_BYTES = 2**30

_lock = threading.RLock()
_kept: dict[str, "Work"] = {}
_recipes: LRUCache[str, Recipe] = LRUCache(RECIPE_BYTES, lambda each: min(each.size + 2**16, RECIPE_BYTES))


@functools.cache
def quota() -> WorkerQuota:
    return WorkerQuota(settings().workers, settings().idle_seconds)


class Work:
    """One opened trace. Once no page has held it for the idle limit, only its recipe is kept."""

    def __init__(self, recipe: Recipe, key: str | None = None) -> None:
        self.recipe, self.key = recipe, key or secrets.token_urlsafe(12)
        self.session: Session | None = None
        self._pages = 0
        self._expiry: threading.Timer | None = None

    def hold(self) -> None:
        with _lock:
            _kept[self.key] = self
            _recipes.pop(self.key, None)
            self._pages += 1
            if self._expiry:
                self._expiry.cancel()

    def release(self) -> None:
        with _lock:
            self._pages -= 1
            if self._pages:
                return
            if not (self.session and self.session.jobs):  # A job may go on until the trace is dropped.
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
                if _kept.pop(self.key, None) and self.session:
                    self.session.cancel_jobs()
                    quota().vacate(self)
                    _recipes[self.key] = self.recipe


def find(key: str) -> Work | None:
    """One that has been dropped comes with no session."""
    with _lock:
        return _kept.get(key) or (Work(_recipes[key], key) if key in _recipes else None)
