"""Memory, with a copy for each block, warp or lane as its scope asks, and what in it is defined."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.simulator import lanes
from explorer.simulator.lanes import Array, Index, Lanes
from explorer.simulator.results import Undecided, Unsupported

# A cell's mark is 0 if it is defined. Past these two, a mark numbers the read that met an undefined cell.
NEVER_WRITTEN, LEFT_OUT = 1, 2
# Before CompactBufferAllocation, each thread's buffer has the shape of the whole tensor.
LARGEST_DENSE = 2**26
# What simulating one call may take, in bytes.
MEMORY_BUDGET = 2**30


@dataclass(eq=False)
class Allocation:
    """`size` is in bytes. `owner` names the variable that says which copy a lane uses.

    `memory` is made at the first access, and again for each group of blocks if there is an owner.
    """

    name: str
    scope: str
    size: int
    on_device: bool = False
    is_parameter: bool = False
    misalignment: int = 0
    owner: str | None = None
    memory: Memory | None = None
    made_for: object = None


def require_bytes(needed: int) -> None:
    if needed > MEMORY_BUDGET:
        raise Undecided(
            f"it needs about {needed >> 20:,} MiB, and the simulator's budget is {MEMORY_BUDGET >> 20:,}"
        )


def gather(array: Array, at: Index) -> Any:
    return array[at.low :].take(at.pattern.array) if isinstance(at, Lanes) else array[at]


def scatter(array: Array, at: Index, value: Any) -> None:
    """Where lanes meet, the last one wins."""
    if isinstance(at, Lanes):
        array[at.low :][at.pattern.array] = value
    else:
        array[at] = value[-1] if type(value) is np.ndarray else value


class Memory:
    """Marks are kept for cells as small as the smallest element accessed, and not at all once all are 0."""

    def __init__(self, raw: Array, stride: int, cell: int, marks: Array | None) -> None:
        self.raw, self.stride, self.cell, self.marks = raw, stride, cell, marks
        self._views: dict[np.dtype[Any], Array] = {}
        self._read_since_look = 0

    @staticmethod
    def blank(size: int, copies: int, cell: int) -> Memory:
        stride = -(-max(size, 1) // 8) * 8
        if copies > 1 and stride * copies > LARGEST_DENSE:
            return SparseMemory(np.zeros(0, np.uint8), stride, cell, np.zeros(0, np.int32))
        require_bytes(copies * (stride + 4 * stride // cell))
        marks = np.zeros((copies, stride // cell), np.int32)
        marks[:, : -(-size // cell)] = NEVER_WRITTEN
        return Memory(np.zeros(stride * copies, np.uint8), stride, cell, marks.ravel())

    def view(self, dtype: np.dtype[Any]) -> Array:
        found = self._views.get(dtype)
        if found is None:
            found = self._views[dtype] = self.raw[: self.raw.size - self.raw.size % dtype.itemsize].view(
                dtype
            )
        return found

    def position(self, copy: Index, element: Index, itemsize: int) -> Index:
        if itemsize < self.cell:
            self.marks = None if self.marks is None else np.repeat(self.marks, self.cell // itemsize)
            self.cell = itemsize
        return lanes.add(lanes.multiply(copy, self.stride // itemsize), element) if copy else element

    def cells(self, position: Index, itemsize: int) -> list[Index]:
        if itemsize == self.cell:
            return [position]
        first = lanes.multiply(position, itemsize // self.cell)
        return [lanes.add(first, each) for each in range(itemsize // self.cell)]

    def marks_at(self, position: Index, itemsize: int, count: int) -> Any:
        """None if all of them are defined."""
        if self.marks is None:
            return None
        self._read_since_look += count + 1000
        if self._read_since_look > self.marks.size:
            self._read_since_look = 0
            if self._forget_marks():
                return None
        found, *rest = (gather(self.marks, each) for each in self.cells(position, itemsize))
        for each in rest:
            found = np.maximum(found, each)
        return found if np.count_nonzero(found) else None

    def mark(self, position: Index, itemsize: int, taint: Array | None) -> None:
        if self.marks is None and taint is not None:
            self.marks = np.zeros(self.raw.size // self.cell, np.int32)
        if self.marks is not None:
            for each in self.cells(position, itemsize):
                scatter(self.marks, each, 0 if taint is None else taint)

    def is_blank(self, size: int) -> bool:
        return self.marks is not None and bool(self.marks[: size // self.cell].all())

    def leave_out(self, was_blank: bool) -> None:
        """Lanes that did not run may have written it. What is defined now is still known if nothing was."""
        if not was_blank:
            self.marks = np.full(self.raw.size // self.cell, LEFT_OUT, np.int32)
        elif self.marks is not None:
            self.marks[self.marks == NEVER_WRITTEN] = LEFT_OUT

    def _forget_marks(self) -> bool:
        assert self.marks is not None
        if not self.marks.any():
            self.marks = None
        return self.marks is None


class SparseMemory(Memory):
    """It holds only the elements that have been touched."""

    def __init__(self, raw: Array, stride: int, cell: int, marks: Array) -> None:
        super().__init__(raw, stride, cell, marks)
        self._keys, self._places = np.array([np.iinfo(np.int64).max]), np.zeros(1, np.int64)
        self._found: dict[object, Index] = {}

    def position(self, copy: Index, element: Index, itemsize: int) -> Index:
        if itemsize != self.cell:
            raise Unsupported("views of several dtypes into a buffer that is not yet compacted")
        wanted = super().position(copy, element, itemsize)
        key = lanes.key_of(wanted)
        if key not in self._found:
            if len(self._found) > 256:
                self._found.clear()
            self._found[key] = self._look_up(np.atleast_1d(lanes.plain(wanted)))
        return self._found[key]

    def _look_up(self, keys: Array) -> Index:
        assert self.marks is not None
        at = np.searchsorted(self._keys, keys)
        if (new := np.unique(keys[self._keys[at] != keys])).size:
            used, where = self._keys.size - 1, np.searchsorted(self._keys, new)
            self._keys = np.insert(self._keys, where, new)
            self._places = np.insert(self._places, where, used + np.arange(new.size))
            if (more := used + new.size - self.marks.size) > 0:
                more = max(more, self.marks.size)
                self.marks = np.append(self.marks, np.full(more, NEVER_WRITTEN, np.int32))
                self.raw, self._views = np.append(self.raw, np.zeros(more * self.cell, np.uint8)), {}
            at = np.searchsorted(self._keys, keys)
        return lanes.index_of(self._places[at])

    def _forget_marks(self) -> bool:
        return False
