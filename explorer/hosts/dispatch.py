"""Takes a viewer's messages off its host's thread, so that a long command never blocks a query."""

import logging
import threading
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from explorer.model.errors import InputError, RunError
from explorer.views.drawing.vocabulary import Json
from explorer.views.encoding import to_json
from explorer.worker import Monitor

log = logging.getLogger(__name__)


class Dispatcher:
    """A message is `{"id", "request"}`. A reply is JSON text, with the `id` and a `result` or an `error`."""

    def __init__(
        self,
        answer: Callable[[list[Any], Monitor], Any],
        send: Callable[[str], None],
        commands: Collection[str],
    ) -> None:
        self._answer, self._send, self._commands = answer, send, commands
        self._queries = ThreadPoolExecutor(1, "explorer-query")
        self._slow = ThreadPoolExecutor(1, "explorer-command")
        self._cancels: set[threading.Event] = set()

    def receive(self, message: Any) -> None:
        match message:
            case {"request": ["cancel"]}:
                self.cancel()
            case {"id": str(number), "request": [str(kind), *_] as request}:
                monitor = Monitor(lambda text: self._send(to_json({"id": number, "progress": text})))
                if kind in self._commands:
                    self._cancels.add(monitor.cancelled)
                (self._slow if kind in self._commands else self._queries).submit(
                    self._reply, number, request, monitor
                )

    def cancel(self) -> None:
        for cancelled in list(self._cancels):
            cancelled.set()

    def close(self) -> None:
        self.cancel()
        for pool in (self._queries, self._slow):
            pool.shutdown(wait=False, cancel_futures=True)

    def _reply(self, number: str, request: list[Any], monitor: Monitor) -> None:
        try:
            text = to_json({"id": number, "result": self._answer(request, monitor)})
        except Exception as error:
            text = to_json({"id": number, "error": _explain(error)})
        self._cancels.discard(monitor.cancelled)
        self._send(text)


def _explain(error: Exception) -> Json:
    if isinstance(error, InputError | RunError):
        return {
            "message": str(error),
            "line": getattr(error, "line", None),
            "choices": getattr(error, "choices", ()),
        }
    log.error("A request from the viewer failed", exc_info=error)
    return {
        "message": f"Relax Explorer could not answer ({type(error).__name__}: {error}).",
        "line": None,
        "choices": (),
    }
