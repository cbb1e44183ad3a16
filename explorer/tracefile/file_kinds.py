"""The kinds of file that Relax Explorer writes, each recognised by its contents and not by its name."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO

HEAD_BYTES = 2**16
# A reduced ONNX model names this as its producer, and a reproducer's data file has this member.
REDUCED_MODEL_PRODUCER = "relax-explorer reduce"
REPRODUCER_DATA_MEMBER = "about_this_reproducer"


@dataclass(frozen=True)
class FileKind:
    """`name` is how a message refers to such a file, and `recognises` is given an existing file's bytes."""

    name: str
    recognises: Callable[[IO[bytes]], bool]


def _starts_with(pattern: bytes) -> Callable[[IO[bytes]], bool]:
    return lambda stream: re.match(pattern, stream.read(HEAD_BYTES)) is not None


def _is_trace(stream: IO[bytes]) -> bool:
    try:
        return gzip.GzipFile(fileobj=stream).read(11) == b'["rxtrace",'
    except (gzip.BadGzipFile, zlib.error, EOFError):
        return False


def _array_names(stream: IO[bytes]) -> list[str] | None:
    """Return the names in an `.npz`, or None for any other file."""
    if stream.read(2) != b"PK":
        return None
    try:
        members = zipfile.ZipFile(stream).namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return None
    is_npz = all(each.endswith(".npy") for each in members)
    return [each.removesuffix(".npy") for each in members] if is_npz else None


def _is_lesson_page(stream: IO[bytes]) -> bool:
    return stream.read(14).lower() == b"<!doctype html" and b' title="Relax Explorer"' in stream.read()


def _is_library(stream: IO[bytes]) -> bool:
    is_binary = stream.read(4).startswith((b"\x7fELF", b"\xcf\xfa\xed\xfe", b"MZ"))
    return is_binary and b"__tvm_ffi__library_bin" in stream.read()


TRACE = FileKind("a trace", _is_trace)
REPORT = FileKind(
    "a report", _starts_with(rb"<!doctype html>[\s\S]*? Relax Explorer</title>\s*<style>html, body, #viewer")
)
LESSON_PAGE = FileKind("a lesson's page", _is_lesson_page)
TIMELINE = FileKind("a timeline", _starts_with(rb'\{"traceEvents": \[\{"name": "process_name", "ph": "M"'))
LIBRARY = FileKind("a library of TVM's", _is_library)
# The user goes on to edit such a file, so none is ever replaced.
NEW_FILE = FileKind("empty", lambda _: False)
ARRAYS = FileKind("an .npz file", lambda stream: _array_names(stream) is not None)
REPRODUCER = FileKind(
    "a script written by `reduce`",
    _starts_with(rb"# [a-z-]+: .*\n(?:#.*\n)*?# apache-tvm \S+, apache-tvm-ffi "),
)
REPRODUCER_DATA = FileKind(
    "a data file written by `reduce`", lambda stream: REPRODUCER_DATA_MEMBER in (_array_names(stream) or ())
)
# An ONNX file starts with its IR version, and then its producer's name.
REDUCED_MODEL = FileKind(
    "a model written by `reduce`", _starts_with(rb"(?s)\x08.\x12." + REDUCED_MODEL_PRODUCER.encode())
)
