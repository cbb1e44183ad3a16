"""Runs a WebGPU build, for which no TVM wheel has a runtime.

The stock VM and host code run with host memory that is labelled as WebGPU's, and each kernel is a Python
function that launches its shader on a mirror of that memory.
"""

import contextlib
import ctypes
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tvm
import tvm_ffi
from numpy.typing import NDArray

from explorer.compiler.compat import patches
from explorer.compiler.compat.release import data_address
from explorer.compiler.recording.hooks import listening
from explorer.compiler.recording.recorder import PassEvent, Recorder
from explorer.execution.build import Build
from explorer.execution.devices.device import Device
from explorer.execution.devices.mirror import GpuMemory, Mirror
from explorer.execution.devices.sources import split_shaders
from explorer.execution.devices.wgsl import COPY, COPY_THREADS, Shader
from explorer.execution.faults import primfunc_of
from explorer.execution.kernels import Code
from explorer.execution.observers.observer import Observer
from explorer.execution.tensors import BLIND, size_of, tensors_in
from explorer.model import known_passes
from explorer.model.annotation import TensorType
from explorer.model.errors import InputError

ALLOCATE = ctypes.CFUNCTYPE(
    ctypes.c_void_p, ctypes.c_int, ctypes.c_int, ctypes.c_uint64, ctypes.c_int, ctypes.c_int
)

# Otherwise a refusal in a launch comes out of the host code as a RuntimeError.
tvm_ffi.register_error(InputError.__name__, InputError)


class MirroredDevice(Device):
    """`dtypes` and `most_buffers` are what its kernels can take."""

    takes_driver = False
    dtypes = frozenset({"float32", "int32", "uint32"})
    most_buffers: int | None = None

    def __init__(self, memory: GpuMemory) -> None:
        self.target = tvm.target.Target("webgpu", host="llvm")
        self.handle = tvm.device("webgpu")
        self.mirror, self._memory = Mirror(memory), memory
        patches.WEBGPU_MEMORY.set(tvm.get_global_func("device_api.cpu"))
        self._allocate = self._watching_allocator()

    def dispatch(
        self, shader: Shader, buffers: list[Any], uniform: bytes, grid: tuple[int, int, int]
    ) -> None:
        raise NotImplementedError

    def accept(self, build: Build) -> None:
        for name, site in build.sites.first.items():
            kernel = build.analyses.kernel(build.lowered.entry(name))
            annotations = [each.annotation for each in kernel.params] if kernel else []
            dtypes = [each.dtype for each in annotations if isinstance(each, TensorType)]
            if refused := next((dtype for dtype in dtypes if dtype not in self.dtypes), None):
                raise InputError(
                    f"WebGPU has no {refused} tensors, and {build.sites.describe(site)} needs one. "
                    "Cast to int32 or float32, or use another device."
                )
            if (most := self.most_buffers) and len(dtypes) > most:
                raise InputError(
                    f"This adapter binds at most {most} buffers, and "
                    f"{build.sites.describe(site)} needs {len(dtypes)}."
                )
        super().accept(build)

    def generate(self, lowered: Any, build: Build) -> Code:
        tags: dict[str, list[str]] = {}

        def note_launches(event: PassEvent) -> None:
            if event.after is not None and event.name == known_passes.FILTER:
                for name, function in event.after.functions.items():
                    given = function.attrs.get("tirx.kernel_launch_params") or ()
                    tags[str(name.name_hint)] = [str(tag) for tag in given]

        with listening(Recorder(note_launches)):
            code = super().generate(lowered, build)
        host = next(iter(code.executable.mod.imports), None)
        if host is not None and len(host.imports):
            for name, source in split_shaders(host.imports[0].inspect_source()).items():
                site = build.sites.first.get(primfunc_of(name))
                shader = Shader(name, source, tags[name], build.sites.describe(site) if site else name)
                code.functions[name] = functools.partial(self._launch, shader)
            host.clear_imports()
            _link(host, self._allocate)
        return code

    def observers(self, build: Build) -> list[Observer]:
        self.mirror.forget()
        return [_Coherence(self.mirror, {entry.name for entry in build.lowered.entries})]

    def overwrite(self, tensor: Any, array: NDArray[Any]) -> None:
        ctypes.memmove(data_address(tensor), np.ascontiguousarray(array).tobytes(), array.nbytes)
        self.mirror.note(data_address(tensor), array.nbytes, "host")

    def upload(self, array: NDArray[Any]) -> Any:
        tensor = tvm.runtime.empty(array.shape, str(array.dtype), self.handle)
        self.overwrite(tensor, array)
        return tensor

    def download(self, tensor: Any) -> NDArray[Any]:
        self.mirror.fetch(data_address(tensor), size_of(tensor))
        return tensor.numpy()

    def _launch(self, shader: Shader, *args: Any) -> None:
        bindings = [(arg.value, writes) for arg, writes in zip(args, shader.writes, strict=False)]
        buffers = [self.mirror.bind(*each) for each in bindings]
        for at, (address, writes) in enumerate(bindings):
            if not writes and (address, True) in bindings:  # WebGPU binds a buffer twice only to read it.
                size = self.mirror.size_at(address)
                given, buffers[at] = buffers[at], self._memory.allocate(size, None)
                self.dispatch(COPY, [buffers[at], given], *COPY.launch([-(-size // 4 // COPY_THREADS)]))
        self.dispatch(shader, buffers, *shader.launch(args[len(buffers) :]))

    def _watching_allocator(self) -> Any:
        """A PrimFunc's own temporaries never pass through the VM, so their sizes are learnt here."""
        allocate, kind = _stock_allocator(), self.handle.dlpack_device_type()

        def watched(device: int, index: int, size: int, code: int, bits: int) -> int:
            address = allocate(device, index, size, code, bits)
            if device == kind:
                self.mirror.note(address, size, "neither")
            return address

        return ALLOCATE(watched)


@dataclass
class _Coherence(Observer):
    """Copies a buffer to the host before host code reads it, and notes what host code has written."""

    mirror: Mirror
    kernels: set[str]

    def before(self, name: str, args: Sequence[Any]) -> None:
        for tensor in tensors_in(args):
            self.mirror.note(data_address(tensor), size_of(tensor))
            if name not in self.kernels and not BLIND.match(name):
                self.mirror.fetch(data_address(tensor), size_of(tensor))

    def after(self, name: str, result: Any, args: Sequence[Any]) -> None:
        if name == "vm.builtin.alloc_tensor":
            self.mirror.note(data_address(result), size_of(result), "neither")
        elif name not in self.kernels and not BLIND.match(name):
            # A packed function of the user's may have written into any of its arguments.
            for tensor in tensors_in([result] if name.startswith("vm.builtin.") else [result, *args]):
                self.mirror.note(data_address(tensor), size_of(tensor), "host")


def _link(host: Any, allocator: Any) -> None:
    """Bind this host code, and no other, to the allocator.

    TVM has one for the whole process, which a module takes when a function is first looked up in it.
    """
    register = _library(tvm_ffi, "tvm_ffi").TVMFFIEnvModRegisterContextSymbol
    register(b"__TVMBackendAllocWorkspace", allocator)
    try:
        with contextlib.suppress(AttributeError):
            host.get_function("main")
    finally:
        register(b"__TVMBackendAllocWorkspace", _stock_allocator())


def _stock_allocator() -> Any:
    return ALLOCATE(("TVMBackendAllocWorkspace", _library(tvm, "tvm_runtime")))


def _library(package: Any, name: str) -> ctypes.CDLL:
    return ctypes.CDLL(str(next(Path(package.__file__).parent.glob(f"lib/*{name}.*"))))
