"""NVIDIA GPUs, for a user who has a driver and the `cuda` extra and no toolkit."""

import ctypes
import os
from pathlib import Path
from typing import Any

import tvm

from explorer.compiler.compat import patches
from explorer.compiler.compat.cuda import DRIVER, OLDEST_ARCH, SOURCE_ONLY
from explorer.compiler.compat.targets import make_target
from explorer.execution.build import Build
from explorer.execution.devices import nvrtc, wheels
from explorer.execution.devices.device import Device
from explorer.execution.devices.records import Unavailable, Unusable
from explorer.execution.kernels import Code
from explorer.model.errors import InputError

# What `cuInit` says of a machine with no GPU: that the library is a stub, or that it sees no device.
NO_GPU = (34, 100)


class Cuda(Device):
    name = "cuda"
    real_gpu = True

    def __init__(self) -> None:
        _require_driver()
        load_runtime()
        os.environ.pop(SOURCE_ONLY, None)  # The worker may have started while its caller traced a build.
        self.handle = tvm.cuda()
        if not self.handle.exist:
            raise Unusable("The CUDA runtime finds no GPU. It needs a driver for CUDA 13 (580 or later).")
        self.adapter = str(self.handle.device_name)
        require_recent(self.adapter, self.handle)
        try:
            nvrtc.require()
        except InputError as error:
            raise Unusable(str(error)) from None
        self.target = make_target("cuda")

    def generate(self, lowered: Any, build: Build) -> Code:
        arch = str(build.target.attrs.get("arch"))
        patches.CUDA_COMPILER.set(lambda source, *_: bytearray(nvrtc.compile_cuda(str(source), arch).cubin))
        return super().generate(lowered, build)

    def free_memory(self) -> int | None:
        return int(self.handle.available_global_memory)


def require_recent(adapter: str, handle: Any) -> None:
    if (arch := int(handle.compute_version.replace(".", ""))) < OLDEST_ARCH:
        raise Unusable(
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
        raise (Unavailable if status in NO_GPU else Unusable)(
            f"The NVIDIA driver says: {(reason.value or b'').decode()} (error {status}). "
            "Check `nvidia-smi` and CUDA_VISIBLE_DEVICES."
        )


def load_runtime() -> None:
    """TVM does not look among pip's wheels for libcudart, and without it just reports no device."""
    try:
        wheels.load("runtime")
    except OSError:
        raise Unusable(f"The runtime of CUDA 13 is not installed. {wheels.INSTALL}") from None
    if tvm.runtime.enabled("cuda"):
        return
    library = next(Path(tvm.__file__).parent.glob("lib/*tvm_runtime_cuda.*"), None)
    if library is None:
        raise Unusable("This build of TVM has no CUDA runtime. Install the apache-tvm wheel.")
    try:
        ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL)
    except OSError as error:
        raise Unusable(f"TVM's CUDA runtime does not load: {error}") from None
