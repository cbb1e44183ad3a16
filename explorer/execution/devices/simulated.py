"""The simulator as a device. TVM's VM runs on the CPU, and hands it every call of a kernel."""

import functools
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from explorer.analysis.kernels.effects import uses_threads
from explorer.analysis.kernels.reading import read_kernel
from explorer.compiler.compat import release
from explorer.compiler.compat.targets import make_target
from explorer.compiler.extraction.printing import print_function
from explorer.compiler.passes.lowering import lower_kernels
from explorer.execution.build import Build
from explorer.execution.devices import generated
from explorer.execution.devices.cpu import Cpu
from explorer.execution.kernels import Code, build_kernel, compile_without, lazily_built
from explorer.execution.observers.observer import Observer
from explorer.execution.observers.simulation import BUDGET, SimulationObserver, Unwritten, explain
from explorer.execution.tensors import signature_of
from explorer.model import tir
from explorer.model.errors import RunError
from explorer.simulator.functions import (
    SimulatedKernel,
    buffer_names,
    copied,
    is_host_function,
    parameter_names,
    require_room,
)
from explorer.simulator.results import Access, Conditions, Hazard, TensorArgument, Undecided, Unsupported


class _Simulating(Cpu):
    """`obstacle` is set when a run ends because the simulator lacks something, which is no fault of the
    module.
    """

    simulates = True
    obstacle: str | None = None

    def _explained(self, run: Callable[..., Any], kernel: SimulatedKernel, *args: Any) -> Any:
        try:
            return run(kernel, *args)
        except RunError as error:
            self.obstacle = (
                explain(kernel.name, error) if isinstance(error, Unsupported | Undecided) else None
            )
            raise RunError(explain(kernel.name, error)) from None

    def accept(self, build: Build) -> None:
        """A kernel is simulated whether or not it has threads."""


class ReferenceCpu(_Simulating):
    """The CPU, for runs that are not timed. Kernels that are bound to threads, or all, are simulated."""

    def __init__(self, simulates_all: bool = False) -> None:
        super().__init__()
        self.adapter, self._all = "the CPU and the simulator", simulates_all
        self.target = make_target("llvm")
        self.simulated: set[str] = set()

    def generate(self, lowered: Any, build: Build) -> Code:
        # A cache's kernels are most of an LLM's compile time, and few of them are ever called.
        lazy = [] if build.cache_uses_threads else build.cache_kernels
        functions = {name: lazily_built(name, lowered[name], build.target, build.options) for name in lazy}
        kernels = _read(lowered)
        for name in (name for name, each in kernels.items() if self._all or uses_threads(each)):
            self.simulated.add(name)
            functions[name] = functools.partial(self._explained, self._run, SimulatedKernel(name, kernels))
        return Code(compile_without(lowered, functions, build.target), functions)

    def _run(self, kernel: SimulatedKernel, *args: Any) -> Any:
        return kernel.run(Unwritten().arguments((), args), Conditions(implied_barriers=True)).result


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


class Simulator(_Simulating):
    """Past its budget the CPU computes a call, with the kernel from before it was scheduled."""

    name = "simulator"

    def __init__(self) -> None:
        super().__init__()
        self.adapter, self.target = "NumPy on the CPU, not a GPU", make_target("cuda")
        self.observed, self._observer = Observations(), SimulationObserver(())

    def generate(self, lowered: Any, build: Build) -> Code:
        bodies = {name: read_kernel(text) for name, text in lower_kernels(lowered, build.target).items()}
        functions = {}
        for name, given in _read(lowered).items():
            run = functools.partial(
                self._run, build, given, functools.cache(functools.partial(_native, build, name))
            )
            functions[name] = functools.partial(
                self._explained, run, SimulatedKernel(name, bodies, buffer_names(given))
            )
        return Code(compile_without(lowered, functions, "llvm"), functions)

    def observers(self, build: Build) -> list[Observer]:
        kernels = {entry.name for entry in build.lowered.entries if entry.kind == "tir"}
        self.observed, self._observer = Observations(), SimulationObserver(kernels)
        return [self._observer]

    def overwrite(self, tensor: Any, array: NDArray[Any]) -> None:
        super().overwrite(tensor, array)
        self._observer.unwritten.forget(tensor)

    def upload(self, array: NDArray[Any]) -> Any:
        self._observer.unwritten.forget(tensor := super().upload(array))
        return tensor

    def download(self, tensor: Any) -> NDArray[Any]:
        defined = self._observer.unwritten.defined(tensor)
        if defined is not None and not defined.all():
            kernel = next(reversed(self.observed.calls), "")
            message = (
                f"The result has an element, {np.argwhere(~defined)[0].tolist()}, that no kernel has written."
            )
            self.observed.hazards.setdefault("result", Hazard("uninitialized", kernel, None, message))
        return tensor.numpy()

    def _run(
        self,
        build: Build,
        given: tir.PrimFunc,
        native: Callable[[], Any],
        kernel: SimulatedKernel,
        *args: Any,
    ) -> Any:
        name, observed, signature = kernel.name, self.observed, signature_of(kernel.name, args)
        observed.calls[name] += 1
        original = self._observer.unwritten.arguments(parameter_names(given), args)
        allowance = self._observer.budget.allowance(signature)
        if allowance is None and native():
            observed.left_out += 1
            return self._compute(native(), args)
        build.monitor.progress(f"Simulating {name}")
        gpu = None if is_host_function(given) else str(build.target.kind.name)

        def progress(done: int, total: int) -> None:
            build.monitor.progress(f"Simulating {name}: {done / total:.0%}")

        registers = functools.partial(generated.registers, build)
        whole = Conditions(gpu, patterns=True, progress=progress, registers=registers, real_inputs=True)
        within = replace(whole, allowance=allowance.allowance, limit=allowance.limit) if allowance else whole
        try:
            require_room(original, given, gpu)
            result = kernel.run(copies := copied(original), within)
        except Undecided:
            result = None
        self._observer.budget.spend(signature, result.work if result else BUDGET)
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
        self._observer.unwritten.note(args, copies)
        return result.result

    def _compute(self, native: Any, args: Sequence[Any]) -> Any:
        self._observer.unwritten.after("", None, args)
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


def _native(build: Build, name: str) -> Any:
    """Return the kernel compiled for the CPU, if there is a version of it that has no threads."""
    plain = {each.name_hint: kernel for each, kernel in build.plain.functions.items()}
    for kernel in (build.unscheduled(name), plain.get(name)):
        if kernel is not None and not uses_threads(read_kernel(kernel.script())):
            return build_kernel(name, kernel, "llvm")[name]
    return None


def _read(mod: Any) -> dict[str, tir.PrimFunc]:
    kernels = {str(name.name_hint): each for name, each in mod.functions.items() if release.is_kernel(each)}
    return {name: read_kernel(print_function(each, name).text) for name, each in kernels.items()}
