"""A reference run, and the evidence on whether another result differs from it by more than rounding."""

import contextlib
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import Any

import ml_dtypes

from explorer.analysis.kernels.effects import float_dtypes
from explorer.analysis.relax.notation import callee_of, title
from explorer.analysis.relax.table import leaves
from explorer.execution.build import Build
from explorer.execution.inputs.driver import Driver
from explorer.execution.observers.observer import Observer
from explorer.execution.runner import Arguments, VmRunner
from explorer.execution.serialised import in_float64
from explorer.model import ir
from explorer.model.annotation import Annotation, Number, TupleType
from explorer.model.errors import InputError, RunError
from explorer.model.values import Place
from explorer.numerics.noise import SUMS, Noise, noises, widened
from explorer.numerics.tolerance import Array, Bound, Difference, Spread, Tolerance

# For each value that is rounded: the dtype that it is rounded in, and how many terms are summed for it.
Roundings = dict[Place, tuple[str, int]]
UNKNOWN_TERMS = 64


class Reference:
    """What `runner` gives for these arguments is taken to be right, unless `expected` is given.

    `lowering` in a method is a runner of the module after a pass that lowered its precision on purpose.
    """

    def __init__(
        self,
        runner: VmRunner,
        arguments: Arguments,
        tolerance: Tolerance,
        expected: list[Array] | None = None,
        observers: Sequence[Observer] = (),
    ) -> None:
        self.runner, self.arguments, self._tolerance = runner, arguments, tolerance
        self.outputs = runner.run(arguments, observers) if expected is None else expected
        self._is_given = expected is not None
        self._spreads: dict[Any, tuple[Tolerance, list[Spread]]] = {}

    def difference(self, actual: list[Array], lowering: Sequence[VmRunner] = ()) -> Difference:
        difference = self._tolerance.compare(self.outputs, actual)
        if difference.problem != "numbers" or self._tolerance.rtol is not None:
            return difference
        tolerance, spreads = self._evidence(lowering)
        return tolerance.compare(self.outputs, actual, spreads)

    def bounds(self, lowering: Sequence[VmRunner] = ()) -> list[Bound]:
        """Return what each output has to be, for a script or a browser to apply."""
        tolerance, spreads = (
            (self._tolerance, []) if self._tolerance.rtol is not None else self._evidence(lowering)
        )
        return [
            tolerance.bound(each, spreads[at] if spreads else None) for at, each in enumerate(self.outputs)
        ]

    def _evidence(self, lowering: Sequence[VmRunner]) -> tuple[Tolerance, list[Spread]]:
        key = tuple(each.build.spec for each in lowering)
        if key not in self._spreads:
            own = roundings_of(self.runner.build)
            finest = min((_epsilon(dtype) for dtype, _ in own.values()), default=0.0)
            # A pass is forgiven the rounding of its coarser dtypes, and not a formula that is less stable.
            coarse = min(finest, _epsilon("float32"))
            others = [
                (each, {at: r for at, r in roundings_of(each.build).items() if _epsilon(r[0]) > coarse})
                for each in lowering
            ]
            self._spreads[key] = self._measure([(self.runner, own), *others])
        return self._spreads[key]

    def _measure(self, sides: list[tuple[VmRunner, Roundings]]) -> tuple[Tolerance, list[Spread]]:
        tolerance, runs, exact = self._tolerance, [], None
        if isinstance(self.arguments, Driver) and tolerance.compare(
            self._own_outputs, self.runner.run(self.arguments)
        ):
            return tolerance, []  # Its own randomness would pass for rounding.
        for runner, roundings in sides:
            clean, noisy, is_exact = disturbed_runs(runner, self.arguments, roundings)
            runs += [(clean, each) for each in noisy]
            if not is_exact:
                tolerance = tolerance.loosened(dtype for dtype, _ in roundings.values())
            elif runner is self.runner:
                exact = clean
                runs.append((exact, self._own_outputs))
        center = self.outputs if exact is None or self._is_given else exact
        runs = [pair for pair in runs if len(pair[0]) == len(pair[1]) == len(center) == len(self.outputs)]
        return tolerance, [
            Spread.of(each, [(a[at], b[at]) for a, b in runs]) for at, each in enumerate(center)
        ]

    @cached_property
    def _own_outputs(self) -> list[Array]:
        return self.runner.run(self.arguments) if self._is_given else self.outputs


def disturbed_runs(
    runner: VmRunner, arguments: Arguments, roundings: Roundings
) -> tuple[list[Array], list[list[Array]], bool]:
    """Return the outputs without noise and with each noise, and whether they were computed in float64."""

    def disturb(noise: Noise) -> Callable[[Place, list[Array]], list[Array] | None]:
        return lambda at, arrays: (
            [noise.add(each, *roundings[at]) for each in arrays] if at in roundings else None
        )

    runner.build.monitor.progress("Measuring how far rounding moves the result")
    for is_exact in (True, False):
        with contextlib.suppress(InputError, RunError):
            using, given = float64_run(runner, arguments) if is_exact else (runner, arguments)
            clean = using.run(given, capture=lambda *_: None)
            return clean, [using.run(given, capture=disturb(each)) for each in noises()], is_exact
    return [], [], False


def float64_run(runner: VmRunner, arguments: Arguments) -> tuple[VmRunner, dict[str, Any]]:
    """Return the runner and the arguments in float64. Each value keeps its place."""
    build = runner.build
    if isinstance(arguments, Driver):
        raise RunError("A driver makes its own tensors.")
    if "float64" not in build.code:
        values = (v for table in build.analyses.tables(build.given).values() for v in table.values.values())
        callees = (callee_of(each) for each in values if isinstance(each, ir.Call))
        if any(isinstance(each, ir.Extern) and "shape" not in each.name for each in callees):
            raise RunError("It calls a packed function.")
        build.code["float64"] = build.variant(in_float64(build.snapshot(build.given)), optimized=False)

    def widen(value: Any) -> Any:
        return (
            [*map(widen, value)]
            if isinstance(value, list)
            else widened(value)
            if hasattr(value, "astype")
            else value
        )

    return VmRunner(build.code["float64"], runner.device, build.monitor), {
        k: widen(v) for k, v in arguments.items()
    }


def roundings_of(build: Build, only: Collection[Place] | None = None) -> Roundings:
    """Return how each computed float is rounded, and each parameter that is used in its own dtype."""
    found: Roundings = {}
    for name, table in build.analyses.tables(build.given).items():
        flow, params = build.analyses.flow(build.given, name), {each.id for each in table.function.params}
        for key, value in table.values.items():
            if not isinstance(value, ir.Call) or key in flow.roles:
                continue
            operands = [each for each in leaves(value) if isinstance(each, ir.Variable | ir.Constant)]
            for result in flow.outputs.get(key, [key]):
                if not (own := _floats(table.variables[result].annotation)):
                    continue
                inner = own | _inner_floats(build, value, operands)
                found[name, table.order[result]] = max(inner, key=_epsilon), _terms(value, operands)
                for each in operands:
                    if (
                        isinstance(each, ir.Variable)
                        and each.id in params
                        and _floats(each.annotation) == own
                    ):
                        found.setdefault((name, table.order[each.id]), (max(own, key=_epsilon), 1))
    return found if only is None else {at: each for at, each in found.items() if at in only}


def _inner_floats(build: Build, call: ir.Call, operands: Sequence[Any]) -> set[str]:
    """Constants were rounded when they were made, and a fused kernel may round in a dtype of its own."""
    entry = build.analyses.entries(build.given).get(getattr(callee_of(call), "name", ""))
    inside = (
        float_dtypes(build.analyses.prim_func(entry.function)) if entry and entry.kind == "tir" else set()
    )
    given = {
        dtype for each in operands if isinstance(each, ir.Variable) for dtype in _floats(each.annotation)
    }
    return (inside - given).union(*(_floats(e.annotation) for e in operands if isinstance(e, ir.Constant)))


def _terms(call: ir.Call, operands: Sequence[Any]) -> int:
    if not SUMS.search(title(call)):
        return 1
    dims = [dim for each in operands for dim in getattr(each.annotation, "dims", None) or ()]
    return max(
        (dim.value if isinstance(dim, Number) else UNKNOWN_TERMS for dim in dims), default=UNKNOWN_TERMS
    )


def _floats(annotation: Annotation) -> set[str]:
    if isinstance(annotation, TupleType):
        return set[str]().union(*map(_floats, annotation.fields))
    return {dtype} if "float" in (dtype := getattr(annotation, "dtype", None) or "") else set()


def _epsilon(dtype: str) -> float:
    return float(ml_dtypes.finfo(dtype).eps)
