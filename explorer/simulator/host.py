"""Host code: calls, workspaces, and the structures through which MakePackedAPI passes arguments.

A structure is a dictionary, by the index and the kind of field that `tvm_struct_get` is given.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.model import tir
from explorer.simulator import arithmetic
from explorer.simulator.buffers import Closure
from explorer.simulator.expressions import Code, Scope, constant, mapped, rule
from explorer.simulator.frames import Address, Frame
from explorer.simulator.machine import Machine
from explorer.simulator.memory import Allocation
from explorer.simulator.operators import Args, literal
from explorer.simulator.results import KernelFailure, Unsupported

DATA, SHAPE, STRIDES, NDIM, CODE, BITS, LANES, BYTE_OFFSET, DEVICE_ID, DEVICE_TYPE = range(1, 11)
TYPE_INDEX, VALUE, ELEMENT = 13, 15, 17
TYPE_INDICES = {type(None): 0, int: 1, bool: 2, float: 3}
TENSOR_POINTER = 7
# DLPack's numbers.
DEVICE_TYPES = {None: 1, "cuda": 2, "opencl": 4, "vulkan": 7, "metal": 8, "rocm": 10, "webgpu": 15}
EIGHT_BIT_FLOATS = ("e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")
TYPE_CODES = {"int": 0, "uint": 1, "float": 2, "bfloat": 4, "bool": 6}
TYPE_CODES |= {f"float8_{name}": 7 + at for at, name in enumerate(EIGHT_BIT_FLOATS)}

Structure = dict[tuple[int, int], Any]


@dataclass(frozen=True)
class TensorHandle:
    address: Address
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


def pack(args: Sequence[Any], gpu: str | None) -> Structure:
    packed: Structure = {}
    for at, arg in enumerate(args):
        is_tensor = isinstance(arg, TensorHandle)
        packed[at, TYPE_INDEX] = TENSOR_POINTER if is_tensor else TYPE_INDICES[type(arg)]
        packed[at, VALUE] = _dl_tensor(arg, gpu) if is_tensor else arg
    return packed


def _dl_tensor(tensor: TensorHandle, gpu: str | None) -> Structure:
    name = tensor.dtype.name
    fields = {
        DATA: tensor.address,
        SHAPE: {(at, ELEMENT): extent for at, extent in enumerate(tensor.shape)},
        STRIDES: None,
        NDIM: len(tensor.shape),
        CODE: TYPE_CODES.get(name, TYPE_CODES.get(name.rstrip("0123456789"))),
        BITS: tensor.dtype.itemsize * 8,
        LANES: 1,
        BYTE_OFFSET: 0,
        DEVICE_ID: 0,
        DEVICE_TYPE: DEVICE_TYPES.get(gpu),
    }
    return {(0, kind): value for kind, value in fields.items()}


@rule("tvm_struct_get")
def _get(scope: Scope, args: Args) -> Code:
    dtype, kind = literal(args[3]) or "handle", literal(args[2])
    convert = arithmetic.cast("float64" if arithmetic.is_float(dtype) else "int", dtype)

    def get(structure: Any, index: int) -> Any:
        if not isinstance(structure, dict) or (index, kind) not in structure:
            raise Unsupported(f"field {kind} of a structure that the caller did not fill in")
        value = structure[index, kind]
        return convert(int(value) if isinstance(value, bool) else value)

    return mapped(get, dtype, *map(scope.compile, args[:2]))


@rule("tvm_struct_set")
def _set(scope: Scope, args: Args) -> Code:
    codes = [*map(scope.compile, args[:3]), Code("handle", (_argument(scope, args[3]),))]
    return mapped(
        lambda structure, index, kind, value: structure.update({(index, kind): value}), "int32", *codes
    )


def _argument(scope: Scope, expression: tir.PrimExpr) -> Closure:
    view = scope.views.get(expression.name) if isinstance(expression, tir.Var) else None
    return scope.scalar(expression) if view is None or len(view.shape) == 1 else scope.pointer(expression)


def _invoke(machine: Machine, frame: Frame, name: str, values: Sequence[Any]) -> Any:
    if name == "__tvm_set_device":
        return 0
    if frame.size > 1:
        raise Unsupported(f"a call of `{name}` from many threads")
    return machine.call(machine, name, values)


@rule("call", "call_packed", "call_cpacked", "call_ffi_kernel")
def _call(scope: Scope, args: Args) -> Code:
    name = str(literal(args[0]))
    try:
        compiled = [_argument(scope, each) for each in args[1:]]
    except Unsupported:
        raise Unsupported(f"`{name}`") from None
    return Code("int32", (lambda m, frame: _invoke(m, frame, name, [each(m, frame) for each in compiled]),))


@rule("call_packed_lowered", "call_cpacked_lowered")
def _call_lowered(scope: Scope, args: Args) -> Code:
    name, stack, (first, end) = str(literal(args[0])), scope.scalar(args[1]), map(literal, args[2:4])

    def call(machine: Machine, frame: Frame) -> Any:
        packed = stack(machine, frame)
        return _invoke(machine, frame, name, [packed.get((at, VALUE)) for at in range(first, end)])

    return Code("int32", (call,))


@rule("TVMBackendAllocWorkspace")
def _workspace(scope: Scope, args: Args) -> Code:
    kind, size = scope.scalar(args[0]), scope.scalar(args[2])

    def allocate(machine: Machine, frame: Frame) -> Address:
        on_device = kind(machine, frame) != DEVICE_TYPES[None]
        return Address(Allocation("workspace", "global", size(machine, frame), on_device))

    return Code("handle", (allocate,))


@rule("tvm_throw_last_error")
def _throw(scope: Scope, args: Args) -> Code:
    def throw(machine: Machine, frame: Frame) -> None:
        raise KernelFailure("it throws an error")

    return Code("int32", (throw,))


rule("TVMBackendFreeWorkspace")(lambda *_: constant(0, "int32"))
rule("tvm_stack_alloca")(lambda *_: Code("handle", (lambda machine, frame: {},)))
rule("isnullptr")(
    lambda scope, args: mapped(lambda value: int(value is None), "bool", Code("", (scope.pointer(args[0]),)))
)
