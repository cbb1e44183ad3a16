"""A buffer as a view of memory: from indices to an element, with the bounds checked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.simulator import lanes
from explorer.simulator.arithmetic import numpy_type, untyped
from explorer.simulator.frames import Address, Frame, Selection
from explorer.simulator.lanes import Array, Index, Lanes, index_of, spread
from explorer.simulator.machine import Machine, Reach
from explorer.simulator.reports import AccessSite
from explorer.simulator.results import Unsupported

# Compiled code: it evaluates or executes something in the lanes of a frame.
Closure = Callable[[Machine, Frame], Any]


@dataclass(frozen=True)
class BufferView:
    """`root` names the variable that holds its address. An element is `width` values of `dtype`."""

    name: str
    root: str
    dtype: str
    width: int
    shape: tuple[Closure, ...]
    strides: tuple[Closure, ...] = ()
    offset: Closure | None = None

    def strides_in(self, machine: Machine, frame: Frame) -> list[Index]:
        if self.strides:
            return [index_of(each(machine, frame)) for each in self.strides]
        found: list[Index] = [1]
        for extent in self.shape[:0:-1]:
            found.append(lanes.multiply(found[-1], index_of(extent(machine, frame))))
        return found[::-1]

    def flatten(self, machine: Machine, frame: Frame, indices: Sequence[Index]) -> Index:
        if len(indices) == 1 and not self.strides:
            flat = indices[0]
        else:
            flat = 0
            for index, stride in zip(indices, self.strides_in(machine, frame), strict=False):
                flat = lanes.add(flat, lanes.multiply(index, stride))
        return lanes.add(flat, index_of(self.offset(machine, frame))) if self.offset else flat

    def reach(
        self, machine: Machine, frame: Frame, site: AccessSite, indices: Sequence[Index], part: int
    ) -> Reach | None:
        """A flat buffer is held to its memory's size alone, since lowering leaves its shape stale."""
        element = self.flatten(machine, frame, indices)
        if self.width > 1:
            element = lanes.add(lanes.multiply(element, self.width), part)
        if len(indices) > 1:
            shape = [index_of(each(machine, frame)) for each in self.shape]
            for index, extent in zip(indices, shape, strict=False):
                low, high = lanes.bounds(index)
                if low < 0 or high >= lanes.bounds(extent)[0]:
                    return self._within_shape(machine, frame, site, indices, shape, element)
        return reach_at(machine, frame, site, frame[self.root], element, numpy_type(self.dtype))

    def _within_shape(
        self,
        machine: Machine,
        frame: Frame,
        site: AccessSite,
        indices: Sequence[Index],
        shape: Sequence[Index],
        element: Index,
    ) -> Reach | None:
        at, extents = (np.stack([spread(each, frame.size) for each in row], 1) for row in (indices, shape))
        outside, address = np.asarray(((at < 0) | (at >= extents)).any(1)), frame[self.root]
        if outside.any():
            lane = int(outside.argmax())
            place = f"{at[lane].tolist()}, outside its shape {extents[lane].tolist()}"
            _report(machine, frame, site, address, lane, place, element)
        return reach_at(machine, frame, site, address, element, numpy_type(self.dtype), outside)


def reach_at(
    machine: Machine,
    frame: Frame,
    site: AccessSite,
    address: Address,
    element: Index,
    dtype: np.dtype[Any],
    outside: Array | None = None,
) -> Reach | None:
    """Lanes that are out of bounds are reported and left out."""
    if type(address) is not Address:
        raise Unsupported(f"an access to `{site.buffer}` through a pointer that is not into a buffer")
    if address.offset != 0:
        element = lanes.add(element, lanes.floor_divide(address.offset, dtype.itemsize))
    (low, high), count = lanes.bounds(element), address.allocation.size // dtype.itemsize
    if outside is None and low >= 0 and high < count:
        return Reach(frame, address.allocation, element, dtype)
    elements = spread(element, frame.size)
    beyond = (elements < 0) | (elements >= count)
    if beyond.any():
        lane = int(beyond.argmax())
        _report(
            machine, frame, site, address, lane, f"[{elements[lane]}], outside its {count} elements", element
        )
    inside = Selection(np.flatnonzero(~(beyond if outside is None else beyond | outside)))
    if not inside.lanes.size:
        return None
    return Reach(frame.select(inside), address.allocation, inside.of(element), dtype)


def _report(
    machine: Machine, frame: Frame, site: AccessSite, address: Address, lane: int, place: str, element: Index
) -> None:
    name = machine.reports.name(site, address.allocation)
    text = f"{machine.who(frame, lane)} {site.verb} {name}{place}, in {site.statement}."
    machine.reports.add(
        machine.reports.make(
            "out-of-bounds", site, address.allocation, text, machine.place(site, frame, lane, element)
        )
    )


def load(machine: Machine, frame: Frame, site: AccessSite, reach: Reach | None, dtype: np.dtype[Any]) -> Any:
    """A lane that is out of bounds reads 0."""
    if reach is None:
        return untyped(dtype.type(0))
    value = machine.load(site, reach)
    return value if reach.frame is frame else merged(frame, dtype, (reach.frame, value))


def store(
    machine: Machine, frame: Frame, site: AccessSite, reach: Reach | None, value: Any, taint: Array | None
) -> None:
    if reach is not None:
        if reach.frame is not frame and (inside := reach.frame.selection):
            value, taint = inside.of(value), inside.of(taint)
        machine.store(site, reach, value, taint)


def merged(frame: Frame, dtype: np.dtype[Any], *parts: tuple[Frame, Any]) -> Array:
    """The values and taints of frames that were selected from `frame`."""
    result = np.zeros(frame.size, dtype)
    for part, value in parts:
        assert part.selection is not None
        result[part.selection.lanes] = lanes.plain(value) if type(value) is Lanes else value
        frame.stain(part.take_taint(), part.selection)
    return result
