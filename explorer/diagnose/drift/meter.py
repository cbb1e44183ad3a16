"""The worker's half of `drift`: it runs a reference and a candidate, and compares every pair of values."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from explorer.analysis.lineage import BindingRef
from explorer.analysis.origins import own_origin
from explorer.analysis.relax.conversions import LAYOUTS, operator_of
from explorer.analysis.relax.notation import callee_name, title
from explorer.compiler.compat.targets import host_target
from explorer.compiler.loadable import Loadable
from explorer.diagnose.case import Case, Trial
from explorer.diagnose.checker import Checker
from explorer.diagnose.drift.partners import Partner, by_names, partners_in
from explorer.diagnose.trials import choose_trials
from explorer.execution.build import Build
from explorer.execution.runner import VmRunner
from explorer.execution.spec import BuildSpec
from explorer.frontends.source import KeptModel
from explorer.model import ir
from explorer.model.errors import InputError, RunError
from explorer.model.values import Drift, Fit, Place, ValueDrift
from explorer.numerics.comparison import ValueStore
from explorer.numerics.drift import drift_of, float_fit, has_new_nonfinite, quantized_fit
from explorer.numerics.tolerance import Array, is_float
from explorer.worker import Monitor

# TVM adds up the terms of these in the dtype of their result.
SUMS = re.compile(r"matmul|conv|einsum|avg_pool|^(sum|mean|cumsum|variance)$")


class Meter(Checker):
    """Both sides run on this machine's CPU, with only the passes that the VM cannot do without."""

    def __init__(self, monitor: Monitor, case: Case, reference: BuildSpec) -> None:
        super().__init__(monitor, case)
        self.cpu.target = host_target()
        self._reference, self._values = self.runner(reference), ValueStore()
        base = Trial(reference)
        options = replace(self.options(base), is_fixed=True)
        is_given = case.inputs.given is not None and len(options.sizes[0]) == 1 and not options.generated
        # Generated inputs may need restricting before the results are finite.
        trials = (
            [replace(base, dims=options.sizes[0][0])]
            if is_given
            else choose_trials(base, options, lambda trial: self.survey(reference, trial)).trials
        )
        self._trial = next(iter(trials), base)
        self._arguments: Any = self.arguments(self._trial)
        monitor.progress("Running the reference")
        self._outputs = self._reference.run(self._arguments, capture=self._values.add)
        if all(is_float(each) and not np.isfinite(each).any() for each in self._outputs):
            raise RunError("On these inputs the reference gives no finite number. Give it real inputs.")

    def sizes(self) -> dict[str, int]:
        return self._trial.inputs(self.case.inputs).dims

    def error(self, spec: BuildSpec) -> float:
        """Return the largest error among the outputs."""
        runner = self.runner(spec)
        return self._error_of(runner.run(self._arguments_for(runner)))

    def measure(self, spec: BuildSpec, pairs: dict[Place, Place] | None, other: Loadable | None) -> Drift:
        """`pairs` leads from the reference's values to the candidate's. Another file goes by its names."""
        runner, known = self.runner(spec), self._reference.build
        if pairs is None:
            sources = known.spec.source, other
            models = [each.model() if isinstance(each, KeptModel) else None for each in sources]
            pairs = by_names((known, runner.build), models)
        floats = _computed_floats(known)
        partners = partners_in(runner.build, [pairs[at] for at in floats if at in pairs])
        wanted = {partners[pairs[at]].place: (at, partners[pairs[at]]) for at in floats if at in pairs}
        reading = _Reading(self._values, wanted, _transposes(runner.build) > _transposes(known))
        arguments = self._arguments_for(runner)
        self.monitor.progress("Measuring each value's error")
        error = self._error_of(runner.run(arguments, capture=reading.take))
        self.monitor.progress("Measuring each operator's own error")
        runner.run(arguments, capture=reading.take_own)
        rows = {
            place: self._row(runner.build, place, wanted[place][0], *found, reading.own_errors[place])
            for place, found in reading.found.items()
            if place in reading.own_errors
        }
        paired = {each.reference for each in rows.values()}
        described = (self._described(at) for at in floats if at not in paired)
        unpaired = [origin.name if origin else binding for binding, _, origin in described]
        if other:  # Two files have only whole nodes in common, and a node may take several bindings.
            rows = {at: replace(v, operator=v.origin.operator) if v.origin else v for at, v in rows.items()}
            measured = {each.name for each in rows.values()}
            unpaired = [name for name in dict.fromkeys(unpaired) if name not in measured]
        values = [runner.build.table.values.get(runner.build.table.keys[at[1]]) for at in rows]
        return Drift(
            error,
            tuple(rows.values()),
            rows.get(reading.first_nonfinite or ("", 0)),
            tuple(unpaired),
            any(each and (callee_name(each) or "").startswith("fused_") for each in values),
        )

    def _arguments_for(self, runner: VmRunner) -> dict[str, Any]:
        """The candidate takes the same numbers, in its own dtypes."""
        params = runner.build.table.function.params
        if len(params) != len(self._arguments):
            raise InputError(
                f"The two sides take different inputs: {', '.join(self._arguments)}, and "
                f"{', '.join(each.name for each in params)}."
            )
        is_named = {each.name for each in params} == set(self._arguments)
        given = [self._arguments[each.name] for each in params] if is_named else self._arguments.values()
        dtypes = (getattr(each.annotation, "dtype", None) for each in params)
        return {
            param.name: each.astype(dtype)
            if dtype and isinstance(each, np.ndarray) and is_float(each)
            else each
            for param, each, dtype in zip(params, given, dtypes, strict=True)
        }

    def _error_of(self, outputs: list[Array]) -> float:
        shapes = [[list(each.shape) for each in side] for side in (self._outputs, outputs)]
        if shapes[0] != shapes[1]:
            raise InputError(
                f"The two sides are not one model: their results are {shapes[0]} and {shapes[1]}."
            )
        pairs = zip(self._outputs, outputs, strict=True)
        return max((drift_of(*pair) for pair in pairs if pair[0].dtype.kind not in "US"), default=0.0)

    def _described(self, at: Place) -> tuple[str, str, Any]:
        build = self._reference.build
        key = build.table.keys[at[1]]
        origin = own_origin(build.sites.lineages, BindingRef(0, build.function, key))
        return build.table.name(key), title(build.table.values[key]), origin

    def _row(self, build: Build, place: Place, at: Place, error: float, fit: Fit, own: float) -> ValueDrift:
        key = build.table.keys[place[1]]
        dtype = getattr(build.table.variables[key].annotation, "dtype", None)
        is_narrow = dtype in ("float16", "bfloat16") and SUMS.search(operator_of(build.table.values[key]))
        return ValueDrift(place, at, *self._described(at), error, own, fit, dtype if is_narrow else None)


class _Reading:
    """Takes the candidate's values as they come. `wanted` has each one's place in the reference."""

    def __init__(
        self, values: ValueStore, wanted: dict[Place, tuple[Place, Partner]], may_turn: bool
    ) -> None:
        self._values, self._wanted, self._may_turn = values, wanted, may_turn
        self._cast_from = {cast: place for place, (_, each) in wanted.items() for cast in each.casts}
        self._turned: dict[Place, bool] = {}
        self.found: dict[Place, tuple[float, Fit]] = {}
        self.own_errors: dict[Place, float] = {}
        self.first_nonfinite: Place | None = None

    def _expected(self, place: Place, arrays: list[Array]) -> Array | None:
        """Return the reference's value, with its channels last if that is how the candidate has them."""
        known = self._values.get(self._wanted[place][0]) if place in self._wanted else []
        if len(known) != 1 or len(arrays) != 1 or not is_float(arrays[0]):
            return None
        forms = {False: known[0]} | (
            {True: np.moveaxis(known[0], 1, -1)} if self._may_turn and known[0].ndim > 2 else {}
        )
        fitting = [turned for turned, each in forms.items() if each.shape == arrays[0].shape]
        if fitting and place not in self._turned:
            self._turned[place] = min(
                fitting, key=lambda each: drift_of(forms[each], arrays[0]) if fitting[1:] else 0
            )
        return forms[self._turned[place]] if fitting else None

    def take(self, place: Place, arrays: list[Array]) -> None:
        source = self._cast_from.get(place, place)
        if (expected := self._expected(source, arrays)) is None:
            return
        if self.first_nonfinite is None and has_new_nonfinite(expected, arrays[0]):
            self.first_nonfinite = source
        if source == place and place not in self.found:
            self.found[place] = (
                drift_of(expected, arrays[0]),
                _fit(self._wanted[place][1], expected, arrays[0]),
            )

    def take_own(self, place: Place, arrays: list[Array]) -> list[Array] | None:
        """The run goes on with the reference's value, so that the next operator starts without error."""
        source = self._cast_from.get(place, place)
        if (expected := self._expected(source, arrays)) is None:
            return None
        if source != place:  # A value that overflows when it is cast has not survived its operator.
            if has_new_nonfinite(expected, arrays[0]):
                self.own_errors[source] = float("inf")
            return None
        self.own_errors.setdefault(place, drift_of(expected, arrays[0]))
        with np.errstate(over="ignore"):
            return [expected.astype(arrays[0].dtype)]


def _fit(partner: Partner, expected: Array, actual: Array) -> Fit:
    if partner.scale is None or partner.zero is None:
        return float_fit(expected, actual, partner.dtype if "float" in partner.dtype else actual.dtype.name)
    shape = [-1 if axis == partner.axis % actual.ndim else 1 for axis in range(actual.ndim)]
    scale, zero = (each.reshape(shape) for each in (partner.scale, partner.zero))
    return quantized_fit(expected, actual, partner.dtype, scale, zero)


def _computed_floats(build: Build) -> list[Place]:
    table = build.table
    return [
        (build.function, table.order[key])
        for key, value in table.values.items()
        if isinstance(value, ir.Call)
        and "float" in (getattr(table.variables[key].annotation, "dtype", None) or "")
    ]


def _transposes(build: Build) -> int:
    return sum(operator_of(each) in LAYOUTS for each in build.table.values.values())
