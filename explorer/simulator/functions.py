"""A kernel with the functions that it calls, ready to be simulated."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from explorer.analysis.kernels.effects import effects_of
from explorer.model import tir
from explorer.simulator import declarations, host, matrices, operators, threads  # noqa: F401 (their rules)
from explorer.simulator.arithmetic import is_float, numpy_type
from explorer.simulator.buffers import Closure
from explorer.simulator.expressions import Scope
from explorer.simulator.frames import Address, Frame
from explorer.simulator.lanes import Memo
from explorer.simulator.machine import Machine
from explorer.simulator.memory import NEVER_WRITTEN, Allocation, Memory, require_bytes
from explorer.simulator.reports import Reports
from explorer.simulator.results import Conditions, KernelFailure, Simulated, TensorArgument, Unsupported
from explorer.simulator.statements import Returned, compile_body

PACKED_CALL = 1
LARGEST_COPIED = 2**22
# What a written tensor costs: its copies, and bytes an element for marks and for finding races.
COPIES, MARK_BYTES, RACE_BYTES = 4, 8, 48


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
        extents = dict(zip(tags, args[len(function.params) :], strict=False))
        machine.launch_extents = {tag: int(extent) for tag, extent in extents.items() if "Idx." in tag}
        machine.dynamic_shared = int(extents.get("tirx.use_dyn_shared_memory", 0))
        try:
            self._compiled[name](machine, frame)
        except Returned as returned:
            return result.get((0, host.VALUE)) if is_packed else returned.value
        finally:
            machine.launch_extents = {}
        return None


def copied(args: Sequence[Any], unwritten: Collection[int] = ()) -> list[Any]:
    """Copy the tensors. One that is passed twice is still one, and a large `unwritten` one is only viewed."""
    copies: dict[Hashable, NDArray[Any]] = {}
    places = [
        (each.array.ctypes.data, each.array.shape) if isinstance(each, TensorArgument) else None
        for each in args
    ]
    written = {place for at, place in enumerate(places) if at not in unwritten}

    def copy(given: TensorArgument, place: Hashable) -> TensorArgument:
        if place not in copies:
            is_shared = place not in written and given.array.nbytes > LARGEST_COPIED
            copies[place] = given.array.view() if is_shared else given.array.copy()
            copies[place].flags.writeable = not is_shared
        return TensorArgument(given.name, copies[place], given.defined, given.misalignment)

    return [copy(each, place) if place else each for each, place in zip(args, places, strict=True)]


def only_read(function: tir.PrimFunc) -> set[int]:
    effects = effects_of(function)
    return set(effects.read - effects.written - effects.passed)


def require_room(args: Sequence[Any], function: tir.PrimFunc, gpu: str | None) -> None:
    """Raise Undecided if the copies and the bookkeeping for this call would pass the memory budget."""
    read, extra = only_read(function), MARK_BYTES + (RACE_BYTES if gpu else 0)
    written = (
        each.array for at, each in enumerate(args) if isinstance(each, TensorArgument) and at not in read
    )
    require_bytes(sum(COPIES * each.nbytes + extra * each.size for each in written))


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
            else np.where(each.defined, np.int32(0), np.int32(NEVER_WRITTEN)).ravel()
        )
        memory = Memory(raw, array.nbytes, array.itemsize, marks)
        made = Allocation(
            each.name, "global", array.nbytes, on_device, True, each.misalignment, memory=memory
        )
        found[id(each)] = by_place.setdefault((start, array.nbytes), made) if array.size else made
    return found
