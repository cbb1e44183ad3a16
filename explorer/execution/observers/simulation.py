"""What is needed to simulate a kernel on the arguments that a running VM gives it."""

import math
from collections.abc import Collection, Hashable, Sequence
from typing import Any

import numpy as np
import tvm_ffi
from numpy.typing import NDArray

from explorer.compiler.compat.release import data_address
from explorer.execution.observers.observer import Observer
from explorer.execution.tensors import ALLOCATE, BLIND, as_array, size_of, tensors_in
from explorer.model.errors import InputError, RunError
from explorer.simulator.results import Conditions, KernelFailure, TensorArgument, Undecided, Unsupported

TENSOR_ALIGNMENT = 64
# In the simulator's steps: for all the calls of a run, and the least that one call gets.
BUDGET, LEAST_ALLOWANCE = 400_000, 20_000
# For one block that has to run to its end, until twice the budget is spent.
LONGEST_CALL = 200_000


class SimulationObserver(Observer):
    """Keeps track of unwritten tensors around the calls of `kernels`, which its user simulates.

    `part` is its share of the simulator's usual budget.
    """

    def __init__(self, kernels: Collection[str], part: float = 1.0) -> None:
        self.kernels, self.unwritten, self.budget = kernels, Unwritten(), Budget(len(kernels), part)

    def after(self, name: str, result: Any, args: Sequence[Any]) -> None:
        if name not in self.kernels:
            self.unwritten.after(name, result, args)


def explain(kernel: str, error: InputError | RunError) -> str:
    if isinstance(error, Unsupported):
        return f"The simulator cannot run {kernel}: it does not model {error}."
    if isinstance(error, Undecided):
        return f"{kernel} was not simulated to its end, since {error}."
    return f"{kernel} fails on the simulator: {error}." if isinstance(error, KernelFailure) else str(error)


class Unwritten:
    """The tensors that the VM has allocated and that hold no value yet, or only in part."""

    def __init__(self) -> None:
        self._defined: dict[tuple[int, int], NDArray[Any]] = {}

    def after(self, name: str, result: Any, args: Sequence[Any]) -> None:
        """Take note of a call that was not simulated, which may have written whatever it was handed."""
        if name == ALLOCATE:
            self.forget(result)
            self._defined[data_address(result), size_of(result)] = np.broadcast_to(False, tuple(result.shape))
        elif self._defined and not BLIND.match(name):
            for tensor in tensors_in([result, *args]):
                self.forget(tensor)

    def forget(self, tensor: Any) -> None:
        start, end = data_address(tensor), data_address(tensor) + size_of(tensor)
        self._defined = {
            (at, size): each for (at, size), each in self._defined.items() if at >= end or at + size <= start
        }

    def defined(self, tensor: Any) -> NDArray[Any] | None:
        found = self._defined.get((data_address(tensor), size_of(tensor)))
        fits = found is not None and found.size == math.prod(tensor.shape) > 0
        return found.reshape(tuple(tensor.shape)) if found is not None and fits else None

    def arguments(self, names: Sequence[str], args: Sequence[Any]) -> list[Any]:
        return [
            TensorArgument(name, as_array(arg), self.defined(arg), data_address(arg) % TENSOR_ALIGNMENT)
            if isinstance(arg, tvm_ffi.Tensor)
            else arg
            for name, arg in zip([*names, *[""] * len(args)], args, strict=False)
        ]

    def note(self, args: Sequence[Any], simulated: Sequence[Any]) -> None:
        for tensor, each in zip(args, simulated, strict=True):
            if isinstance(each, TensorArgument):
                self.forget(tensor)
                if each.defined is not None:
                    self._defined[data_address(tensor), size_of(tensor)] = each.defined


class Budget:
    """Until it is spent every call is simulated, and after that one for each kernel and shape."""

    def __init__(self, kernels: int, part: float = 1.0) -> None:
        self.spent, self._total, self._part = 0.0, BUDGET * part, part
        self._share = max(BUDGET / max(kernels, 1), LEAST_ALLOWANCE) * part
        self._cost: dict[Hashable, float] = {}

    def allowance(self, signature: Hashable) -> Conditions | None:
        """Return the limits for simulating a call, or None if it is to be left out."""
        cost = self._cost.get(signature)
        if cost is not None and (cost > self._share or self.spent + cost > self._total):
            return None
        limit = max(2 * self._share, LONGEST_CALL * self._part if self.spent < 2 * self._total else 0)
        return Conditions(allowance=self._share, limit=limit)

    def spend(self, signature: Hashable, work: float) -> None:
        self.spent += work
        self._cost[signature] = work
