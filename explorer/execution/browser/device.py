"""The GPU of the viewer's reader. Here the host code runs by itself, and its launches are written down."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from explorer.compiler.compat.release import data_address
from explorer.execution.browser.plans import PlanBuffer, PlanLaunch, PlanShader
from explorer.execution.build import Build
from explorer.execution.devices.mirrored import MirroredDevice
from explorer.execution.devices.wgsl import Shader
from explorer.execution.observers.observer import Observer
from explorer.execution.tensors import size_of
from explorer.model.errors import InputError, RunError

LARGEST_PLAN = 128 * 2**20


class Browser(MirroredDevice):
    """`written` is what a browser found in each buffer that each launch writes, if it has run."""

    name, adapter = "browser", ""
    dtypes = MirroredDevice.dtypes | {"float16"}

    def __init__(self, written: Sequence[bytes] | None = None) -> None:
        super().__init__(self)
        self._written = written
        self._begin()

    def _begin(self) -> None:
        self.buffers: list[PlanBuffer] = []
        self.shaders: dict[PlanShader, int] = {}
        self.launches: list[PlanLaunch] = []
        self.results: dict[int, tuple[NDArray[Any], int]] = {}
        self._replay: Iterator[bytes] = iter(self._written or ())
        self._held: dict[int, bytes | None] = {}
        self._writers: dict[int, str] = {}
        self._bytes = 0

    def observers(self, build: Build) -> list[Observer]:
        self._begin()
        return super().observers(build)

    def allocate(self, size: int, data: bytes | None) -> int:
        self._bytes += len(data or b"")
        if self._bytes > LARGEST_PLAN:
            raise InputError(
                f"The inputs and weights are over {LARGEST_PLAN >> 20} MiB, the most that is sent to a "
                "browser. Use smaller dimensions, or the device webgpu."
            )
        self.buffers.append(PlanBuffer(size, data))
        return len(self.buffers) - 1

    def read(self, buffer: int, size: int) -> bytes:
        if self._written is None:
            raise InputError(
                f"What runs next depends on the numbers of {self._writers[buffer]}: a branch, a shape or a "
                "packed function reads them. A browser is sent every launch ahead of time, so it cannot "
                "follow control flow that depends on data. Use another device."
            )
        if (data := self._held[buffer]) is None:
            raise RunError("The browser sent only the first kernels' results.")
        return data[:size].ljust(size, b"\0")

    def dispatch(
        self, shader: Shader, buffers: list[Any], uniform: bytes, grid: tuple[int, int, int]
    ) -> None:
        planned = PlanShader(shader.name, shader.source, tuple(shader.writes), shader.computes)
        number = self.shaders.setdefault(planned, len(self.shaders))
        self.launches.append(PlanLaunch(number, tuple(buffers), uniform, grid))
        for buffer, writes in zip(buffers, shader.writes, strict=True):
            if writes:
                self._writers[buffer], self._held[buffer] = shader.computes, next(self._replay, None)

    def download(self, tensor: Any) -> NDArray[Any]:
        """A result that only the browser will have is zeros here, and `results` has its buffer."""
        buffer = self.mirror.on_gpu(data_address(tensor)) if size_of(tensor) else None
        if self._written is not None or buffer is None:
            return super().download(tensor)
        zeros = np.zeros(tuple(tensor.shape), str(tensor.dtype))
        self.results[id(zeros)] = zeros, buffer
        return zeros
