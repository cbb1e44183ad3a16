"""Compares a kernel across a schedule that changes the layout of a parameter, through the index map."""

import ast
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from explorer.analysis.timeline import Timeline
from explorer.diagnose.case import Layout
from explorer.model import tir
from explorer.model.errors import RunError, describe
from explorer.numerics.tolerance import Array
from explorer.simulator.functions import parameter_names

PRIMITIVE = "transform_layout"
# What TVM prints in an index map, other than Python's own operators.
FUNCTIONS = SimpleNamespace(
    **dict.fromkeys(("int32", "int64", "float16", "bfloat16", "float32", "float64"), lambda number: number),
    Cast=lambda _, value: value,
    floordiv=np.floor_divide,
    floormod=np.mod,
    bitwise_xor=np.bitwise_xor,
    bitwise_and=np.bitwise_and,
    shift_right=np.right_shift,
    shift_left=np.left_shift,
    min=np.minimum,
    max=np.maximum,
)


def layout_at(timeline: Timeline, index: int) -> Layout | None:
    """A kernel that Relax calls is left out: its callers still pass the old layout, which is a real fault."""
    step = timeline.steps[index]
    if step.name != PRIMITIVE or not step.code or step.result.has_relax:
        return None
    for entry in step.result.entries:
        if (old := step.before.entry(entry.name)) and old.function != entry.function:
            before, after = (_uses(timeline.analyses.prim_func(each.function)) for each in (old, entry))
            for part in (0, 1):  # A square tensor keeps its shape when it is transposed.
                for position, (first, second) in enumerate(zip(before, after, strict=True)):
                    if first[part] != second[part]:
                        return Layout(position, step.code)
    return None


def _uses(function: tir.PrimFunc) -> list[tuple[Any, set[Any]]]:
    """Return the shape of each parameter, and the indices at which it is read and written."""
    statements = list(tir.statements_in(function))
    buffers = [*function.params, *(each.buffer for each in statements if isinstance(each, tir.MatchBuffer))]
    shapes = {each.name: each.shape for each in buffers if isinstance(each, tir.Buffer)}
    parts = [*statements, *(each for s in statements for each in tir.expressions_in(*tir.operands(s)))]
    accesses = [each for each in parts if isinstance(each, tir.Load | tir.Store)]
    return [
        (shapes.get(name), {each.indices for each in accesses if each.buffer == name})
        for name in parameter_names(function)
    ]


def laid_out(array: Array, layouts: Sequence[Layout], shape: tuple[int, ...]) -> Array:
    """Return the array in its new layout, which has that shape."""
    moved = np.zeros(shape, array.dtype)
    if padding := _function(layouts[-1], "pad_value"):
        moved[...] = padding(*np.indices(shape, sparse=True))[0]
    moved[new_indices(array.shape, layouts)] = array
    return moved


def new_indices(shape: tuple[int, ...], layouts: Sequence[Layout]) -> tuple[Array, ...]:
    """Return where each element of an array of the first shape ends up."""
    indices: Any = np.indices(shape, sparse=True)
    for layout in layouts:
        try:
            indices = _function(layout, "index_map")(*indices)
        except (TypeError, NameError, AttributeError) as error:
            raise RunError(f"The index map of {PRIMITIVE} cannot be evaluated. {describe(error)}") from None
    return tuple(np.broadcast_to(each, shape) for each in indices)


def _function(layout: Layout, argument: str) -> Any:
    given = (each for each in ast.walk(ast.parse(layout.code)) if isinstance(each, ast.keyword))
    nodes = (node for each in given if each.arg == argument for node in ast.walk(each))
    found = next((each for each in nodes if isinstance(each, ast.Lambda)), None)
    return found and eval(ast.unparse(found), {"T": FUNCTIONS})
