"""Measures each imported node's own error, which is its error when it is given the framework's operands."""

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from explorer.diagnose.verdict import Fact
from explorer.execution.runner import Arguments, VmRunner
from explorer.frontends.models import FrameworkModel
from explorer.model.errors import InputError, RunError
from explorer.model.values import Place
from explorer.numerics.comparison import ValueStore
from explorer.numerics.noise import SUMS, Noise, noises, widened
from explorer.numerics.tolerance import Array, Bound, Difference, Spread, Tolerance, is_float, relative_errors

# An exact evaluation that is further than this from the framework's, on average, computes something else.
OTHER_MEANING = 0.1
MOST_DOUBTS = 8


class NodeErrors:
    """`reasons` has a fact for each value that is wrong, and None for each that is right.

    `doubts` has the values that are right at the tensor's scale, but not in each small element.
    """

    def __init__(
        self,
        model: FrameworkModel,
        inputs: Sequence[Any],
        expected: ValueStore,
        tolerance: Tolerance,
        difference: Callable[[Array, Array], Fact | None],
    ) -> None:
        self._model, self._inputs, self._expected = model, inputs, expected
        self._tolerance, self._difference = tolerance, difference
        self._nodes = {name: node for node in model.nodes for name in node.writes}
        self._actual = ValueStore()
        self.reasons: dict[str, Fact | None] = {}
        self.doubts: dict[str, float] = {}

    def run(self, runner: VmRunner, arguments: Arguments, names: Mapping[Place, str]) -> list[Array] | None:
        """Run with the framework's value in the place of each right one.

        Return None if that cannot be done.
        """

        def capture(place: Place, arrays: list[Array]) -> list[Array] | None:
            return self.judge(names[place], arrays[0]) if place in names and len(arrays) == 1 else None

        runner.build.monitor.progress("Comparing every value")
        with contextlib.suppress(InputError, RunError):
            outputs = runner.run(arguments, capture=capture)
            return outputs if self.reasons else None
        return None

    def judge(self, name: str, actual: Array) -> list[Array] | None:
        """Return the framework's value, unless `actual` is wrong."""
        if not (found := self._expected.get(name)):
            return None
        want, node = found[0], self._nodes[name]
        actual = (
            actual.reshape(want.shape) if want.size == actual.size == 1 else actual
        )  # It may have any rank.
        reason = self._difference(want, actual)
        is_own = not any(self.reasons.get(each) for each in node.reads)
        if reason and is_own and reason.topic == "numbers-differ" and self._tolerance.rtol is None:
            reason = reason if self._beyond_rounding(name, want, actual, False) else None
        self.reasons[name] = reason
        if not reason and is_float(want) and not SUMS.search(node.origin.operator):
            bound = self._pointwise(want)
            error = max(
                (errors.max() for *_, errors in relative_errors(want, actual, bound.scale)), default=0.0
            )
            if error > bound.largest:
                self.doubts[name] = error
                self._actual.add(name, [actual])
        return None if reason else found

    def is_wrong(self, name: str, result: Array) -> bool:
        expected = self._expected.get(name)
        return bool(
            self.reasons[name]
            if name in self.reasons
            else not expected or self._difference(expected[0], result)
        )

    def least_accurate(self) -> tuple[str, Fact] | None:
        """Return the doubtful value with the largest error that is TVM's, and not the framework's."""
        for name in sorted(self.doubts, key=self.doubts.__getitem__, reverse=True)[:MOST_DOUBTS]:
            (want,), (actual,) = self._expected.get(name), self._actual.get(name)
            if self._beyond_rounding(name, want, actual, True):
                difference = self._pointwise(want).difference(actual)
                return name, Fact("numbers-differ", difference=difference, framework=self._model.framework)
        return None

    def _pointwise(self, want: Array) -> Bound:
        """Return the bound that holds each element to its own size."""
        return self._tolerance.bound(want, Spread(want, 0.0, 0.0, 0.0))

    def _beyond_rounding(self, name: str, want: Array, actual: Array, is_pointwise: bool) -> Difference:
        """Ask a float64 evaluation of the node, and evaluations on operands that are off by a rounding."""
        runs = self._evaluations(name, want.dtype.name)
        if not runs or runs[0].shape != want.shape:
            loose = self._tolerance.loosened([want.dtype.name])
            return (
                self._pointwise(want).difference(actual) if is_pointwise else loose.compare([want], [actual])
            )
        exact, pairs = runs[0], [(runs[0], each) for each in runs[1:]]
        if Spread.of(exact, [(exact, want)]).mean < OTHER_MEANING:
            pairs.append((exact, want))
        spread = Spread.of(exact, pairs, 0.0 if is_pointwise else None)
        return self._tolerance.bound(want, spread).difference(actual)

    def _evaluations(self, name: str, dtype: str) -> list[Array]:
        node, lengths = self._nodes[name], [1]

        def disturbed(noise: Noise | None, widen: Callable[[Array], Array], array: Array) -> Array:
            lengths.extend(array.shape)
            return noise.add(widen(array), array.dtype.name) if noise else widen(array)

        def evaluate(noise: Noise | None, widen: Callable[[Array], Array]) -> Array:
            change = functools.partial(disturbed, noise, widen)
            with np.errstate(all="ignore"):
                result = self._model.run_node(node, self._inputs, self._expected, change)[name]
            return (
                noise.add(result, dtype, max(lengths))
                if noise and SUMS.search(node.origin.operator)
                else result
            )

        for widen in (
            widened,
            np.asarray,
        ):  # Some operators, such as those that quantize, have no float64 form.
            with contextlib.suppress(RunError):
                return [evaluate(each, widen) for each in (None, *noises())]
        return []
