"""The worker's half of `optimize`: it builds candidates, compares them with the reference and times them."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from explorer.compiler.compat.targets import is_gpu, make_target
from explorer.compiler.extraction import origins
from explorer.compiler.loadable import InMemory
from explorer.compiler.passes.cpu.rows import cpu_rules
from explorer.compiler.passes.kernel_actions import SCHEDULED
from explorer.diagnose.case import Case, Outcome, Trial
from explorer.diagnose.checker import Checker, finiteness
from explorer.diagnose.sizes import sizes_for
from explorer.diagnose.trials import Options
from explorer.execution.devices import registry
from explorer.execution.devices.device import Device
from explorer.execution.inputs.arguments import free_symbols
from explorer.execution.inputs.driver import Driver
from explorer.execution.observers.observer import Observer
from explorer.execution.profiles.frameworks import timed_in_turn
from explorer.execution.reference import Reference
from explorer.execution.results import RunData
from explorer.execution.run import Run
from explorer.execution.runner import VmRunner, drive
from explorer.execution.spec import BuildSpec, RunRequest
from explorer.frontends.source import model_file
from explorer.model.errors import RunError
from explorer.model.origins import BindingOrigins
from explorer.numerics.tolerance import ON_A_GPU, Array, Bound, Difference, Tolerance
from explorer.optimizer import library
from explorer.optimizer.goal import Goal
from explorer.worker import Monitor

# A call that takes longer than this is timed only once.
SLOW_SECONDS = 0.3
SECONDS_TO_COMPARE = 2.0


class _Poisoner(Observer):
    """Fills each new tensor with NaN. Its memory may still hold the right answer from an earlier run."""

    def __init__(self, device: Device) -> None:
        self._device = device

    def after(self, name: str, result: Any, args: Sequence[Any]) -> None:
        if name == "vm.builtin.alloc_tensor" and str(result.dtype) in ("float16", "float32", "float64"):
            self._device.overwrite(result, np.full(tuple(result.shape), np.nan, str(result.dtype)))


class Bench(Checker):
    """The reference is the model's own framework if that can run it, or else TVM's unoptimized build."""

    def __init__(self, monitor: Monitor, goal: Goal) -> None:
        super().__init__(monitor, Case(goal.source, inputs=goal.inputs, function=goal.function))
        self._goal, self.device = goal, registry.open_device(goal.device, bool(goal.inputs.driver))
        self.target = self.device.target = make_target(goal.target) if goal.target else self.device.target
        self.tolerance = Tolerance(at_least=ON_A_GPU if is_gpu(self.target) else 0.0)
        self._uses_framework = self.model is not None and not goal.inputs.driver
        self._kept: dict[tuple[Trial, bool], Reference] = {}
        self._bounds: dict[Trial, list[Bound]] = {}

    def describe(self) -> tuple[str, bool]:
        """Return the target, and whether it is a GPU's."""
        return str(self.target), is_gpu(self.target)

    def sizes_to_fix(self, spec: BuildSpec) -> dict[str, int]:
        """Return the user's sizes, without any that had to be fixed for the import."""
        dims = self._goal.inputs.dims
        free = (
            {each.name for each in free_symbols(self.runner(spec, True).build.table).values()} if dims else ()
        )
        return {name: size for name, size in dims.items() if name in free}

    def framework(self) -> str | None:
        return self.model.framework if self.model and self._uses_framework else None

    def do_without_framework(self) -> None:
        self._uses_framework = False

    def trial_options(self, base: Trial) -> tuple[Options, Options | None]:
        """Return the options for the user's inputs, and those for other sizes if any symbol stays free."""
        own = replace(self.options(base), wide_styles=())
        if self._goal.inputs.driver or not own.is_fixed:
            return own, None
        sizes = sizes_for(self.runner(base.signature, True).build.table, self._goal.inputs.dims)
        if all(dict(each) == self._goal.inputs.dims for group in sizes for each in group):
            return own, None
        others = self.options(replace(base, uses_given=False, dims=tuple(self._goal.inputs.dims.items())))
        return own, replace(others, wide_styles=())

    def reference(self, spec: BuildSpec, trial: Trial, uses_expected: bool = True) -> Reference:
        key = trial, uses_expected and self._uses_framework
        if key not in self._kept:
            arguments = self.arguments(trial)
            expected = self.import_check(trial).expected(arguments) if key[1] else None
            self._kept[key] = Reference(self.runner(spec, True), arguments, self.tolerance, expected)
        return self._kept[key]

    def _difference(self, spec: BuildSpec, trial: Trial, outputs: list[Array]) -> Difference:
        """Beside a framework, only the rounding of its nodes is forgiven, and not that of TVM's formulas."""
        known = self.reference(spec, trial)
        if not self._uses_framework:
            return known.difference(outputs)
        difference = self.tolerance.compare(known.outputs, outputs)
        if difference.problem != "numbers":
            return difference
        if trial not in self._bounds:
            self._bounds[trial] = self.import_check(trial).bounds(known.arguments, known.outputs)
        is_wrong = any(
            bound.difference(each) for bound, each in zip(self._bounds[trial], outputs, strict=True)
        )
        return difference if is_wrong else Difference(difference.max_error)

    def survey(self, spec: BuildSpec, trial: Trial) -> Outcome:
        def outcome() -> Outcome:
            outputs = self.reference(spec, trial).outputs
            return finiteness(outputs) if outputs else Outcome("error", "It returns nothing to compare.")

        return self._attempt(None, outcome)

    def judge(self, reference: BuildSpec, spec: BuildSpec, trial: Trial) -> Outcome:
        def outcome() -> Outcome:
            outputs = runner.run(self.reference(reference, trial).arguments, [_Poisoner(self.device)])
            return Outcome(difference=self._difference(reference, trial, outputs))

        return self._attempt(runner := self.runner(spec), outcome)

    def time_once(self, spec: BuildSpec, trial: Trial) -> float:
        """Return the microseconds of a build that may be very slow."""
        runner, arguments = self.runner(spec), self.arguments(trial)
        self.device.code_of(runner.build)
        self.monitor.progress("Timing what TVM gives by itself")
        if isinstance(arguments, Driver):
            return drive(self.device, runner.load()[0], arguments)[1]
        call, started = runner.prepare(arguments), time.perf_counter()
        call.outputs()
        seconds = time.perf_counter() - started
        is_exact = seconds > SLOW_SECONDS and not is_gpu(self.target)
        return seconds * 1e6 if is_exact else call.time(SLOW_SECONDS).median_us

    def is_faster(self, first: BuildSpec, second: BuildSpec, trial: Trial) -> bool:
        arguments = self.arguments(trial)

        def turn(runner: VmRunner) -> Any:
            if isinstance(arguments, Driver):
                return lambda: [drive(self.device, runner.load()[0], arguments)[1]]
            return runner.prepare(arguments).turn

        times = timed_in_turn([turn(self.runner(each)) for each in (first, second)], SECONDS_TO_COMPARE)
        return times[0].median_us < times[1].median_us

    def profile(self, spec: BuildSpec, trial: Trial, rows: Sequence[BindingOrigins]) -> RunData:
        origins.restore(mod := spec.source.load()[0], rows)
        inputs, model = trial.inputs(self._goal.inputs), model_file(self._goal.source)
        fixed = self._goal.inputs.dims
        inputs = replace(inputs, dims={name: size for name, size in inputs.dims.items() if name not in fixed})
        if not inputs.driver:  # The kernels no longer show which integers may be a mask.
            inputs = replace(inputs, given=self.arguments(trial))
        request = RunRequest(replace(spec, source=InMemory(mod)), inputs, compare=False, model=model)
        run = Run(request, self.device, self.monitor)
        run.seconds_to_compare = SECONDS_TO_COMPARE
        data = run.perform()
        return replace(data, dims=fixed | data.dims)

    def rules(self, before: BuildSpec, after: BuildSpec, names: Sequence[str]) -> dict[str, str | None]:
        """Say what scheduled each kernel. One that came with a schedule of its own keeps it."""
        modules = (each.source.load()[0] for each in (before, after))
        old, new = ({str(name.name_hint): f for name, f in each.functions.items()} for each in modules)

        def rule(name: str) -> str | None:
            if name not in old or not new[name].attrs.get(SCHEDULED):
                return None
            if old[name].attrs.get(SCHEDULED):
                return "its author"
            if is_gpu(self.target):
                return "DLight"
            return next(type(e).__name__ for e in cpu_rules() if e.apply(old[name], self.target, False))

        return {name: rule(name) for name in names}

    def write_library(self, spec: BuildSpec, trial: Trial, path: str) -> tuple[str, Any]:
        """Return the function to call, and the arguments to try the library with."""
        runner = self.runner(spec)
        library.write(self.device, runner.build, path)
        return runner.build.function, self.arguments(trial)

    def judge_outputs(self, reference: BuildSpec, trial: Trial, outputs: list[Array]) -> None:
        if difference := self._difference(reference, trial, outputs):
            raise RunError(f"Loaded again, the library gives a wrong result: {difference}.")
