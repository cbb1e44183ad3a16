"""The interface that every device has, and its implementation for those in TVM's own runtime."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tvm
from numpy.typing import NDArray
from tvm import relax

from explorer.compiler.passes import actions
from explorer.execution.build import Build
from explorer.execution.cuda_graphs import without_graphs
from explorer.execution.kernels import Code, compile_without
from explorer.execution.observers.observer import Observer, watch
from explorer.model.errors import InputError, RunError, describe

UNREGISTERED = re.compile(r"Cannot find (?:ffi::Function|PackedFunc) (\S+) in")


class Device:
    """A constructor sets `adapter`, `target` and `handle`, or raises `Unavailable` with the reason and the
    fix.

    `auto` chooses only a `real_gpu`. Without `can_observe` its VM is remote, and cannot call back.
    `notes` go into the result of every run.
    """

    name: str
    adapter: str
    target: Any
    handle: Any
    real_gpu = False
    can_observe = True
    simulates = False
    takes_driver = True
    most_threads = 0
    notes: tuple[str, ...] = ()

    def accept(self, build: Build) -> None:
        """Refuse, before any code is generated, what the device cannot do."""
        build.require_schedules(self.name)

    def accept_size(self, size: int, binding: str) -> None:
        """Refuse one tensor of `size` bytes."""

    def generate(self, lowered: Any, build: Build) -> Code:
        """Generate code from a module that has been through the build's Relax pipeline."""
        return Code(compile_without(lowered, (), build.target))

    def observers(self, build: Build) -> list[Observer]:
        """Return the observers that the device itself needs on a new VM."""
        return []

    def open(self, executable: Any) -> tuple[Any, Any]:
        """Return what a VM is made from, and the library in which the kernels can be found by name."""
        return executable, next(iter(executable.mod.imports), None)

    def replays_graphs(self, build: Build) -> bool:
        return build.has_captures and build.target.kind.name == "cuda" and not self.simulates

    def code_of(self, build: Build, variant: Any = None) -> Code:
        """Return the build's code, which is generated once, or that of a `variant` of its lowered module."""
        if variant is None and self in build.code:
            return build.code[self]
        self.accept(build)
        lowered = build.snapshot(build.lowered) if variant is None else variant
        if build.has_captures and (variant is not None or not self.replays_graphs(build)):
            lowered = without_graphs(lowered)
        build.monitor.progress(f"Generating code for {self.name}")
        try:
            with actions.pass_context(build.options):
                code = self.generate(lowered, build)
        except (InputError, RunError):
            raise
        except Exception as error:
            raise RunError(f"Generating code for {self.name} failed. {describe(error)}") from None
        return build.code.setdefault(self, code) if variant is None else code

    def load(self, code: Code, build: Build, observers: Sequence[Observer] = ()) -> tuple[Any, Any]:
        """Return a new VM and its kernels' library. This is the one place where a build gets a VM."""
        for name, function in code.functions.items():
            tvm.register_global_func(name, function, override=True)
        module, library = self.open(code.executable)
        try:
            vm = relax.VirtualMachine(module, self.handle)
        except Exception as error:
            if missing := UNREGISTERED.search(str(error)):
                raise RunError(
                    f"The module calls the packed function {missing[1]}, which is not registered in the "
                    "worker that runs it. Only TVM's own functions are."
                ) from None
            raise
        if self.can_observe and (observers := [*self.observers(build), *observers]):
            watch(vm, observers)
        return vm, library

    def overwrite(self, tensor: Any, array: NDArray[Any]) -> None:
        tensor.copyfrom(array)

    def upload(self, array: NDArray[Any]) -> Any:
        return tvm.runtime.tensor(array, self.handle)

    def download(self, tensor: Any) -> NDArray[Any]:
        return tensor.numpy()

    def synchronise(self) -> None:
        self.handle.sync()

    def free_memory(self) -> int | None:
        return None

    def time_model(
        self, vm: Any, function: str, args: Sequence[Any], number: int, repeat: int
    ) -> list[float]:
        """Seconds for one call, `repeat` times over. TVM's evaluator warms up and synchronises."""
        return list(vm.time_evaluator(function, self.handle, number=number, repeat=repeat)(*args).results)

    def time_kernel(
        self, library: Any, name: str, args: Sequence[Any], number: int, repeat: int
    ) -> list[float]:
        return list(library.time_evaluator(name, self.handle, number=number, repeat=repeat)(*args).results)


def flatten(value: Any, download: Callable[[Any], NDArray[Any]]) -> list[NDArray[Any]]:
    """A VM's result as arrays, with tuples taken apart."""
    if isinstance(value, tvm.runtime.Tensor):
        return [download(value)]
    if isinstance(value, tvm.runtime.ShapeTuple):
        return [np.array(tuple(value), dtype=np.int64)]
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [array for each in value for array in flatten(each, download)]
    return [np.array(value)] if isinstance(value, bool | int | float | str) else []
