"""CUDA's libraries, headers and tools, from NVIDIA's wheels or else from a system toolkit.

They are loaded by path. A search by name would find whichever a PyTorch for CUDA 12 has already loaded.
"""

import ctypes
import fnmatch
import sys
from importlib import metadata
from pathlib import Path

INSTALL = 'Run: pip install "relax-explorer[cuda]"'
LIBRARIES = {
    "runtime": "cudart64_13.dll" if sys.platform == "win32" else "libcudart.so.13",
    "nvrtc": "nvrtc64_130_0.dll" if sys.platform == "win32" else "libnvrtc.so.13",
}


def find(part: str, pattern: str) -> Path | None:
    """Return a file of the wheel nvidia-cuda-`part`, by a pattern for its name."""
    try:
        files = metadata.files(f"nvidia-cuda-{part}") or []
    except metadata.PackageNotFoundError:
        return None
    return next((Path(each.locate()) for each in files if fnmatch.fnmatch(each.name, pattern)), None)


def load(part: str) -> None:
    """Raise OSError if neither the wheel nor the system has the library."""
    ctypes.CDLL(str(find(part, LIBRARIES[part]) or LIBRARIES[part]), ctypes.RTLD_GLOBAL)
