"""Lays weights out in the order in which a product's tiles read them."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import tvm
from tvm import relax, te, tirx, topi

from explorer.compiler.passes.cpu.machine import fixed, tiles_for

# The annotation of a block that was packed for a tile of so many rows and columns.
TILE = "packed_tile"
# FuseOps joins the elementwise operators that follow a kernel of this kind to it.
TAKES_AN_EPILOGUE = 4
CHANNELS_LAST = {"relax.nn.conv1d": "NWC", "relax.nn.conv2d": "NHWC", "relax.nn.conv3d": "NDHWC"}


def annotation_of(value: Any) -> Any:
    return value.ty if hasattr(value, "ty") else value.struct_info


def _shape(value: Any) -> list[Any] | None:
    dims = getattr(annotation_of(value).shape, "values", None)
    return None if dims is None or 0 in map(fixed, dims) else list(dims)


def _is_constant(value: Any) -> bool:
    return type(value).__name__ in ("Constant", "GenericConst")


def _unravel(index: Any, sizes: Sequence[Any]) -> list[Any]:
    found: list[Any] = []
    for size in reversed(sizes[1:]):
        found, index = [index % size, *found], index // size
    return [index, *found] if sizes else []


def ravel(indices: Sequence[Any], sizes: Sequence[Any]) -> Any:
    pairs = zip(indices, sizes, strict=True)
    return functools.reduce(lambda total, pair: total * pair[1] + pair[0], pairs, tirx.const(0, "int64"))


def pack_weights(weight: Any, outputs: int, summed: Sequence[int], width: int) -> Any:
    """Return panels of `width` outputs, each with the `summed` axes in that order.

    The last panel is filled up with copies of the last output.
    """
    count = int(weight.shape[outputs])

    def element(panel: Any, *rest: Any) -> Any:
        column = panel * width + rest[-1]
        where = dict(zip(summed, rest, strict=False))
        where[outputs] = tirx.min(column, count - 1) if count % width else column
        return weight(*(where[axis] for axis in range(len(weight.shape))))

    shape = [math.ceil(count / width), *(weight.shape[axis] for axis in summed), width]
    return te.compute([tirx.const(int(size), "int64") for size in shape], element, "panels")


def _product(read: Any, panels: Any, shape: Sequence[Any], height: int, name: str) -> Any:
    """`read` gives the other operand at a position of the result, for a panel and the summed indices.

    All positions but the last axis count as rows. Whole tiles are computed, so that the inner loop has no
    test in it: a row past the end repeats an earlier one, and is then dropped.
    """
    *leading, _ = shape
    rows, width = math.prod(leading, start=tirx.const(1, "int64")), int(panels.shape[-1])
    summed = [te.reduce_axis((0, size), f"k{at}") for at, size in enumerate(panels.shape[1:-1])]
    is_whole = height == 1 or (fixed(rows) or 1) % height == 0

    def total(row: Any, column: Any) -> Any:
        position = _unravel(row, leading)
        if not is_whole:
            position[0] = tirx.min(position[0], leading[0] - 1)
        weight = panels(column // width, *summed, column % width)
        return te.sum(read(position, column // width, summed) * weight, summed)

    # Of a symbolic size that is rounded up, TVM cannot always prove that it is no smaller.
    enough = (rows + height - 1) // height * height if fixed(rows) else rows + height - 1
    padded = enough, panels.shape[0] * width
    sums = te.compute(padded, total, name, attrs={TILE: [height, width]})
    return te.compute(shape, lambda *at: sums(ravel(at[:-1], leading), at[-1]), "result")


def packed_matmul(x: Any, panels: Any, shape: Sequence[Any], height: int) -> Any:
    return _product(lambda position, _, summed: x(*position, *summed), panels, shape, height, "matmul")


def _window(x: Any, attrs: Any) -> Any:
    """Return a function that reads the padded input at a position, an offset in the window and a channel."""
    padding, rank = [*map(int, attrs.padding)], len(attrs.strides)
    padded = topi.nn.pad(x, [0, *padding[:rank], 0], [0, *padding[rank:], 0], 0, "pad") if any(padding) else x

    def read(position: Sequence[Any], offsets: Sequence[Any], channel: Any) -> Any:
        steps = zip(position[1:], attrs.strides, offsets, attrs.dilation, strict=True)
        return padded(position[0], *(at * int(s) + offset * int(d) for at, s, offset, d in steps), channel)

    return read


def packed_conv(x: Any, panels: Any, shape: Sequence[Any], height: int, attrs: Any) -> Any:
    window, groups = _window(x, attrs), int(attrs.groups)

    def read(position: Any, panel: Any, summed: Any) -> Any:
        first = panel // (int(panels.shape[0]) // groups) * panels.shape[-2] if groups > 1 else 0
        return window(position, summed[:-1], first + summed[-1])

    return _product(read, panels, shape, height, "conv")


def depthwise_conv(x: Any, panels: Any, shape: Sequence[Any], attrs: Any) -> Any:
    window = _window(x, attrs)
    offsets = [te.reduce_axis((0, size), f"k{at}") for at, size in enumerate(panels.shape[1:-2])]
    return te.compute(
        shape,
        lambda *at: te.sum(window(at[:-1], offsets, at[-1]) * panels(0, *offsets, 0, at[-1]), offsets),
        "depthwise",
    )


@relax.expr_functor.mutator
class _Packer(relax.PyExprMutator):
    def visit_call_(self, call: Any) -> Any:
        call = self.visit_expr_post_order(call)
        name = getattr(call.op, "name", "")
        if name != "relax.matmul" and name not in CHANNELS_LAST:
            return call
        call = self.builder_.normalize(call)
        dtypes = {str(annotation_of(each).dtype) for each in (call, *call.args)}
        if len(dtypes) > 1 or None in (_shape(each) for each in (call, *call.args)):
            return call
        return self._matmul(call) if name == "relax.matmul" else self._convolution(call, name)

    def _pack(self, weight: Any, outputs: int, summed: Sequence[int], width: int) -> Any:
        return self.builder_.emit_te(
            lambda given: pack_weights(given, outputs, summed, width),
            weight,
            primfunc_name_hint="pack_weights",
        )

    def _call(self, compute: Any, call: Any, panels: Any, *more: Any) -> Any:
        return self.builder_.call_te(
            lambda x, weight, shape: compute(x, weight, shape, *more),
            call.args[0],
            panels,
            _shape(call),
            primfunc_name_hint=compute.__name__,
            primfunc_attrs={"op_pattern": TAKES_AN_EPILOGUE},
        )

    def _matmul(self, call: Any) -> Any:
        weight, outputs, shape = call.args[1], 1, _shape(call) or []
        made = self.lookup_binding(weight) if isinstance(weight, relax.Var) else weight
        if annotation_of(weight).ndim != 2:
            return call
        if getattr(getattr(made, "op", None), "name", "") == "relax.permute_dims":
            weight, outputs = made.args[0], int(made.attrs.axes[1]) % 2 if made.attrs.axes else 0
        elif _is_constant(made):
            weight = made
        if not _is_constant(weight):
            return call
        height, width = self._tile(call, shape[-1])
        return self._call(packed_matmul, call, self._pack(weight, outputs, [1 - outputs], width), height)

    def _convolution(self, call: Any, name: str) -> Any:
        attrs, weight, layout = call.attrs, call.args[1], CHANNELS_LAST[name]
        kernel, sizes = str(attrs.kernel_layout), [*map(fixed, _shape(weight) or [])]
        if {attrs.data_layout, attrs.out_layout} != {layout} or None in sizes or len(kernel) != len(layout):
            return call
        outputs, summed = kernel.index("O"), [kernel.index(axis) for axis in f"{layout[1:-1]}I"]
        count, groups = sizes[outputs] or 1, int(attrs.groups)
        if groups == count > 1 and sizes[summed[-1]] == 1:
            return self._call(depthwise_conv, call, self._pack(weight, outputs, summed, count), attrs)
        height, width = self._tile(call, count // groups, groups > 1)
        return self._call(packed_conv, call, self._pack(weight, outputs, summed, width), height, attrs)

    def _tile(self, call: Any, columns: Any, whole_columns: bool = False) -> tuple[int, int]:
        sizes = [*map(fixed, (_shape(call) or [])[:-1])]
        rows = None if None in sizes else math.prod(filter(None, sizes))
        target = tvm.target.Target.current(allow_none=False)
        return tiles_for(rows, columns, annotation_of(call).dtype, target, whole_columns=whole_columns)[0]


def rewriting(mutator: Any, name: str) -> Any:
    """Return a pass that applies a mutator to each Relax function, and drops the bindings left unused."""

    def rewrite(mod: Any, _: Any) -> Any:
        visitor = mutator(mod)
        for variable, function in list(mod.functions.items()):
            if isinstance(function, relax.Function):
                changed = visitor.visit_expr(function)
                if not changed.same_as(function):
                    visitor.builder_.update_func(variable, relax.analysis.remove_all_unused(changed))
        return visitor.builder_.get()

    return tvm.transform.module_pass(rewrite, opt_level=0, name=name)


def PackWeights() -> Any:
    """Cut the weights of products and convolutions into panels as wide as one tile of registers.

    It takes matmuls with a constant matrix, and convolutions whose channels come last. FoldConstant then
    does the packing at compile time, and the inner loop reads memory in order.
    """
    return rewriting(_Packer, "PackWeights")
