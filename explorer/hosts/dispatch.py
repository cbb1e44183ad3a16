"""Takes a viewer's messages off its host's thread, so that a slow request never blocks a quick one."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from typing import Any

import msgspec

import explorer.hosts.report  # noqa: F401 (registers the handlers)
from explorer.model.errors import Cancelled, InputError, RunError
from explorer.protocol import messages
from explorer.protocol.messages import Answered, Outgoing, Progress, Refusal, Refused, Request
from explorer.worker import Monitor

log = logging.getLogger(__name__)

THREAD_NAME = "explorer-dispatcher"
Answer = Callable[[Request[Any], Monitor], Any]


class Dispatcher:
    """Answers quick and slow requests on a thread each, which ends as soon as it has no more to do.

    The threads are daemons, so that a job under way cannot keep its process from ending.
    A host that delivers only on its own thread gives `lend`, which is called whenever the viewer polls.
    """

    def __init__(
        self, answer: Answer, send: Callable[[str], None], lend: Callable[[], None] = lambda: None
    ) -> None:
        self._answer, self._send, self._lend = answer, send, lend
        # By whether they are slow. A queue is here for as long as its thread runs.
        self._queues: dict[bool, deque[tuple[str, Request[Any], Monitor]]] = {}
        self._lock = threading.Lock()
        self._cancels: set[threading.Event] = set()
        self._closed = False

    def receive(self, text: str) -> None:
        match msgspec.json.decode(text, type=messages.Incoming):
            case messages.Ask(identity, raw):
                try:
                    self._submit(identity, messages.read_request(raw))
                except InputError as error:
                    self.send(Refused(identity, _explain(error)))
            case messages.Poll(identity):
                self._lend()
                self.send(Answered(identity, messages.Done()))
            case messages.Cancel():
                self._cancel()

    def send(self, message: Outgoing) -> None:
        self._send(messages.encode(message).decode())

    def close(self) -> None:
        self._closed = True
        self._cancel()

    def _cancel(self) -> None:
        for cancelled in list(self._cancels):
            cancelled.set()

    def _submit(self, identity: str, request: Request[Any]) -> None:
        monitor = Monitor(lambda text: self.send(Progress(identity, text)))
        if request.slow:
            self._cancels.add(monitor.cancelled)
        with self._lock:
            if request.slow not in self._queues:
                self._queues[request.slow] = deque()
                threading.Thread(
                    target=self._work, args=(request.slow,), name=THREAD_NAME, daemon=True
                ).start()
            self._queues[request.slow].append((identity, request, monitor))

    def _next(self, slow: bool) -> tuple[str, Request[Any], Monitor] | None:
        with self._lock:
            if self._queues[slow] and not self._closed:
                return self._queues[slow].popleft()
            del self._queues[slow]
            return None

    def _work(self, slow: bool) -> None:
        while job := self._next(slow):
            identity, request, monitor = job
            try:
                self.send(Answered(identity, self._answer(request, monitor)))
            except Exception as error:
                self.send(Refused(identity, _explain(error)))
            self._cancels.discard(monitor.cancelled)


def _explain(error: Exception) -> Refusal:
    if isinstance(error, InputError | RunError | Cancelled):
        return Refusal(str(error), getattr(error, "line", None), getattr(error, "choices", ()))
    log.error("A request from the viewer failed", exc_info=error)
    return Refusal(f"Relax Explorer could not answer ({type(error).__name__}: {error}).")
