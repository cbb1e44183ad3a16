"""Finds the user's inputs and weights in a case, and makes generated arrays to stand in for them."""

import json
import math
from collections.abc import Callable, Container, Iterator
from typing import Any

import numpy as np

from explorer.diagnose.reduce.reproducer import digest
from explorer.execution.serialised import set_tensor, tensor_nodes
from explorer.numerics.tolerance import Array

# An integer vector up to this length is taken for a shape or a list of axes, and not for a weight.
LONGEST_SHAPE = 8


def is_telling(array: Array) -> bool:
    """Return False for an array of all zeros or all ones, which tells nothing about its owner."""
    return array.dtype.kind in "OSU" or not ((array == 0).all() or (array == 1).all())


def is_weight(array: Array) -> bool:
    """Return False for a constant that is part of the program: one number, repeated or not, or a shape."""
    is_shape = array.dtype.name in ("int32", "int64") and array.ndim == 1 and array.size <= LONGEST_SHAPE
    return array.size > 1 and not is_shape and not (array == array.flat[0]).all()


def stand_in(array: Array) -> Array:
    """Generate an array of the same shape and dtype.

    Positive numbers stay positive, and integers stay within bounds that the real ones respect, so that
    variances, divisors and indices remain valid. Equal arrays get equal stand-ins.
    """
    random = np.random.default_rng(int(digest(array)[:4], 16))
    if array.dtype.kind in "OSU":
        return np.full(array.shape, "x").astype(array.dtype)
    if array.dtype.kind == "b":
        return np.asarray(random.random(array.shape) < 0.5)
    if array.dtype.kind in "iu":
        low, high = min(int(array.min()), 1), int(array.max())
        return np.asarray(random.integers(low, high, array.shape, array.dtype, endpoint=True))
    if (array > 0).all():
        return np.asarray(random.uniform(0.5, 1.5, array.shape)).astype(array.dtype)
    fan = max(array.shape) if array.ndim == 2 else math.prod(array.shape[1:])
    return np.asarray(random.standard_normal(array.shape) / math.sqrt(fan)).astype(array.dtype)


def replacing(digests: Container[str]) -> Callable[[Array], Array]:
    """Return a function that gives a stand-in for each of these arrays, and any other as it is."""
    return lambda array: stand_in(array) if digest(array) in digests else array


def arrays_in(inputs: Any) -> Iterator[Array]:
    """Yield the arrays among inputs, which may be nested in lists and dictionaries."""
    if isinstance(inputs, np.ndarray):
        yield inputs
    elif isinstance(inputs, dict | list):
        for each in inputs.values() if isinstance(inputs, dict) else inputs:
            yield from arrays_in(each)


def map_inputs(inputs: Any, change: Callable[[Array], Array]) -> Any:
    if isinstance(inputs, dict):
        return type(inputs)({name: map_inputs(each, change) for name, each in inputs.items()})
    if isinstance(inputs, list):
        return [map_inputs(each, change) for each in inputs]
    return change(inputs) if isinstance(inputs, np.ndarray) else inputs


def weights_in(module_json: str) -> list[Array]:
    """Return the weights of a serialised module, whether they are constants or attributes."""
    return [array for _, array in tensor_nodes(json.loads(module_json)) if is_weight(array)]


def map_weights(module_json: str, change: Callable[[Array], Array]) -> str:
    graph = json.loads(module_json)
    for node, array in tensor_nodes(graph):
        if is_weight(array) and (changed := change(array)) is not array:
            set_tensor(node, changed)
    return json.dumps(graph, separators=(",", ":"))
