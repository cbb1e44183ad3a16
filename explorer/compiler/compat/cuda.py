"""What TVM gets wrong about CUDA on a machine that has a driver and no toolkit."""

import contextlib
import ctypes
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any

DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
# CUDA 13 compiles for nothing earlier.
OLDEST_ARCH = 75
SOURCE_ONLY = "TVM_COMPILE_FORCE_FALLBACK"
# The driver's numbers for a device's attributes.
THREADS, SHARED_BYTES, WARP_SIZE, MAJOR, MINOR = 1, 8, 10, 75, 76

_lock, _builds = threading.Lock(), list[None]()


def local_target() -> dict[str, Any] | None:
    """Return the target of this machine's first GPU, if it has one.

    The driver is asked, since TVM sees a GPU only once its CUDA runtime has loaded. Loading that here would
    make the user's own builds need a toolkit.
    """
    try:
        driver = ctypes.CDLL(DRIVER)
    except OSError:
        return None
    device, value = ctypes.c_int(), ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGet(ctypes.byref(device), 0):
        return None

    def attribute(number: int) -> int:
        driver.cuDeviceGetAttribute(ctypes.byref(value), number, device)
        return value.value

    return {
        "kind": "cuda",
        "arch": f"sm_{attribute(MAJOR)}{attribute(MINOR)}",
        "max_shared_memory_per_block": attribute(SHARED_BYTES),
        "max_threads_per_block": attribute(THREADS),
        "thread_warp_size": attribute(WARP_SIZE),
    }


@contextlib.contextmanager
def source_only() -> Iterator[None]:
    """Have builds stop at a GPU's source. With TVM's CUDA runtime loaded, they would need a toolkit."""
    with _lock:
        is_ours = bool(_builds) or SOURCE_ONLY not in os.environ
        if is_ours:
            _builds.append(None)
            os.environ[SOURCE_ONLY] = "1"
    try:
        yield
    finally:
        with _lock:
            if is_ours:
                _builds.pop()
                if not _builds:
                    del os.environ[SOURCE_ONLY]
