"""NVIDIA GPUs, for a user who has a driver and the `cuda` extra and no toolkit."""

import ctypes
import sys
from pathlib import Path
from typing import Any

import tvm

from explorer.compiler.compat import patches
from explorer.execution.build import Build
from explorer.execution.devices import nvrtc
from explorer.execution.devices.device import Device
from explorer.execution.devices.records import Unavailable
from explorer.execution.kernels import Code

DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
OLDEST_ARCH = 75


class Cuda(Device):
    name = "cuda"
    real_gpu = True

    def __init__(self) -> None:
        _require_driver()
        load_runtime()
        self.handle = tvm.cuda()
        if not self.handle.exist:
            raise Unavailable("The CUDA runtime finds no GPU. It needs a driver for CUDA 13 (580 or later).")
        self.adapter = str(self.handle.device_name)
        require_recent(self.adapter, self.handle)
        self.target = tvm.target.Target.from_device(self.handle)

    def generate(self, lowered: Any, build: Build) -> Code:
        use_own_compiler(str(build.target.attrs.get("arch")))
        return super().generate(lowered, build)

    def free_memory(self) -> int | None:
        return int(self.handle.available_global_memory)


def require_recent(adapter: str, handle: Any) -> None:
    if (arch := int(handle.compute_version.replace(".", ""))) < OLDEST_ARCH:
        raise Unavailable(
            f"The {adapter} is sm_{arch}, and CUDA 13 compiles for sm_{OLDEST_ARCH} or later. "
            "The device webgpu can still use it."
        )


def _require_driver() -> None:
    try:
        driver = ctypes.CDLL(DRIVER)
    except OSError:
        raise Unavailable(
            f"There is no NVIDIA driver: {DRIVER} cannot be loaded. Install one, or use another device."
        ) from None
    if status := driver.cuInit(0):
        reason = ctypes.c_char_p()
        driver.cuGetErrorString(status, ctypes.byref(reason))
        raise Unavailable(
            f"The NVIDIA driver says: {(reason.value or b'').decode()} (error {status}). "
            "Check `nvidia-smi` and CUDA_VISIBLE_DEVICES."
        )


def load_runtime() -> None:
    """TVM does not look among pip's wheels for libcudart, and without it just reports no device."""
    try:
        from cuda import pathfinder

        pathfinder.load_nvidia_dynamic_lib("cudart")
    except (ImportError, RuntimeError):
        raise Unavailable(f"The CUDA runtime is not installed. {nvrtc.INSTALL}") from None
    if tvm.runtime.enabled("cuda"):
        return
    library = next(Path(tvm.__file__).parent.glob("lib/*tvm_runtime_cuda.*"), None)
    if library is None:
        raise Unavailable("This build of TVM has no CUDA runtime. Install the apache-tvm wheel.")
    try:
        ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL)
    except OSError as error:
        raise Unavailable(f"TVM's CUDA runtime does not load: {error}") from None


def use_own_compiler(arch: str) -> None:
    """TVM's callback does not look among pip's wheels for the headers either."""
    patches.CUDA_COMPILER.set(lambda source, *_: bytearray(nvrtc.compile_cuda(str(source), arch).cubin))
