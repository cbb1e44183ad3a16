"""Statements that bring a buffer into being, or give another view of one."""

import math
from collections.abc import Sequence
from dataclasses import replace

from explorer.model import tir
from explorer.simulator import lanes
from explorer.simulator.arithmetic import numpy_type, split_dtype
from explorer.simulator.buffers import BufferView, Closure
from explorer.simulator.expressions import Scope, binder, variable
from explorer.simulator.frames import Address, Frame
from explorer.simulator.grid import LANE
from explorer.simulator.host import TensorHandle
from explorer.simulator.lanes import index_of
from explorer.simulator.machine import Machine
from explorer.simulator.memory import Allocation, Memory
from explorer.simulator.results import KernelFailure, Unsupported


def _view(scope: Scope, buffer: tir.Buffer, root: str) -> BufferView:
    shape, strides = (tuple(map(scope.scalar, each)) for each in (buffer.shape, buffer.strides))
    at_start = buffer.elem_offset is None or getattr(buffer.elem_offset, "value", None) == 0
    offset = scope.scalar(buffer.elem_offset) if buffer.elem_offset and not at_start else None
    view = BufferView(buffer.name, root, *split_dtype(buffer.dtype), shape, strides, offset)
    scope.views[buffer.name] = view
    return view


def _root(scope: Scope, pointer: tir.PrimExpr | None) -> str | None:
    match pointer:
        case tir.Var(name) | tir.Op(".data", (tir.Var(name),)):
            return scope.views[name].root if name in scope.views else name
    return None


def declare(scope: Scope, buffer: tir.Buffer) -> Closure | None:
    root = _root(scope, buffer.data)
    bind = binder(buffer.name, scope.pointer(buffer.data)) if buffer.data and not root else None
    _view(scope, buffer, root or buffer.name)
    return bind


def reshape(scope: Scope, statement: tir.Reshape) -> None:
    source = scope.view(statement.source)
    dtype, width = split_dtype(statement.dtype) if statement.dtype else (source.dtype, source.width)
    shape = tuple(map(scope.scalar, statement.shape)) or source.shape
    if statement.dtype and shape:
        old, new = (numpy_type(d).itemsize * w for d, w in ((source.dtype, source.width), (dtype, width)))
        last = shape[-1]
        shape = (*shape[:-1], lambda machine, frame: last(machine, frame) * old // new)
    scope.views[statement.name] = replace(
        source, name=statement.name, dtype=dtype, width=width, shape=shape, strides=()
    )


def allocate(scope: Scope, buffer: tir.Buffer) -> Closure:
    view = _view(scope, buffer, _root(scope, buffer.data) or buffer.name)
    itemsize, owner = numpy_type(view.dtype).itemsize, f"{view.root}%copy"

    def run(machine: Machine, frame: Frame) -> None:
        extents = [lanes.bounds(index_of(each(machine, frame)))[1] for each in view.shape]
        strides = [lanes.bounds(each)[1] for each in view.strides_in(machine, frame)]
        count = max([math.prod(extents), *(e * s for e, s in zip(extents, strides, strict=False))])
        allocation = Allocation(buffer.name, buffer.scope, max(count, 0) * itemsize * view.width)
        if machine.grid:
            # In a loop it is the same memory each time round, which is what other threads race on.
            allocation.owner = LANE
            allocation = machine.known.setdefault((run, allocation.size), allocation)
        elif frame.size > 1:
            allocation.owner, frame[owner] = owner, frame.counting(frame.size)
            allocation.memory = Memory.blank(allocation.size, frame.size, itemsize)
        else:
            allocation.on_device = buffer.scope == "global" and machine.conditions.gpu is not None
        frame[view.root] = Address(allocation)

    return run


def match_tensor(scope: Scope, buffer: tir.Buffer, parameter: str) -> Closure:
    """The tensor's shape gives each symbol its value, where it first appears."""
    view = _view(scope, buffer, f"{buffer.name}%data")

    def run(machine: Machine, frame: Frame) -> None:
        tensor = frame[parameter]
        if not isinstance(tensor, TensorHandle):
            frame[view.root] = tensor
            return
        strides = [math.prod(tensor.shape[axis + 1 :]) for axis in range(len(tensor.shape))]
        fits = len(tensor.shape) == len(buffer.shape)
        for declared, actual in zip(
            (*buffer.shape, *buffer.strides), (*tensor.shape, *strides), strict=False
        ):
            if isinstance(declared, tir.Var):
                fits &= frame.setdefault(declared.name, actual) == actual
            fits &= not isinstance(declared, tir.Imm) or declared.value == actual
        if not fits:
            raise KernelFailure(f"`{buffer.name}` is given a tensor of the shape {list(tensor.shape)}")
        if isinstance(buffer.elem_offset, tir.Var):
            frame[buffer.elem_offset.name] = 0
        frame[view.root] = tensor.address

    return run


def match_region(scope: Scope, buffer: tir.Buffer, region: tir.Load) -> Closure:
    source, rank = scope.view(region.buffer), len(buffer.shape)
    if buffer.dtype and split_dtype(buffer.dtype) != (source.dtype, source.width):
        raise Unsupported(f"matching `{region.buffer}` with a buffer of another dtype")
    ranges = [
        each.args if isinstance(each, tir.Op) and each.name == "slice" else (each,) for each in region.indices
    ]
    starts = [scope.scalar(each[0]) for each in ranges]
    extents = [scope.scalar(tir.Op("-", each[1::-1]) if each[1:] else tir.Imm(1, "int32")) for each in ranges]
    fields = [f"{buffer.name}%{at}" for at in range(2 * rank + 1)]
    *sizes, offset = map(variable, fields)
    scope.views[buffer.name] = replace(
        source, name=buffer.name, shape=tuple(sizes[:rank]), strides=tuple(sizes[rank:]), offset=offset
    )
    declared: Sequence[object] = (*buffer.shape, *(buffer.strides or [None] * rank), buffer.elem_offset)

    def run(machine: Machine, frame: Frame) -> None:
        first = source.flatten(machine, frame, [index_of(each(machine, frame)) for each in starts])
        shape = [each(machine, frame) for each in extents[len(extents) - rank :]]
        values = (*shape, *source.strides_in(machine, frame)[len(extents) - rank :][:rank], first)
        for name, symbol, value in zip(fields, declared, values, strict=True):
            frame[name] = value
            if isinstance(symbol, tir.Var):
                frame[symbol.name] = value

    return run
