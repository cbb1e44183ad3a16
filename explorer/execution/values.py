"""Reads the values inside a run, and summarises them."""

import difflib
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from explorer.analysis.lineage import BindingRef
from explorer.analysis.origins import own_origin
from explorer.analysis.relax.notation import annotation_text, array_text
from explorer.analysis.relax.table import RETURN
from explorer.execution.build import Build
from explorer.execution.runner import Arguments, VmRunner
from explorer.model import ir
from explorer.model.annotation import Id, TupleType
from explorer.model.errors import InputError
from explorer.model.values import Place, Value

BINS = 24
CORNER = (4, 6)


def places_named(build: Build, names: Sequence[str]) -> dict[str, Place]:
    """A name is a binding's, or else an ONNX node's or a module's, which stands for its last value."""
    function, lineages, tables = build.function, build.sites.lineages, build.analyses.tables(build.given)
    if function not in tables:
        raise InputError(f"Say with `function` where those values are: {', '.join(tables)}.")
    table = tables[function]
    known: dict[str, Id] = {}
    items = (each.source for each in table.values.values() if isinstance(each, ir.Item))
    parts = Counter(each.id for each in items if isinstance(each, ir.Variable))
    for key, value in table.values.items():
        # A node with several results stands for all of them, and not for the last.
        is_part = (
            isinstance(value, ir.Item)
            and isinstance(value.source, ir.Variable)
            and parts[value.source.id] > 1
        )
        origin = own_origin(lineages, BindingRef(0, function, key))
        if origin and not is_part and not isinstance(value, ir.Tuple):
            known |= dict.fromkeys((*origin.modules, origin.name), key)
    known |= {each.name: key for key, each in reversed(table.variables.items()) if key != RETURN}
    for name in names:
        if name not in known:
            close = " or ".join(difflib.get_close_matches(name, known, 2))
            raise InputError(
                f"{function} has no binding, node or module named {name}."
                + (f" Did you mean {close}?" if close else "")
            )
    return {name: (function, table.order[known[name]]) for name in names}


def read_values(
    runner: VmRunner, arguments: Arguments, wanted: Mapping[str, Place]
) -> tuple[tuple[Value, ...], dict[str, Any]]:
    """A summary of every value, and the arrays of those that are wanted. A tuple's are a list.

    Of a binding that runs many times it is the last value, or else the first that has a NaN.
    """
    variables = {
        name: list(table.variables.values())
        for name, table in runner.build.analyses.tables(runner.build.given).items()
    }
    values: dict[Place, Value] = {}
    whole: dict[str, Any] = {}

    def seen(place: Place, arrays: list[NDArray[Any]]) -> None:
        variable = variables[place[0]][place[1]]
        if place not in values or not values[place].nans:
            summary = summarise(place, variable, arrays)
            if summary.nans:  # So that the first in order is the first in time.
                values.pop(place, None)
            values[place] = summary
        for name in (name for name, each in wanted.items() if each == place):
            whole[name] = arrays if isinstance(variable.annotation, TupleType) else arrays[0]

    runner.run(arguments, capture=seen)
    return tuple(values.values()), whole


def summarise(place: Place, variable: ir.Variable, arrays: list[NDArray[Any]]) -> Value:
    shapes = [array_text(array.dtype.name, array.shape) for array in arrays]
    actual = f"({', '.join(shapes)})" if isinstance(variable.annotation, TupleType) else ", ".join(shapes)
    numeric = [array for array in arrays if array.dtype.kind not in "US" and array.size]
    if not numeric:
        return Value(place, variable.name, annotation_text(variable.annotation), actual)
    numbers = np.concatenate([array.ravel() for array in numeric], dtype=np.float64, casting="unsafe")
    finite = numbers[np.isfinite(numbers)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (None, None)
    span = 0.0 if low is None or high is None else high / 2 - low / 2
    bins = ((finite / 2 - (low or 0) / 2) / (span or math.inf) * BINS).astype(np.int64).clip(0, BINS - 1)
    rows = numeric[0].reshape(-1, numeric[0].shape[-1] if numeric[0].ndim else 1)[: CORNER[0], : CORNER[1]]
    return Value(
        place,
        variable.name,
        annotation_text(variable.annotation),
        actual,
        low,
        high,
        int(np.isnan(numbers).sum()),
        int(np.isinf(numbers).sum()),
        tuple(np.bincount(bins, minlength=BINS).tolist()),
        tuple(tuple(f"{number:.4g}" for number in row) for row in rows.astype(np.float64)),
    )
