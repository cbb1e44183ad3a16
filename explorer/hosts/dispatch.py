"""Takes a viewer's messages off its host's thread, so that a slow request never blocks a quick one."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from typing import Any

import msgspec
from cachetools import LRUCache, TTLCache

import explorer.hosts.report  # noqa: F401 (registers the handlers)
from explorer.model.errors import Cancelled, InputError, RunError
from explorer.protocol import messages
from explorer.protocol.editing import FollowJobs
from explorer.protocol.messages import Answered, Outgoing, Progress, Refusal, Refused, Request
from explorer.worker import Monitor

log = logging.getLogger(__name__)

THREAD_NAME = "explorer-dispatcher"
# Replies are kept for a while, in case one has to be sent again.
KEPT_CHARACTERS, KEPT_SECONDS, MOST_REMEMBERED = 2**22, 120, 10_000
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
        # A queue is here for as long as its thread runs.
        self._queues: dict[str, deque[tuple[str, Request[Any], Monitor]]] = {}
        self._lock = threading.Lock()
        self._unanswered: dict[str, tuple[Request[Any], Monitor]] = {}
        self._replies: TTLCache[str, str] = TTLCache(KEPT_CHARACTERS, KEPT_SECONDS, getsizeof=len)
        self._heard: LRUCache[str, bool] = LRUCache(MOST_REMEMBERED)
        self._closed = False

    def receive(self, text: str) -> None:
        match msgspec.json.decode(text, type=messages.Incoming):
            case messages.Ask(identity, raw) if identity not in self._heard:
                self._heard[identity] = False
                try:
                    self._submit(identity, messages.read_request(raw))
                except InputError as error:
                    self._reply(Refused(identity, _explain(error)))
            case messages.Poll(identity, waiting):
                for each in waiting:
                    self._make_good(each)
                self._lend()
                self.send(Answered(identity, messages.Done()))
            case messages.Cancel():
                self.cancel()

    def send(self, message: Outgoing) -> None:
        self._send(messages.encode(message).decode())

    def cancel(self) -> None:
        for request, monitor in list(self._unanswered.values()):
            if request.slow:
                monitor.cancelled.set()

    def close(self) -> None:
        self._closed = True
        for request, monitor in list(self._unanswered.values()):
            if not request.outlives_page:
                monitor.cancelled.set()

    def _make_good(self, identity: str) -> None:
        """Messages keep their order. So a reply is lost if a second poll after it still waits for it."""
        with self._lock:
            is_under_way, reply = identity in self._unanswered, self._replies.get(identity)
        if is_under_way:
            return
        if identity not in self._heard:
            self.send(messages.Unheard(identity))
        elif not self._heard[identity]:
            self._heard[identity] = True
        elif reply is None:
            self.send(Refused(identity, Refusal("The answer was lost on its way here. Try again.")))
        else:
            self._heard[identity] = False
            self._send(reply)

    def _reply(self, message: Answered | Refused) -> None:
        text = messages.encode(message).decode()
        try:
            self._send(text)
        except Exception:
            log.warning("A reply could not be sent, and is kept for the viewer's next poll", exc_info=True)
        with self._lock:
            if len(text) <= KEPT_CHARACTERS:
                self._replies[message.id] = text
            self._unanswered.pop(message.id, None)

    def _submit(self, identity: str, request: Request[Any]) -> None:
        monitor = Monitor(lambda text: None if self._closed else self.send(Progress(identity, text)))
        lane = "following" if isinstance(request, FollowJobs) else "slow" if request.slow else "quick"
        with self._lock:
            self._unanswered[identity] = request, monitor
            if lane not in self._queues:
                self._queues[lane] = deque()
                threading.Thread(target=self._work, args=(lane,), name=THREAD_NAME, daemon=True).start()
            self._queues[lane].append((identity, request, monitor))

    def _next(self, lane: str) -> tuple[str, Request[Any], Monitor] | None:
        with self._lock:
            if self._queues[lane] and not self._closed:
                return self._queues[lane].popleft()
            del self._queues[lane]
            return None

    def _work(self, lane: str) -> None:
        while job := self._next(lane):
            identity, request, monitor = job
            try:
                self._reply(Answered(identity, self._answer(request, monitor)))
            except BaseException as error:  # A pass of the user's may exit, or be interrupted.
                self._reply(Refused(identity, _explain(error)))


def _explain(error: BaseException) -> Refusal:
    error = Cancelled() if isinstance(error, KeyboardInterrupt) else error
    if isinstance(error, InputError | RunError | Cancelled):
        return Refusal(str(error), getattr(error, "line", None), getattr(error, "choices", ()))
    log.error("A request from the viewer failed", exc_info=error)
    return Refusal(f"Relax Explorer could not answer ({type(error).__name__}: {error}).")
