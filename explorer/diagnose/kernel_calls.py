"""Simulates forms of one kernel on the arguments of one real call, and compares what they write."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explorer.analysis.kernels.effects import float_dtypes
from explorer.diagnose.kernel_versions import KernelVersion
from explorer.model import tir
from explorer.model.errors import RunError
from explorer.numerics.noise import noises, widened
from explorer.numerics.tolerance import ON_A_GPU, Array, Difference, Spread, Tolerance
from explorer.simulator.functions import (
    SimulatedKernel,
    buffer_names,
    copied,
    is_host_function,
    only_read,
    parameter_names,
    require_room,
)
from explorer.simulator.results import Conditions, Simulated, TensorArgument

EXACT = -1


@dataclass
class KernelRun:
    """One form of a kernel, run on copies of a call's arguments."""

    args: list[Any]
    found: Simulated

    @property
    def tensors(self) -> list[TensorArgument]:
        return _tensors(self.args)


class KernelCall:
    """One kernel, and the call of it that was last taken."""

    def __init__(self, name: str, first: KernelVersion, gpu: str | None, rtol: float | None = None) -> None:
        function = self._function = first.functions[name]
        self.name, self.first, self.names = name, first, parameter_names(function)
        self._gpu, self._buffers = None if is_host_function(function) else gpu, buffer_names(function)
        self._tolerance, self._only_read = Tolerance(rtol, ON_A_GPU if gpu else 0.0), only_read(function)
        self._kernels: dict[int, SimulatedKernel] = {}
        self._exact: list[KernelRun] | None = None
        self.given: list[Any] = []
        self.allowance = Conditions()

    def take(self, args: Sequence[Any], allowance: Conditions) -> None:
        """A large tensor that is only read is not copied, so the caller must keep its memory."""
        require_room(args, self._function, self._gpu)
        self.given, self.allowance, self._exact = copied(args, self._only_read), allowance, None

    def run(self, version: KernelVersion, given: Sequence[Any] | None = None) -> KernelRun:
        if version.step not in self._kernels:
            self._kernels[version.step] = SimulatedKernel(self.name, version.functions, self._buffers)
        gpu = self._gpu if version.is_bound else None
        conditions = replace(self.allowance, gpu=gpu, implied_barriers=not version.has_barriers)
        args = copied(self.given if given is None else given, self._only_read)
        return KernelRun(args, self._kernels[version.step].run(args, conditions))

    def difference(self, reference: KernelRun, other: KernelRun) -> str | None:
        """Return None if there was no number that both had worked out, and no text if they agree."""
        compared = not reference.tensors
        if compared and reference.found.result != other.found.result:
            return f"it returns {other.found.result}, not {reference.found.result}"
        triples = zip(_tensors(self.given), reference.tensors, other.tensors, strict=True)
        for at, (before, want, got) in enumerate(triples):
            known, has = _defined(want), _defined(got)
            if not other.found.sampled and got.defined is not None and (missing := known & ~has).any():
                return f"it leaves {want.name}{np.argwhere(missing)[0].tolist()} unwritten"
            if not want.array.size or (_same(before, want) and _same(before, got)):
                compared |= not (reference.found.sampled or other.found.sampled)
                continue
            both = known & has
            compared |= bool(both.any())
            if difference := self._compare(at, want.array, got.array, both):
                return f"in `{want.name}`, {difference}"
        return "" if compared else None

    def _compare(self, at: int, expected: Array, actual: Array, where: Array) -> Difference:
        """A long sum is far off in any order, so where two forms differ both are held against float64."""
        tolerance, pair = self._tolerance, ([_only(expected, where)], [_only(actual, where)])
        difference = tolerance.compare(*pair)
        if not difference or tolerance.rtol is not None:
            return difference
        runs = [each.tensors[at] for each in self._exact_runs()]
        known = where & _defined(runs[0]) if runs else np.zeros_like(where)
        if (rest := where & ~known).any():
            loose = tolerance.loosened(float_dtypes(self._function))
            if (difference := loose.compare([_only(expected, rest)], [_only(actual, rest)])) or not runs:
                return difference
        exact, *disturbed = (_only(each.array, known) for each in runs)
        spread = Spread.of(exact, [(exact, each) for each in (_only(expected, known), *disturbed)])
        return tolerance.compare([_only(expected, known)], [_only(actual, known)], [spread])

    def _exact_runs(self) -> list[KernelRun]:
        """Return the first form's run in float64, and then its runs on arguments that are off by a
        rounding.
        """

        def changed(change: Callable[[Array], Array]) -> list[Any]:
            return [
                replace(e, array=change(e.array)) if isinstance(e, TensorArgument) else e for e in self.given
            ]

        if self._exact is None:
            self._exact = []
            if not any("reinterpret" in line for line in self._function.lines):
                functions = {
                    n: tir.with_floats_as(each, "float64") for n, each in self.first.functions.items()
                }
                version = replace(self.first, step=EXACT, functions=functions)
                with contextlib.suppress(RunError):
                    self._exact = [self.run(version, changed(widened))] + [
                        self.run(version, changed(lambda a, noise=noise: noise.add(widened(a), a.dtype.name)))  # type: ignore[misc]
                        for noise in noises()
                    ]
        return self._exact


def _tensors(args: Sequence[Any]) -> list[TensorArgument]:
    return [each for each in args if isinstance(each, TensorArgument)]


def _defined(tensor: TensorArgument) -> Array:
    return np.broadcast_to(True if tensor.defined is None else tensor.defined, tensor.array.shape)


def _only(array: Array, where: Array) -> Array:
    return array if where.all() else np.where(where, array, np.zeros((), array.dtype))


def _same(first: TensorArgument, second: TensorArgument) -> bool:
    if first.array.ctypes.data == second.array.ctypes.data:
        return True
    return np.array_equal(first.array.reshape(-1).view(np.uint8), second.array.reshape(-1).view(np.uint8))
