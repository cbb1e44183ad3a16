"""Any vendor's GPU, through `wgpu`."""

import os
import tempfile
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.compiler.compat.release import data_address
from explorer.execution.devices.mirrored import MirroredDevice
from explorer.execution.devices.records import Unavailable, Unusable, has_gpu_files
from explorer.execution.devices.wgsl import Shader
from explorer.execution.tensors import size_of, tensors_in
from explorer.model.errors import InputError, RunError

FEATURES = ("shader-f16", "timestamp-query")
MOST_LAUNCHES_TIMED = 256
STORAGE = "STORAGE|COPY_SRC|COPY_DST"
INSTALL = 'Run: pip install "relax-explorer[webgpu]"'


class WebGpu(MirroredDevice):
    name = "webgpu"

    def __init__(self) -> None:
        os.environ.setdefault("XDG_RUNTIME_DIR", tempfile.gettempdir())  # Mesa complains without it.
        refusal = Unusable if has_gpu_files() else Unavailable
        try:
            import wgpu
        except ImportError:
            raise refusal(f"The wgpu package is not installed. {INSTALL}") from None
        try:
            adapter = wgpu.gpu.request_adapter_sync(power_preference="high-performance")
            self._features = [feature for feature in FEATURES if feature in adapter.features]
            self._gpu = adapter.request_device_sync(
                required_features=self._features, required_limits=adapter.limits
            )
        except Exception as error:
            raise refusal(
                f"wgpu cannot open an adapter ({' '.join(str(error).split())}). Install your GPU's "
                "Vulkan driver, or mesa-vulkan-drivers for a software one."
            ) from None
        self.real_gpu = adapter.info["adapter_type"] in ("DiscreteGPU", "IntegratedGPU")
        self.adapter = f"{adapter.info['device']}{'' if self.real_gpu else ', a software adapter'}"
        if "shader-f16" in self._features:
            self.dtypes |= {"float16"}
        self.most_buffers = self._gpu.limits["max-storage-buffers-per-shader-stage"]
        sizes = ("max-compute-invocations-per-workgroup", "max-compute-workgroup-size-x")
        self.most_threads = min(self._gpu.limits[each] for each in sizes)
        self._pipelines: dict[str, tuple[Any, Any]] = {}
        self._queries: Any = None
        self._timed = 0
        self._fence = self.allocate(4, None)
        super().__init__(self)

    def accept_size(self, size: int, binding: str) -> None:
        most = self._gpu.limits["max-storage-buffer-binding-size"]
        if size > most:
            raise InputError(
                f"This adapter binds at most {most >> 20} MiB in one buffer, and {binding} needs "
                f"{size / 2**20:.0f} MiB. Use smaller dimensions, or another device."
            )

    def allocate(self, size: int, data: bytes | None) -> Any:
        buffer = self._gpu.create_buffer(size=size, usage=STORAGE)
        if data is not None:
            self._gpu.queue.write_buffer(buffer, 0, data)
        return buffer

    def read(self, buffer: Any, size: int) -> bytes:
        return bytes(self._gpu.queue.read_buffer(buffer, 0, size))

    def synchronise(self) -> None:
        self.read(self._fence, 4)

    def time_model(
        self, vm: Any, function: str, args: Sequence[Any], number: int, repeat: int
    ) -> list[float]:
        def once() -> float:
            started = time.perf_counter()
            for _ in range(number):
                vm[function](*args)
            self.synchronise()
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
        if "timestamp-query" not in self._features:
            started = time.perf_counter()
            kernel(*args)
            self.synchronise()
            return time.perf_counter() - started
        queries = self._gpu.create_query_set(type="timestamp", count=2 * MOST_LAUNCHES_TIMED)
        self._queries, self._timed = queries, 0
        try:
            kernel(*args)
        finally:
            self._queries = None
        if not self._timed:
            return 0.0
        resolved = self._gpu.create_buffer(size=16 * self._timed, usage="QUERY_RESOLVE|COPY_SRC")
        encoder = self._gpu.create_command_encoder()
        encoder.resolve_query_set(queries, 0, 2 * self._timed, resolved, 0)
        self._gpu.queue.submit([encoder.finish()])
        stamps = np.frombuffer(self._gpu.queue.read_buffer(resolved), np.int64)
        return float((stamps[1::2] - stamps[::2]).sum()) * self.tick_nanoseconds() * 1e-9

    def tick_nanoseconds(self) -> float:
        """wgpu's timestamps count the GPU's own ticks, and only its C library tells how long one is."""
        from wgpu.backends.wgpu_native._ffi import lib

        return float(lib.wgpuQueueGetTimestampPeriod(self._gpu.queue._internal))

    def dispatch(
        self, shader: Shader, buffers: list[Any], uniform: bytes, grid: tuple[int, int, int]
    ) -> None:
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
        layout, pipeline = self._pipeline(shader)
        scalars = self._gpu.create_buffer_with_data(data=uniform, usage="UNIFORM")
        entries = [
            {"binding": index, "resource": {"buffer": buffer, "offset": 0, "size": buffer.size}}
            for index, buffer in enumerate([*buffers, scalars])
        ]
        compute = encoder.begin_compute_pass(timestamp_writes=stamps)
        compute.set_pipeline(pipeline)
        compute.set_bind_group(0, self._gpu.create_bind_group(layout=layout, entries=entries))
        compute.dispatch_workgroups(*grid)
        compute.end()
        self._gpu.queue.submit([encoder.finish()])

    def _pipeline(self, shader: Shader) -> tuple[Any, Any]:
        """An inferred layout would leave out any buffer that the kernel does not use."""
        import wgpu

        if shader.source not in self._pipelines:
            kinds = [*("storage" if each else "read-only-storage" for each in shader.writes), "uniform"]
            layout = self._gpu.create_bind_group_layout(
                entries=[
                    {"binding": index, "visibility": "COMPUTE", "buffer": {"type": kind}}
                    for index, kind in enumerate(kinds)
                ]
            )
            try:
                module = self._gpu.create_shader_module(code=shader.source)
                pipeline = self._gpu.create_compute_pipeline(
                    layout=self._gpu.create_pipeline_layout(bind_group_layouts=[layout]),
                    compute={"module": module, "entry_point": shader.name},
                )
            except wgpu.GPUError as error:
                raise RunError(
                    f"WebGPU refuses the kernel {shader.name}, for {shader.computes}: "
                    f"{str(error).strip()[:1500]}"
                ) from None
            self._pipelines[shader.source] = layout, pipeline
        return self._pipelines[shader.source]
