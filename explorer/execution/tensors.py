"""The tensors that a VM passes to its calls."""

import ctypes
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tvm_ffi
from numpy.typing import NDArray

from explorer.compiler.compat.release import data_address

ALLOCATE = "vm.builtin.alloc_tensor"
# These look at shapes and lifetimes, and never at a tensor's contents.
BLIND = re.compile(
    r"vm\.builtin\.(alloc_|check_|match_|make_|null_value|reshape|shape_of|tuple_|copy|call_tir_dyn)"
    r"|explorer\."
)
# A kernel's name, and a shape or a number for each argument.
Signature = tuple[str, tuple[Any, ...]]


def tensors_in(values: Sequence[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, tvm_ffi.Tensor):
            yield value
        elif isinstance(value, tvm_ffi.Array):
            yield from tensors_in(value)


def size_of(tensor: Any) -> int:
    return math.prod(tensor.shape) * tensor.dtype.itemsize


def as_array(tensor: Any) -> NDArray[Any]:
    """It shares the tensor's memory. DLPack would too, but NumPy takes no bfloat16 that way."""
    size = size_of(tensor)
    memory: Any = (ctypes.c_char * size).from_address(data_address(tensor)) if size else bytearray()
    return np.frombuffer(memory, str(tensor.dtype)).reshape(tuple(tensor.shape))


def signature_of(name: str, args: Sequence[Any]) -> Signature:
    return name, tuple(tuple(arg.shape) if isinstance(arg, tvm_ffi.Tensor) else arg for arg in args)
