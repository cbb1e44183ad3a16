"""The simulator as a device. TVM's VM runs on the CPU, and hands it every call of a kernel."""

import functools
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import tvm
from numpy.typing import NDArray

from explorer.analysis.kernels.effects import uses_threads
from explorer.analysis.kernels.reading import read_kernel
from explorer.compiler.live import release
from explorer.compiler.live.lowering import lower_kernels
from explorer.compiler.live.printing import print_function
from explorer.compiler.options import CUDA_WITHOUT_GPU
from explorer.devices import hosted
from explorer.devices.cpu import Cpu
from explorer.devices.device import Device, Hook
from explorer.model import tir
from explorer.model.errors import RunError
from explorer.simulator.functions import (
    SimulatedKernel,
    buffer_names,
    copied,
    is_host_function,
    parameter_names,
)
from explorer.simulator.results import Access, Conditions, Hazard, TensorArgument, Undecided

if TYPE_CHECKING:
    from explorer.running.program import Program


class _Hosting(Device):
    simulates = True

    def __init__(self) -> None:
        self.handle = tvm.cpu()
        self._kernels: dict[str, Callable[..., Any]] = {}

    def free_memory(self) -> int | None:
        return Cpu().free_memory()

    def _link(self, mod: Any, kernels: dict[str, Callable[..., Any]], target: Any) -> Any:
        guarded = {name: functools.partial(self._guard, name, each) for name, each in kernels.items()}
        self._kernels |= guarded
        return tvm.compile(hosted.with_python_kernels(mod, kernels), target, relax_pipeline=None), guarded

    def load(self, executable: Any, program: "Program") -> tuple[Any, Any]:
        hosted.register(executable[1])
        return super().load(executable[0], program)

    def _guard(self, name: str, kernel: Callable[..., Any], *args: Any) -> Any:
        try:
            return kernel(*args)
        except RunError as error:
            raise RunError(hosted.explain(name, error)) from None


class ReferenceCpu(_Hosting):
    """The CPU. Kernels that are bound to threads, or all of them, are simulated as they are written."""

    name, adapter = "cpu", "the CPU and the simulator"

    def __init__(self, target: Any = "llvm", simulates_all: bool = False) -> None:
        super().__init__()
        self.target, self._all = tvm.target.Target(target), simulates_all
        self.simulated: set[str] = set()

    def build(self, lowered: Any, program: "Program") -> Any:
        functions = _read(lowered)
        chosen = [name for name, each in functions.items() if self._all or uses_threads(each)]
        self.simulated |= {*chosen}
        kernels = {name: functools.partial(self._run, SimulatedKernel(name, functions)) for name in chosen}
        return self._link(lowered, dict(kernels), self.target)

    def _run(self, kernel: SimulatedKernel, *args: Any) -> Any:
        return kernel.run(hosted.Unwritten().arguments((), args), Conditions(implied_barriers=True)).result


@dataclass
class Observations:
    """`samples` has, for calls that were simulated in part, what the CPU and the simulator got there."""

    calls: Counter[str] = field(default_factory=Counter)
    left_out: int = 0
    unfinished: dict[str, None] = field(default_factory=dict)
    sampled: dict[str, None] = field(default_factory=dict)
    samples: list[tuple[str, NDArray[Any], NDArray[Any]]] = field(default_factory=list)
    hazards: dict[Hashable, Hazard] = field(default_factory=dict)
    accesses: dict[str, dict[Hashable, Access]] = field(default_factory=dict)


class Simulator(_Hosting):
    """Past its budget the CPU computes a call, with the kernel from before it was scheduled.

    `plain` has such kernels for a module that is given already scheduled.
    """

    name, adapter = "simulator", "NumPy on the CPU, not a GPU"

    def __init__(self) -> None:
        super().__init__()
        self.target = tvm.target.Target(CUDA_WITHOUT_GPU)
        self.plain: Any = None
        self.observed = Observations()
        self._unwritten, self._budget = hosted.Unwritten(), hosted.Budget(0)

    def build(self, lowered: Any, program: "Program") -> Any:
        given = _read(lowered)
        functions = {name: read_kernel(text) for name, text in lower_kernels(lowered, self.target).items()}
        kernels: dict[str, Callable[..., Any]] = {}
        for name, function in given.items():
            kernel = SimulatedKernel(name, functions, buffer_names(function))
            native = functools.cache(functools.partial(self._native, program, name))
            kernels[name] = functools.partial(self._run, program, kernel, function, native)
        return self._link(lowered, kernels, "llvm")

    def load(self, executable: Any, program: "Program") -> tuple[Any, Any]:
        self.observed, self._unwritten = Observations(), hosted.Unwritten()
        self._budget = hosted.Budget(len(executable[1]))
        vm, library = super().load(executable, program)
        self.hook(vm, None)
        return vm, library

    def hook(self, vm: Any, hook: Hook | None) -> None:
        def both(name: str, before: bool, result: Any, args: Sequence[Any]) -> None:
            if name not in self._kernels:
                self._unwritten.observe(name, before, result, args)
            if hook:
                hook(name, before, result, args)

        super().hook(vm, both)

    def upload(self, array: NDArray[Any]) -> Any:
        self._unwritten.forget(tensor := super().upload(array))
        return tensor

    def unwritten(self, tensor: Any) -> list[int] | None:
        """The first element of a tensor that nothing has written."""
        defined = self._unwritten.defined(tensor)
        return None if defined is None or defined.all() else np.argwhere(~defined)[0].tolist()

    def download(self, tensor: Any) -> NDArray[Any]:
        if (element := self.unwritten(tensor)) is not None:
            kernel = next(reversed(self.observed.calls), "")
            message = f"The result has an element, {element}, that no kernel has written."
            self.observed.hazards.setdefault("result", Hazard("uninitialized", kernel, None, message))
        return tensor.numpy()

    def _native(self, program: "Program", name: str) -> Any:
        plain = (
            {each.name_hint: kernel for each, kernel in self.plain.functions.items()} if self.plain else {}
        )
        for kernel in (program.unscheduled(name), plain.get(name)):
            if kernel is not None and not uses_threads(read_kernel(kernel.script())):
                return tvm.tirx.build(tvm.IRModule({name: kernel.with_attr("global_symbol", name)}), "llvm")[
                    name
                ]
        return None

    def _run(
        self,
        program: "Program",
        kernel: SimulatedKernel,
        given: tir.PrimFunc,
        native: Callable[[], Any],
        *args: Any,
    ) -> Any:
        name, observed, signature = kernel.name, self.observed, hosted.signature_of(kernel.name, args)
        observed.calls[name] += 1
        original = self._unwritten.arguments(parameter_names(given), args)
        allowance = self._budget.allowance(signature)
        if allowance is None and native():
            observed.left_out += 1
            return self._compute(native(), args)
        program.monitor.progress(f"Simulating {name}")
        gpu = None if is_host_function(given) else str(self.target.kind.name)

        def progress(done: int, total: int) -> None:
            program.monitor.progress(f"Simulating {name}: {done / total:.0%}")

        copies, whole = copied(original), Conditions(gpu, patterns=True, progress=progress)
        within = replace(whole, allowance=allowance.allowance, limit=allowance.limit) if allowance else whole
        try:
            result = kernel.run(copies, within)
        except Undecided:
            result = None
        self._budget.spend(signature, result.work if result else hosted.BUDGET)
        if (result is None or result.sampled) and not native():
            result = kernel.run(copies := copied(original), whole)
        if result is None:
            observed.left_out += 1
            observed.unfinished[name] = None
            return self._compute(native(), args)
        self._note(name, result.hazards, result.accesses)
        pairs = [pair for pair in zip(original, copies, strict=True) if isinstance(pair[0], TensorArgument)]
        if result.sampled:
            observed.sampled[name] = None
            value = None if result.hazards else self._compute(native(), args)
            observed.samples += [
                (name, real.array[each.defined], each.array[each.defined])
                for real, each in pairs
                if each.defined is not None and not result.hazards
            ]
            return value
        for real, each in pairs:
            if real.array.tobytes() != each.array.tobytes():
                real.array[...] = each.array
        self._unwritten.note(args, copies)
        return result.result

    def _compute(self, native: Any, args: Sequence[Any]) -> Any:
        self._unwritten.observe("", False, None, args)
        return native(*args)

    def _note(self, name: str, hazards: Sequence[Hazard], accesses: Sequence[Access]) -> None:
        for hazard in hazards:
            self.observed.hazards.setdefault((hazard.kind, name, hazard.buffer), hazard)
        known = self.observed.accesses.setdefault(name, {})
        for each in accesses:
            rivals = each, known.get((each.buffer, each.kind), each)
            known[each.buffer, each.kind] = max(
                rivals, key=lambda access: access.sectors or access.bank_ways or 0
            )


def _read(mod: Any) -> dict[str, tir.PrimFunc]:
    kernels = {str(name.name_hint): each for name, each in mod.functions.items() if release.is_kernel(each)}
    return {name: read_kernel(print_function(each, name).text) for name, each in kernels.items()}
