"""The matrix fragments of CUDA's `wmma` and Metal's `simdgroup`, which a warp holds as a whole.

A fragment is kept row by row. The warp's first thread stands for all of it, with a lane for each element.
"""

import functools
from typing import Any

import numpy as np

from explorer.analysis.kernels.effects import pointee
from explorer.model import tir
from explorer.model.architectures import WARP
from explorer.simulator import buffers, lanes
from explorer.simulator.arithmetic import is_float, numpy_type, typed
from explorer.simulator.expressions import Code, Scope, rule
from explorer.simulator.frames import Frame
from explorer.simulator.grid import THREAD
from explorer.simulator.machine import Machine, Reach
from explorer.simulator.operators import Args, literal
from explorer.simulator.results import Unsupported
from explorer.simulator.threads import grid_of

WMMA_ALIGNMENT, WMMA_STRIDE = 32, 16


class _Tile:
    """One side of a transfer: memory at a pointer, or the fragment numbered `index` there."""

    def __init__(self, scope: Scope, pointer: tir.PrimExpr, index: tir.PrimExpr | None, verb: str) -> None:
        inner = (
            pointer.args[1] if isinstance(pointer, tir.Op) and pointer.name == "tvm_access_ptr" else pointer
        )
        name = pointee(pointer) or getattr(inner, "name", "")
        view = scope.views.get(name) or next((v for v in scope.views.values() if v.root == name), None)
        if view is None:
            raise Unsupported("a matrix that is in no buffer")
        dtype = view.dtype if inner is pointer else literal(pointer.args[0])  # type: ignore[union-attr]
        self.dtype, self.site = numpy_type(dtype), scope.site(view.name, verb)
        self._pointer, self._index = scope.pointer(pointer), index and scope.scalar(index)

    def allocation(self, machine: Machine, frame: Frame) -> Any:
        return self._pointer(machine, frame).allocation

    def reach(self, machine: Machine, frame: Frame, element: lanes.Index, size: int = 0) -> Reach | None:
        if self._index:
            element = lanes.add(lanes.multiply(lanes.index_of(self._index(machine, frame)), size), element)
        return buffers.reach_at(machine, frame, self.site, self._pointer(machine, frame), element, self.dtype)

    def load(self, machine: Machine, frame: Frame, element: lanes.Index, size: int = 0) -> Any:
        return buffers.load(machine, frame, self.site, self.reach(machine, frame, element, size), self.dtype)

    def store(self, machine: Machine, frame: Frame, element: lanes.Index, size: int, value: Any) -> None:
        taint = frame.take_taint()
        buffers.store(machine, frame, self.site, self.reach(machine, frame, element, size), value, taint)


def _warps(machine: Machine, frame: Frame) -> Frame | None:
    grid_of(machine, "a matrix fragment")
    return frame.split(lanes.floor_modulo(frame[THREAD], WARP))[1]


def _shape(machine: Machine, frame: Frame, fragment: _Tile, sizes: tuple[int, ...]) -> tuple[int, int]:
    """It is noted, since a multiplication is not told the shapes."""
    allocation, (m, n, k) = fragment.allocation(machine, frame), sizes
    shape = {"wmma.matrix_a": (m, k), "wmma.matrix_b": (k, n)}.get(allocation.scope, (m, n))
    machine.known["fragment", allocation] = shape
    return shape


def _fill(scope: Scope, pointer: tir.PrimExpr, index: tir.PrimExpr, sizes: Args, value: tir.PrimExpr) -> Code:
    fragment, given, mnk = (
        _Tile(scope, pointer, index, "writes"),
        scope.scalar(value),
        tuple(map(literal, sizes)),
    )

    def fill(machine: Machine, frame: Frame) -> None:
        if (warps := _warps(machine, frame)) is not None:
            rows, columns = _shape(machine, warps, fragment, mnk)
            each = warps.repeated(size := rows * columns)
            fragment.store(machine, each, each.counting(size), size, given(machine, each))

    return Code("int32", (fill,))


def _transfer(scope: Scope, loads: bool, args: Args, sizes: Args, transposed: bool) -> Code:
    """`args` are the fragment's pointer and index, and the memory's pointer and stride."""
    fragment = _Tile(scope, args[0], args[1], "writes" if loads else "reads")
    memory = _Tile(scope, args[2], None, "reads" if loads else "writes")
    stride, mnk = scope.scalar(args[3]), tuple(map(literal, sizes))

    def transfer(machine: Machine, frame: Frame) -> None:
        if (warps := _warps(machine, frame)) is None:
            return
        rows, columns = _shape(machine, warps, fragment, mnk)
        # Until FlattenBuffer, a buffer is not yet where it will be.
        is_placed = machine.conditions.gpu == "cuda" and not machine.conditions.implied_barriers
        if is_placed and (start := memory.reach(machine, warps, 0)):
            machine.inspect_request(memory.site, start, WMMA_ALIGNMENT, WMMA_ALIGNMENT)
            apart = lanes.bounds(lanes.index_of(stride(machine, warps)))[0] * memory.dtype.itemsize
            if apart % WMMA_STRIDE:
                text = (
                    f"the rows of a `wmma` tile lie {apart} bytes apart, in {memory.site.statement}. "
                    f"CUDA needs a multiple of {WMMA_STRIDE}."
                )
                place = machine.place(memory.site, warps, 0, None)
                hazard = machine.reports.make("misaligned", memory.site, start.allocation, text, place)
                machine.reports.add(hazard)
        each = warps.repeated(size := rows * columns)
        within = each.counting(size)
        row, column = lanes.floor_divide(within, columns), lanes.floor_modulo(within, columns)
        major, minor = (column, row) if transposed else (row, column)
        element = lanes.add(lanes.multiply(major, lanes.index_of(stride(machine, each))), minor)
        if loads:
            fragment.store(machine, each, within, size, memory.load(machine, each, element))
        else:
            memory.store(machine, each, element, 0, fragment.load(machine, each, within, size))

    return Code("int32", (transfer,))


@rule("tvm_mma_sync", "metal.simdgroup_multiply_accumulate")
def _multiply(scope: Scope, args: Args) -> Code:
    result, *operands = (_Tile(scope, *args[at : at + 2], "reads" if at else "writes") for at in (0, 2, 4, 6))  # type: ignore[call-arg, arg-type]
    wide = np.dtype("float32" if is_float(result.dtype.name) else "int64")

    def multiply(machine: Machine, frame: Frame) -> None:
        if (warps := _warps(machine, frame)) is None:
            return
        values, taints = [], []
        for tile in operands:
            rows, columns = machine.known.get(("fragment", tile.allocation(machine, warps)), (16, 16))
            each = warps.repeated(size := rows * columns)
            loaded = typed(tile.load(machine, each, each.counting(size), size), wide)
            values.append(lanes.spread(loaded, each.size).reshape(-1, rows, columns))
            taint = each.take_taint()
            taints.append(None if taint is None else taint.reshape(-1, rows, columns))
        total = values[0] @ values[1] + values[2]
        for taint, axis in zip(taints, ((2,), (1,), ()), strict=True):
            if taint is not None:
                each.stain(np.broadcast_to(taint.max(axis, keepdims=True), total.shape).ravel())
        machine.known["fragment", result.allocation(machine, warps)] = total.shape[1:]
        result.store(machine, each, each.counting(size), size, total.ravel())

    return Code("int32", (multiply,))


def _wmma(loads: bool, scope: Scope, args: Args) -> Code:
    return _transfer(scope, loads, (args[0], *args[4:7]), args[1:4], literal(args[7]) == "col_major")


def _simdgroup(loads: bool, scope: Scope, args: Args) -> Code:
    return _transfer(scope, loads, args[:4], (args[5], args[4], args[4]), bool(literal(args[6])))


rule("tvm_fill_fragment")(lambda scope, args: _fill(scope, args[0], args[4], args[1:4], args[5]))
rule("tvm_load_matrix_sync")(functools.partial(_wmma, True))
rule("tvm_store_matrix_sync")(functools.partial(_wmma, False))
rule("metal.make_filled_simdgroup_matrix")(
    lambda scope, args: _fill(scope, args[0], args[1], (args[4], args[3], args[3]), args[2])
)
rule("metal.simdgroup_load")(functools.partial(_simdgroup, True))
rule("metal.simdgroup_store")(functools.partial(_simdgroup, False))
