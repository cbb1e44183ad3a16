"""The file itself: a version line and then frames, in gzip."""

from __future__ import annotations

import gzip
import json
import os
import re
import zlib
from pathlib import Path
from typing import IO

from explorer.model.collector import paused_collector
from explorer.model.errors import InputError
from explorer.model.trace import Contents, modules_in
from explorer.tracefile import limits
from explorer.tracefile.frames import Reader, StoredArchive, Writer
from explorer.tracefile.migrations import MIGRATIONS
from explorer.tracefile.rows import Malformed
from explorer.tracefile.schema import VERSION

SUFFIX = ".rxtrace"
MAGIC = b"\x1f\x8b"
COMPRESSION = 4
UNFINISHED = "The process ended while this pass was running."


def begin(stream: IO[bytes]) -> gzip.GzipFile:
    packed = gzip.GzipFile(filename="", mode="wb", fileobj=stream, compresslevel=COMPRESSION, mtime=0)
    packed.write(json.dumps(["rxtrace", VERSION]).encode() + b"\n")
    return packed


def write(contents: Contents, stream: IO[bytes], redact: bool = True) -> None:
    """Turn `redact` off only for bytes that stay within this program."""
    with (
        begin(stream) as packed,
        paused_collector(),
        contents.archive.printing(modules_in(contents.branches)),
    ):
        writer = Writer(contents.archive, packed.write, redact)
        writer.origin(contents.origin)
        writer.branches(contents.branches)
        writer.end(contents.current)


def open_file(path: str | os.PathLike[str], name: str) -> Contents:
    try:
        with Path(path).open("rb") as stream:
            return read(stream, name)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from error


def read(stream: IO[bytes], name: str) -> Contents:
    reader = Reader(StoredArchive())
    try:
        with paused_collector():
            whole = _feed(gzip.GzipFile(fileobj=stream), reader, name)
    except limits.OverLimit as error:
        raise InputError(f"{name} is too large to open: {error}. Trace fewer passes or layers.") from None
    except (Malformed, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{name} is damaged ({error}). Copy or save it again.") from None
    branches = reader.branches(UNFINISHED)
    if reader.origin is None or not branches:
        raise InputError(f"{name} ends before its first step. Copy or save it again.")
    names = [branch.name for branch in branches]
    current = reader.current if reader.current in names else names[0]
    last = branches[-1].steps[-1].name
    notices = () if whole else (f"{name} is truncated. It holds the steps up to {last}.",)
    return Contents(reader.origin, reader.archive, tuple(branches), current, notices)


def _feed(packed: gzip.GzipFile, reader: Reader, name: str) -> bool:
    """Returns whether the file was whole."""
    try:
        reader.migrate(MIGRATIONS.get(_version(packed, name), {}))
        size = 0
        while line := packed.readline(limits.LINE.most + 1):
            size += len(line)
            limits.LINE.check(len(line))
            limits.UNPACKED.check(size)
            if line.endswith(b"\n"):
                reader.feed(line)
    except EOFError:
        return False
    return reader.ended


def _version(packed: gzip.GzipFile, name: str) -> int:
    try:
        first = re.fullmatch(rb'\["rxtrace", ?(\d+)\]\n', packed.readline(40))
    except gzip.BadGzipFile:
        first = None
    if first is None:
        raise InputError(f"{name} is not a Relax Explorer trace. Write one with `relax-explorer trace -o`.")
    if int(first[1]) > VERSION:
        raise InputError(
            f"{name} has trace format {int(first[1])}, and this release reads up to {VERSION}. "
            "Upgrade relax-explorer."
        )
    return int(first[1])
