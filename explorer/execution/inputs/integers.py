"""The range from which an integer input can be generated without harm."""

from collections.abc import Callable

import numpy as np

from explorer.analysis.cache import AnalysisCache
from explorer.analysis.kernels.effects import integer_uses
from explorer.analysis.relax.dims import evaluate
from explorer.analysis.relax.notation import callee_name, callee_of
from explorer.analysis.relax.table import BindingTable, leaves
from explorer.model import ir, tir
from explorer.model.annotation import Id, Number
from explorer.model.trace import Module

KernelLookup = Callable[[str], tir.PrimFunc | None]

# For integers that neither index anything nor hold bits.
SMALL = 1, 5
KEEP_VALUES = {"reshape", "flatten", "squeeze", "expand_dims", "permute_dims"}
UNPACK = {"right_shift", "bitwise_and"}
# Operators that are safe with any small positive integers.
HARMLESS = {
    *KEEP_VALUES, *UNPACK, "add", "subtract", "multiply", "divide", "floor_divide", "floor_mod", "mod",
    "astype", "sum", "cumsum", "matmul", "negative", "abs", "minimum", "maximum", "min", "max", "mean",
    "clip", "where", "concat", "split", "stack", "broadcast_to", "tile", "repeat", "flip", "strided_slice",
    "equal", "not_equal", "less", "less_equal", "greater", "greater_equal", "bitwise_or", "bitwise_xor",
    "bitwise_not", "left_shift", "dequantize", "argmax", "argmin", "sort", "nn.conv1d", "nn.conv2d",
    "nn.relu", "nn.pad", "nn.max_pool2d",
}  # fmt: skip


def kernel_lookup(analyses: AnalysisCache, module: Module) -> KernelLookup:
    kernels = {entry.name: entry.function for entry in module.entries if entry.kind == "tir"}
    return lambda name: analyses.prim_func(kernels[name]) if name in kernels else None


def integer_range(
    table: BindingTable, param: Id, dtype: str, symbols: dict[Id, int], kernels: KernelLookup
) -> tuple[int, int, bool]:
    """Return the range, and whether larger and negative numbers other than zero would be harmless too.

    A bad index reads out of bounds and a zero divisor kills the process, so in doubt all are ones.

    Integers that are taken apart into bits get all their bits.
    """
    same, derived = {param}, set[Id]()
    axes: list[int] = []
    divides = opaque = packed = delicate = False
    for key, value in table.values.items():
        operands = [each.id if isinstance(each, ir.Variable) else None for each in leaves(value)]
        used = same | derived
        if not used & set(operands):
            continue
        name, callee = callee_name(value), callee_of(value) if isinstance(value, ir.Call) else None
        kernel = kernels(callee.name) if isinstance(callee, ir.Global) else None
        if name == "take" and isinstance(value, ir.Call) and operands[1:2] and operands[1] in used:
            dims = getattr(getattr(value.args[0], "annotation", None), "dims", None) or (Number(2),)
            axes.append(evaluate(dims[int(ir.attribute(value, "axis") or 0) % len(dims)], symbols) or 2)
            opaque |= operands[1] in derived
            continue
        if name in KEEP_VALUES and operands[0] in same:
            same.add(key)
            continue
        if kernel and isinstance(value, ir.Call):
            steering, unpacked = integer_uses(kernel)
            given = value.args if value.callee is callee else getattr(value.args[1], "fields", value.args)
            ours = {at for at, each in enumerate(given) if getattr(each, "id", None) in used}
            delicate = True
            opaque |= bool(ours & steering) or not ours
            packed |= bool(ours & unpacked)
        else:
            divides |= name is not None and ("div" in name or "mod" in name)
            opaque |= name is not None and name not in HARMLESS
            delicate |= name in ("left_shift", "right_shift") or (
                ("div" in str(name) or "mod" in str(name)) and operands[-1] in derived
            )
            packed |= name in UNPACK and operands[0] in same
        if "float" not in str(getattr(table.variables[key].annotation, "dtype", "")):
            derived.add(key)
    limits = np.iinfo(dtype)
    if 1 in axes:
        return 0, 1, False
    if opaque:
        return 1, 2, False
    if axes:
        return int(divides), min(*axes, limits.max), False
    return (limits.min, limits.max, False) if packed and not divides else (*SMALL, not delicate)
