"""Replies, packed into chunks that web/src/hosts/report.ts unpacks on demand."""

import gzip
import hashlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from explorer.hosts.report.packing import pack
from explorer.protocol.graphs import ValueHistory
from explorer.protocol.messages import Request, encode
from explorer.protocol.runs import GetPreparedPlan
from explorer.tracefile.redaction import redact_json, redact_text
from explorer.views.session import Session
from explorer.worker import Monitor

CHUNK_BYTES = 1_000_000
SMALLEST_PACKED = 30_000
PACKED = b"\1"
COMPRESSION = 6
LEFT_OUT = (
    "This is left out, to keep the report small and quick to write. "
    "`to_html(path, complete=True)` or `--complete` includes it."
)


@dataclass
class Shelf:
    """The replies of one kind, numbered through `chunks`, whose first ones have the numbers in `starts`.

    `places` has a reply's number, or why there is no reply. It goes by a request's fields, as JSON,
    in the order of their names: first all but the last, and then the last.
    """

    chunks: list[bytes] = field(default_factory=list)
    starts: list[int] = field(default_factory=list)
    count: int = 0
    places: dict[bytes, dict[bytes, int | str]] = field(default_factory=dict)

    def extend(self, other: "Shelf") -> None:
        for first, theirs in other.places.items():
            moved = {last: at if isinstance(at, str) else at + self.count for last, at in theirs.items()}
            self.places.setdefault(first, {}).update(moved)
        self.chunks += other.chunks
        self.starts += [start + self.count for start in other.starts]
        self.count += other.count

    def index(self) -> bytes:
        places = {
            first.decode(): {last.decode(): at for last, at in found.items()}
            for first, found in self.places.items()
        }
        return _compressed(encode({"starts": self.starts, "places": places}))


class ReplyStore:
    """Replies of a kind share chunks, where they compress well. Equal replies are stored once."""

    def __init__(self) -> None:
        self._shelves: dict[str, Shelf] = defaultdict(Shelf)
        self._numbers: dict[tuple[str, bytes], int] = {}
        self._open: dict[str, list[bytes]] = defaultdict(list)
        self._sizes: dict[str, int] = defaultdict(int)

    def add(self, request: Request[Any], reply: object) -> int:
        kind, data = type(request).__name__, encode(reply)
        digest, shelf = (kind, hashlib.sha256(data).digest()), self._shelves[kind]
        if digest not in self._numbers:
            self._numbers[digest] = shelf.count
            shelf.count += 1
            self._open[kind].append(redact_json(data))
            self._sizes[kind] += len(data)
            if self._sizes[kind] > CHUNK_BYTES:
                self._flush(kind)
        places, last = self._place(request)
        places[last] = self._numbers[digest]
        return self._numbers[digest]

    def answer(self, session: Session, requests: Iterable[Request[Any]]) -> None:
        """Adds those that it lacks. A value's history is one object at every step, and is encoded once."""
        monitor, kept = Monitor(), dict[int, tuple[int, object]]()
        for request in requests:
            places, last = self._place(request)
            if last not in places:
                reply = session.answer(request, monitor)
                if id(reply) in kept:
                    places[last] = kept[id(reply)][0]
                elif isinstance(reply, ValueHistory):
                    kept[id(reply)] = self.add(request, reply), reply
                else:
                    self.add(request, reply)

    def refuse(self, request: Request[Any], reason: str) -> None:
        places, last = self._place(request)
        places[last] = redact_text(reason)

    def close(self) -> dict[str, Shelf]:
        for kind in list(self._open):
            self._flush(kind)
        return dict(self._shelves)

    def _place(self, request: Request[Any]) -> tuple[dict[bytes, int | str], bytes]:
        values = [getattr(request, name) for name in _fields(type(request))]
        last = encode(values.pop() if values else None)
        return self._shelves[type(request).__name__].places.setdefault(encode(values), {}), last

    def _flush(self, kind: str) -> None:
        replies, shelf = self._open.pop(kind), self._shelves[kind]
        shelf.starts.append(shelf.count - len(replies))
        shelf.chunks.append(_compressed(b"\n".join(replies), is_base64=kind == GetPreparedPlan.__name__))
        self._sizes[kind] = 0


def _compressed(data: bytes, is_base64: bool = False) -> bytes:
    if not is_base64 and len(data) > SMALLEST_PACKED:
        data = PACKED + pack(data)
    return gzip.compress(data, COMPRESSION, mtime=0)


@cache
def _fields(kind: type[Request[Any]]) -> list[str]:
    return sorted(kind.__struct_fields__)
