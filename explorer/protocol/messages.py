"""What every request is, and the messages that carry requests and replies as JSON."""

import functools
import typing
from typing import Any, ClassVar, Generic, TypeVar

import msgspec
from msgspec import Struct

from explorer.model.errors import InputError

R = TypeVar("R", covariant=True)


class Request(Struct, Generic[R], frozen=True, tag=True, tag_field="kind", forbid_unknown_fields=True):
    """A request whose reply is an `R`. A `slow` one has a thread of its own, and can be cancelled."""

    needs_token: ClassVar[bool] = True
    in_report: ClassVar[bool] = False
    slow: ClassVar[bool] = False
    outlives_page: ClassVar[bool] = False


class Query(Request[R], frozen=True):
    """Only reads a trace, so anybody may ask, and an HTML report holds the answer."""

    needs_token = False
    in_report = True


class Command(Request[R], frozen=True):
    """Runs the user's code, in a worker."""

    slow = True


class Job(Command[R], frozen=True):
    """Its result belongs to the open trace, so it goes on when the page that asked for it is reloaded."""

    outlives_page = True


class Done(Struct):
    """The reply of a request that has nothing to tell."""


class Refusal(Struct):
    """`line` is where a source is at fault, and `choices` are the modules that it holds."""

    message: str
    line: int | None = None
    choices: tuple[str, ...] = ()


class Ask(Struct, tag=True):
    id: str
    request: msgspec.Raw


class Cancel(Struct, tag=True):
    """Ends the slow requests that are under way."""


class Poll(Struct, tag=True):
    """Names the requests that the viewer is still `waiting` for, so that whatever was lost is sent again.

    It also lends a host's own thread to deliver what is ready. It is answered with `Done`.
    """

    id: str
    waiting: list[str]


class Unheard(Struct, tag=True):
    """The request never arrived, so the viewer can safely send it again."""

    id: str


class Progress(Struct, tag=True):
    id: str
    text: str


class Answered(Struct, tag=True):
    id: str
    result: Any


class Refused(Struct, tag=True):
    id: str
    refusal: Refusal


class Stale(Struct, tag=True):
    """The trace has changed, by another hand than this viewer's."""


Incoming = Ask | Cancel | Poll
Outgoing = Progress | Answered | Refused | Unheard | Stale

encode = msgspec.json.Encoder().encode


@functools.cache
def reply_types() -> dict[type[Request[Any]], Any]:
    """Every request, with the type of its reply."""
    found, pending = {}, list(Request.__subclasses__())
    for kind in pending:
        pending += kind.__subclasses__()
        (reply,) = typing.get_args(kind.__dict__["__orig_bases__"][0])
        if not isinstance(reply, TypeVar):
            found[kind] = reply
    return found


def read_request(raw: msgspec.Raw) -> Request[Any]:
    try:
        return _decoder().decode(raw)
    except msgspec.DecodeError as error:
        raise InputError(
            f"The viewer sent a request that this release does not know ({error}). Reload the page."
        ) from None


@functools.cache
def _decoder() -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(functools.reduce(lambda union, kind: union | kind, list[Any](reply_types())))
