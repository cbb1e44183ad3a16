"""Has a library that is exported hold cubins, where TVM would put CUDA source.

A build for a remote device keeps the source, for whoever loads it to compile. Without a driver no
function makes a module from a cubin, so the serialised modules are edited.
"""

import contextlib
import re
import struct
from collections.abc import Iterator
from typing import Any

from explorer.compiler.compat import patches
from explorer.execution.devices import nvrtc
from explorer.model.errors import RunError

LENGTH = struct.Struct("<Q")


def _sized(data: bytes) -> bytes:
    return LENGTH.pack(len(data)) + data


# A module is its kind and its bytes. Those are its format, a table of its functions, and its code.
SOURCE_MODULE = re.compile(re.escape(_sized(b"cuda")) + b"(.{8})" + re.escape(_sized(b"cuda")), re.DOTALL)


def exporting_cubins(module: Any, arch: str) -> contextlib.AbstractContextManager[None]:
    sources = list(_sources(module))

    def make_blob(plain: Any, blob: bytes, *rest: Any) -> Any:
        body = bytes(blob)[LENGTH.size :]
        for source in sources:
            body = _with_cubin(body, source, arch)
        return plain(bytearray(_sized(body)), *rest)

    return patches.EXPORTED_CODE.applied(make_blob)


def _sources(module: Any) -> Iterator[str]:
    if module.kind == "cuda":
        yield str(module.inspect_source())
    for each in module.imports:
        yield from _sources(each)


def _with_cubin(body: bytes, source: str, arch: str) -> bytes:
    code = _sized(source.encode())
    for found in SOURCE_MODULE.finditer(body):
        end = found.end(1) + LENGTH.unpack(found[1])[0]
        if body.endswith(code, 0, end):
            table, cubin = body[found.end() : end - len(code)], nvrtc.compile_cuda(source, arch).cubin
            return body[: found.start(1)] + _sized(_sized(b"cubin") + table + _sized(cubin)) + body[end:]
    if code in body and not any(SOURCE_MODULE.finditer(body)) and _sized(b"cubin") not in body:
        raise RunError(
            "This TVM serialises CUDA modules in a way that is not known, so no cubin can be sent."
        )
    return body
