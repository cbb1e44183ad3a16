"""Any vendor's GPU, through `wgpu`.

No TVM wheel has a WebGPU runtime. So the stock VM and host code run with host memory that is
labelled as WebGPU's, and each kernel is a Python function that launches its shader on a mirror.
"""

import ctypes
import functools
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import tvm
import tvm_ffi
from numpy.typing import NDArray

from explorer.compiler.live.release import data_address
from explorer.devices.device import Device, Hook, Unavailable
from explorer.devices.generated import split_shaders
from explorer.devices.hosted import BLIND, size_of, tensors_in
from explorer.model.annotation import TensorType
from explorer.model.errors import InputError

if TYPE_CHECKING:
    from explorer.running.program import Program

DTYPES = {"float32", "int32", "uint32"}
FEATURES = ("shader-f16", "timestamp-query")
MOST_LAUNCHES_TIMED = 256
ALLOCATE = ctypes.CFUNCTYPE(
    ctypes.c_void_p, ctypes.c_int, ctypes.c_int, ctypes.c_uint64, ctypes.c_int, ctypes.c_int
)
INSTALL = 'Run: pip install "relax-explorer[webgpu]"'


class WebGpu(Device):
    name = "webgpu"

    def __init__(self) -> None:
        os.environ.setdefault("XDG_RUNTIME_DIR", tempfile.gettempdir())  # Mesa complains without it.
        try:
            import wgpu
        except ImportError:
            raise Unavailable(f"The wgpu package is not installed. {INSTALL}") from None
        from explorer.devices.mirror import Mirror

        try:
            adapter = wgpu.gpu.request_adapter_sync(power_preference="high-performance")
            self._features = [feature for feature in FEATURES if feature in adapter.features]
            self._gpu = adapter.request_device_sync(
                required_features=self._features, required_limits=adapter.limits
            )
        except Exception as error:
            raise Unavailable(
                f"wgpu cannot open an adapter ({' '.join(str(error).split())}). Install your GPU's "
                "Vulkan driver, or mesa-vulkan-drivers for a software one."
            ) from None
        self.real_gpu = adapter.info["adapter_type"] in ("DiscreteGPU", "IntegratedGPU")
        self.adapter = f"{adapter.info['device']}{'' if self.real_gpu else ', a software adapter'}"
        self.target = tvm.target.Target("webgpu", host="llvm")
        self.handle = tvm.device("webgpu")
        self.mirror = Mirror(self._gpu)
        self._kernels: set[str] = set()
        self._queries: Any = None
        self._timed = 0
        self._fence = self._gpu.create_buffer(size=4, usage=wgpu.BufferUsage.COPY_SRC)
        tvm.register_global_func("device_api.webgpu", tvm.get_global_func("device_api.cpu"), override=True)
        self._watch_workspaces()

    def accept(self, program: "Program") -> None:
        allowed = DTYPES | ({"float16"} if "shader-f16" in self._features else set())
        for site in program.sites:
            kernel = program.analyses.kernel(program.lowered.entry(site.kernel))
            dtypes = (
                [p.annotation.dtype for p in kernel.params if isinstance(p.annotation, TensorType)]
                if kernel
                else []
            )
            if refused := next((dtype for dtype in dtypes if dtype not in allowed), None):
                raise InputError(
                    f"WebGPU has no {refused} tensors, and {program.describe(site)} needs one. "
                    "Cast to int32 or float32, or use another device."
                )
            most = self._gpu.limits["max-storage-buffers-per-shader-stage"]
            if len(dtypes) > most:
                raise InputError(
                    f"This adapter binds at most {most} buffers, and "
                    f"{program.describe(site)} needs {len(dtypes)}."
                )

    def accept_size(self, size: int, binding: str) -> None:
        most = self._gpu.limits["max-storage-buffer-binding-size"]
        if size > most:
            raise InputError(
                f"This adapter binds at most {most >> 20} MiB in one buffer, and {binding} needs "
                f"{size / 2**20:.0f} MiB. Use smaller dimensions, or another device."
            )

    def load(self, executable: Any, program: "Program") -> tuple[Any, Any]:
        from explorer.devices.wgsl import Shader

        host = next(iter(executable.mod.imports), None)
        if host is not None and len(host.imports):
            program.shaders = split_shaders(host.imports[0].inspect_source())
            host.clear_imports()
        for name, source in program.shaders.items():
            shader = Shader(self._gpu, name, source, program.launch_tags[name])
            tvm.register_global_func(name, functools.partial(self._launch, shader), override=True)
        self._kernels = {entry.name for entry in program.lowered.entries}
        self.mirror.forget()
        vm, library = super().load(executable, program)
        self.hook(vm, None)
        return vm, library

    def hook(self, vm: Any, hook: Hook | None) -> None:
        def both(name: str, before: bool, result: Any, args: Sequence[Any]) -> None:
            self._keep_coherent(name, before, result, args)
            if hook:
                hook(name, before, result, args)

        super().hook(vm, both)

    def upload(self, array: NDArray[Any]) -> Any:
        tensor = tvm.runtime.empty(array.shape, str(array.dtype), self.handle)
        ctypes.memmove(data_address(tensor), np.ascontiguousarray(array).tobytes(), array.nbytes)
        self.mirror.note(data_address(tensor), array.nbytes, "host")
        return tensor

    def download(self, tensor: Any) -> NDArray[Any]:
        self.mirror.fetch(data_address(tensor), size_of(tensor))
        return tensor.numpy()

    def time_model(
        self, vm: Any, function: str, args: Sequence[Any], number: int, repeat: int
    ) -> list[float]:
        def once() -> float:
            started = time.perf_counter()
            for _ in range(number):
                vm[function](*args)
            self._gpu.queue.read_buffer(self._fence)
            return (time.perf_counter() - started) / number

        return [once() for _ in range(repeat + 1)][1:]

    def time_kernel(
        self, library: Any, name: str, args: Sequence[Any], number: int, repeat: int
    ) -> list[float]:
        for tensor in tensors_in(args):
            self.mirror.note(data_address(tensor), size_of(tensor))
        return [self._stamp(library[name], args) for _ in range(repeat + 1)][1:]

    def _stamp(self, kernel: Any, args: Sequence[Any]) -> float:
        """The time that one PrimFunc's launches spend on the GPU, by its own clock where it has one."""
        import wgpu

        if "timestamp-query" not in self._features:
            started = time.perf_counter()
            kernel(*args)
            self._gpu.queue.read_buffer(self._fence)
            return time.perf_counter() - started
        queries = self._gpu.create_query_set(type="timestamp", count=2 * MOST_LAUNCHES_TIMED)
        self._queries, self._timed = queries, 0
        try:
            kernel(*args)
        finally:
            self._queries = None
        if not self._timed:
            return 0.0
        usage = wgpu.BufferUsage.QUERY_RESOLVE | wgpu.BufferUsage.COPY_SRC
        resolved = self._gpu.create_buffer(size=16 * self._timed, usage=usage)
        encoder = self._gpu.create_command_encoder()
        encoder.resolve_query_set(queries, 0, 2 * self._timed, resolved, 0)
        self._gpu.queue.submit([encoder.finish()])
        stamps = np.frombuffer(self._gpu.queue.read_buffer(resolved), np.int64)
        return float((stamps[1::2] - stamps[::2]).sum()) * 1e-9

    def _launch(self, shader: Any, *args: Any) -> None:
        buffers = [
            self.mirror.bind(arg.value, writes) for arg, writes in zip(args, shader.writes, strict=False)
        ]
        stamps = None
        if self._queries is not None and self._timed < MOST_LAUNCHES_TIMED:
            first = 2 * self._timed
            stamps = {
                "query_set": self._queries,
                "beginning_of_pass_write_index": first,
                "end_of_pass_write_index": first + 1,
            }
            self._timed += 1
        encoder = self._gpu.create_command_encoder()
        shader.encode(encoder, buffers, args[len(buffers) :], stamps)
        self._gpu.queue.submit([encoder.finish()])

    def _keep_coherent(self, name: str, before: bool, result: Any, args: Sequence[Any]) -> None:
        on_gpu = name in self._kernels or BLIND.match(name)
        for tensor in tensors_in(args if before else [result]):
            address, size = data_address(tensor), size_of(tensor)
            if before:
                self.mirror.note(address, size)
                if not on_gpu:
                    self.mirror.fetch(address, size)
            elif name == "vm.builtin.alloc_tensor":
                self.mirror.note(address, size, "neither")
            elif not on_gpu:
                self.mirror.note(address, size, "host")
        if not before and not on_gpu and not name.startswith("vm.builtin."):
            for tensor in tensors_in(args):  # A packed function may have written into any of them.
                self.mirror.note(data_address(tensor), size_of(tensor), "host")

    def _watch_workspaces(self) -> None:
        """A PrimFunc's own temporaries never pass through the VM, so their sizes are learnt here."""
        runtime = ctypes.CDLL(str(next(iter(_libraries(tvm, "tvm_runtime")))))
        allocate = ALLOCATE(("TVMBackendAllocWorkspace", runtime))
        kind = self.handle.dlpack_device_type()

        def watched(device: int, index: int, size: int, code: int, bits: int) -> int:
            address = allocate(device, index, size, code, bits)
            if device == kind:
                self.mirror.note(address, size, "neither")
            return address

        self._allocate = ALLOCATE(watched)
        ffi = ctypes.CDLL(str(next(iter(_libraries(tvm_ffi, "tvm_ffi")))))
        ffi.TVMFFIEnvModRegisterContextSymbol(b"__TVMBackendAllocWorkspace", self._allocate)


def _libraries(package: Any, name: str) -> Iterator[Any]:
    return Path(package.__file__).parent.glob(f"lib/*{name}.*")
