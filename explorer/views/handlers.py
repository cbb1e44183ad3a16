"""Which function answers each request, and which requests a report is to answer ahead of time."""

from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

from explorer.model.errors import InputError, RunError
from explorer.protocol.messages import R, Request
from explorer.views.wording.troubles import with_lead
from explorer.worker import Monitor

C = TypeVar("C")
Q = TypeVar("Q", bound=Request[Any])


class Handlers(Generic[C]):
    """A handler takes a `C`, its request and a monitor. The request's annotation says which it answers."""

    def __init__(self) -> None:
        self.by_kind: dict[type, Callable[[C, Any, Monitor], Any]] = {}

    def __call__(self, handler: Callable[[C, Q, Monitor], R]) -> Callable[[C, Q, Monitor], R]:
        self.by_kind[handler.__annotations__["request"]] = handler
        return handler

    def answer(self, context: C, request: Request[R], monitor: Monitor) -> R:
        try:
            return self.by_kind[type(request)](context, request, monitor)
        except (InputError, RunError) as error:
            error.args = (with_lead(request, str(error)),)
            raise


class Askers(Generic[C]):
    """Functions that give every request of some kind that can be made about a `C`."""

    def __init__(self) -> None:
        self._askers: list[Callable[[C], Iterable[Request[Any]]]] = []

    def __call__(self, asker: Callable[[C], Iterable[Request[Any]]]) -> None:
        self._askers.append(asker)

    def requests(self, subject: C) -> Iterable[Request[Any]]:
        return (request for asker in self._askers for request in asker(subject))
