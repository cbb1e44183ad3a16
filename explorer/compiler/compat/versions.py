"""Refuses pairs of apache-tvm and apache-tvm-ffi that are known to crash, without importing either."""

import functools
from importlib import metadata

from explorer.model.errors import InputError

# TVM 0.25 fails to import with ffi 0.1.13 or later. With 0.1.15 and 0.1.16, TVM 0.26 and 0.27
# segfault in `save_json`, and with 0.1.16 also in float16 GPU builds. An empty module serialises
# with all of them, so there is no cheap probe, only this table: (first bad ffi, last bad, good).
BAD_FFI = {
    (0, 25): ((0, 1, 13), None, "0.1.12"),
    (0, 26): ((0, 1, 15), (0, 1, 16), "0.1.14.post1"),
    (0, 27): ((0, 1, 15), (0, 1, 16), "0.1.14.post1"),
}


def _release(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split(".")[:3] if part.isdigit())


def check_pair(tvm: str, ffi: str) -> None:
    major, minor = _release(tvm)[:2]
    if (major, minor) not in BAD_FFI:
        return
    first, last, good = BAD_FFI[major, minor]
    if first <= _release(ffi) and (last is None or _release(ffi) <= last):
        raise InputError(
            f"apache-tvm {tvm} crashes with apache-tvm-ffi {ffi}. To fix it, run:\n"
            f'    pip install "apache-tvm-ffi=={good}"'
        )


@functools.cache
def check_installed() -> None:
    try:
        pair = metadata.version("apache-tvm"), metadata.version("apache-tvm-ffi")
    except metadata.PackageNotFoundError:
        return  # A TVM built from source has no metadata, and brings its own ffi.
    check_pair(*pair)
