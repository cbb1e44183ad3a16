"""A kernel with the functions that it calls, ready to be simulated."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from explorer.model import tir
from explorer.simulator import declarations, host, matrices, operators, threads  # noqa: F401 (their rules)
from explorer.simulator.arithmetic import is_float, numpy_type
from explorer.simulator.buffers import Closure
from explorer.simulator.expressions import Scope
from explorer.simulator.frames import Address, Frame
from explorer.simulator.lanes import Memo
from explorer.simulator.machine import Machine
from explorer.simulator.memory import NEVER_WRITTEN, Allocation, Memory
from explorer.simulator.reports import Reports
from explorer.simulator.results import Conditions, KernelFailure, Simulated, TensorArgument, Unsupported
from explorer.simulator.statements import Returned, compile_body

PACKED_CALL = 1


class SimulatedKernel:
    """`functions` go by their names in the module. `buffers` are the names that the user's kernel has."""

    def __init__(self, name: str, functions: dict[str, tir.PrimFunc], buffers: Collection[str] = ()) -> None:
        self.name, self._functions = name, functions
        self._buffers = buffers or buffer_names(functions[name])
        self._compiled: dict[str, Closure] = {}

    def run(self, args: Sequence[Any], conditions: Conditions) -> Simulated:
        """Arguments are `TensorArgument`s and numbers. It raises one of the errors in `results`."""
        tensors = [each for each in args if isinstance(each, TensorArgument)]
        allocations = _allocate(tensors, conditions.gpu is not None)
        aliased = any(
            np.may_share_memory(each.array, other.array)
            for at, each in enumerate(tensors)
            for other in tensors[:at]
        )
        shapes = {allocations[id(each)]: each.array.shape for each in tensors}
        machine = Machine(conditions, Reports(self.name, self._buffers, shapes), self._call, aliased)
        given = [
            host.TensorHandle(Address(allocations[id(each)]), each.array.shape, each.array.dtype)
            if isinstance(each, TensorArgument)
            else each
            for each in args
        ]
        with np.errstate(all="ignore"):
            result = self._call(machine, self.name, given)
        for each in tensors:
            memory = allocations[id(each)].memory
            assert memory is not None
            marks: Any = memory.marks
            each.defined = (
                None if marks is None or not marks.any() else ~marks.reshape(*each.array.shape, -1).any(-1)
            )
        hazards, accesses = machine.reports.hazards.values(), machine.reports.accesses.values()
        result = result.item() if isinstance(result, np.generic) else result
        return Simulated(result, tuple(hazards), tuple(accesses), machine.work, machine.sampled)

    def _call(self, machine: Machine, name: str, args: Sequence[Any]) -> Any:
        function = self._functions.get(name)
        if function is None:
            raise Unsupported(f"`{name}`")
        if name not in self._compiled:
            self._compiled[name] = _compile(function)
        frame, result = Frame(1, Memo()), host.Structure()
        is_packed = function.attributes.get("calling_conv") == PACKED_CALL
        if is_packed:
            args = [None, host.pack(args, machine.conditions.gpu), len(args), result]
        tags: Any = function.attributes.get("tirx.kernel_launch_params", ())
        if not len(function.params) <= len(args) <= len(function.params) + len(tags):
            raise KernelFailure(f"{name} takes {len(function.params)} arguments, and is given {len(args)}")
        for param, arg in zip(function.params, args, strict=False):
            scalar = param.dtype if isinstance(param, tir.Let) else None
            is_number = isinstance(arg, int | float | np.number)
            frame[param.name] = (
                numpy_type(scalar).type(arg)
                if scalar and is_float(scalar)
                else int(arg)
                if is_number
                else arg
            )
        extents = zip(tags, args[len(function.params) :], strict=False)
        machine.launch_extents = {tag: int(extent) for tag, extent in extents if "Idx." in tag}
        try:
            self._compiled[name](machine, frame)
        except Returned as returned:
            return result.get((0, host.VALUE)) if is_packed else returned.value
        finally:
            machine.launch_extents = {}
        return None


def copied(args: Sequence[Any]) -> list[Any]:
    """A tensor that is passed twice is still one."""
    copies: dict[Hashable, NDArray[Any]] = {}

    def copy(given: TensorArgument) -> TensorArgument:
        array = copies.setdefault((given.array.ctypes.data, given.array.shape), given.array.copy())
        return TensorArgument(given.name, array, given.defined, given.misalignment)

    return [copy(each) if isinstance(each, TensorArgument) else each for each in args]


def buffer_names(function: tir.PrimFunc) -> set[str]:
    declaring = tir.Allocate | tir.Declare | tir.MatchBuffer
    names = {each.buffer.name for each in tir.statements_in(function) if isinstance(each, declaring)}
    return names | {param.name for param in function.params}


def is_host_function(function: tir.PrimFunc) -> bool:
    """Whether it runs on the host whatever the target. It says so only until BindTarget."""
    return bool(function.attributes.get("tirx.is_host_func"))


def parameter_names(function: tir.PrimFunc) -> list[str]:
    """A handle goes by the buffer that is matched with it."""
    matches = (each for each in tir.statements_in(function) if isinstance(each, tir.MatchBuffer))
    matched = {each.source.name: each.buffer.name for each in matches if isinstance(each.source, tir.Var)}
    return [matched.get(param.name, param.name) for param in function.params]


def _compile(function: tir.PrimFunc) -> Closure:
    scope = Scope(function, function.line)
    for param in function.params:
        if isinstance(param, tir.Let):
            scope.define(param.name, param.dtype or "handle")
    buffers = [param for param in function.params if isinstance(param, tir.Buffer)]
    matches = [declarations.match_tensor(scope, each, each.name) for each in buffers]
    body = compile_body(scope, function.body)

    def run(machine: Machine, frame: Frame) -> None:
        for step in (*matches, body):
            step(machine, frame)

    return run


def _allocate(tensors: Iterable[TensorArgument], on_device: bool) -> dict[int, Allocation]:
    """By the identity of each tensor. One that is passed twice is one piece of memory."""
    found, by_place = {}, dict[tuple[int, int], Allocation]()
    for each in tensors:
        array = each.array
        start, raw = array.ctypes.data, array.reshape(-1).view(np.uint8)
        marks = (
            None
            if each.defined is None
            else np.where(each.defined.ravel(), 0, NEVER_WRITTEN).astype(np.int32)
        )
        memory = Memory(raw, array.nbytes, array.itemsize, marks)
        made = Allocation(
            each.name, "global", array.nbytes, on_device, True, each.misalignment, memory=memory
        )
        found[id(each)] = by_place.setdefault((start, array.nbytes), made) if array.size else made
    return found
