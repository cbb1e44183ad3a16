"""Changes the tensors and the dtypes of a module in TVM's JSON, which reaches every part of it."""

import json
from collections.abc import Iterator
from typing import Any

import tvm

from explorer.model import tir
from explorer.model.errors import RunError
from explorer.numerics.noise import widened
from explorer.numerics.tolerance import Array

# These take bytes for numbers, or hand memory to code that expects the dtype that it had.
UNTYPED = ("reinterpret", "extern", "alloc_storage", "view", "address_of", "access_ptr", "packed", "mma")


def tensor_nodes(graph: dict[str, Any]) -> Iterator[tuple[dict[str, Any], Array]]:
    for node in graph["nodes"]:
        if node["type"] == "ffi.Tensor":
            yield node, tvm.ir.load_json(json.dumps(graph | {"root_index": 0, "nodes": [node]})).numpy()


def set_tensor(node: dict[str, Any], array: Array) -> None:
    alone = json.loads(tvm.ir.save_json(tvm.runtime.tensor(array)))
    node["data"] = alone["nodes"][alone["root_index"]]["data"]


def in_float64(mod: Any) -> Any:
    """Return the module with every float in 64 bits. Raises RunError if that would change its meaning."""
    graph = json.loads(tvm.ir.save_json(mod))
    for node in graph["nodes"]:
        data = node.get("data")
        if (
            node["type"] == "ir.Op"
            and any(each in data for each in UNTYPED)
            and not data.endswith("pure_packed")
        ):
            raise RunError(f"It uses {data}.")
        if isinstance(data, dict):
            node["data"] = {key: tir.with_floats_as(each, "float64") for key, each in data.items()}
        elif node["type"] == "DataType":
            node["data"] = tir.with_floats_as(data, "float64")
    for node, array in tensor_nodes(graph):
        set_tensor(node, widened(array))
    return tvm.ir.load_json(json.dumps(graph))
