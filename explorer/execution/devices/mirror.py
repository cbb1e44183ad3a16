"""GPU buffers that stand behind host memory, copied only when the other side needs them."""

import ctypes
from dataclasses import dataclass
from typing import Any, Protocol

from explorer.model.errors import RunError


class GpuMemory(Protocol):
    """Sizes are multiples of four."""

    def allocate(self, size: int, data: bytes | None) -> Any: ...

    def read(self, buffer: Any, size: int) -> bytes: ...


@dataclass
class _Block:
    size: int
    buffer: Any = None
    newest: str = "neither"  # "host", "gpu", "both", or "neither" for memory that nobody has written


class Mirror:
    """Blocks go by their host address. Weights stay on the GPU from one launch to the next."""

    def __init__(self, gpu: GpuMemory) -> None:
        self._gpu = gpu
        self._blocks: dict[int, _Block] = {}
        self.uploads = 0

    def note(self, address: int, size: int, newest: str | None = None) -> None:
        """With no `newest`, memory that is new here is taken to hold the host's data."""
        block = self._blocks.get(address)
        if block is None or block.size < size:
            block = self._blocks[address] = _Block(size, newest="host")
        if newest:
            block.newest = newest
            block.size = size if newest == "host" else block.size

    def bind(self, address: int, writes: bool) -> Any:
        block = self._blocks.get(address)
        if block is None:
            raise RunError("A kernel was given a view into the middle of a buffer, which WebGPU cannot bind.")
        padded = self.size_at(address)
        if block.newest == "host":
            block.buffer = self._gpu.allocate(
                padded, ctypes.string_at(address, block.size).ljust(padded, b"\0")
            )
            self.uploads += 1
            block.newest = "both"
        elif block.buffer is None:
            block.buffer = self._gpu.allocate(padded, None)
        if writes:
            block.newest = "gpu"
        return block.buffer

    def size_at(self, address: int) -> int:
        return max(-(-self._blocks[address].size // 4) * 4, 4)

    def fetch(self, address: int, size: int) -> None:
        block = self._blocks.get(address)
        if block is not None and block.newest == "gpu" and size:
            ctypes.memmove(address, self._gpu.read(block.buffer, -(-size // 4) * 4), size)

    def on_gpu(self, address: int) -> Any:
        """The buffer, if it holds something that the host has not."""
        block = self._blocks.get(address)
        return block.buffer if block is not None and block.newest == "gpu" else None

    def forget(self) -> None:
        self._blocks.clear()
