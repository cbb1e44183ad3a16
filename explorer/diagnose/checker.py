"""The worker's half of `check` and `reduce`: it builds candidates, runs them, and compares their results."""

import platform
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from cachetools import LRUCache

from explorer.compiler.compat import release
from explorer.compiler.compat.targets import is_gpu, make_target
from explorer.diagnose import first_values
from explorer.diagnose.case import Candidate, Case, Outcome, Trial
from explorer.diagnose.import_check import ImportCheck, ImportFinding
from explorer.diagnose.kernel_check import KernelCheck
from explorer.diagnose.kernel_versions import Coverage, KernelFault, KernelVersion
from explorer.diagnose.layouts import laid_out, new_indices
from explorer.diagnose.sizes import sizes_for
from explorer.diagnose.trials import WIDE_STYLES, Options
from explorer.execution.build import Build, build_for
from explorer.execution.devices import generated, registry
from explorer.execution.devices.device import Device
from explorer.execution.devices.simulated import ReferenceCpu
from explorer.execution.entry import WRAPPER, result_names, returned_by
from explorer.execution.inputs.arrays import in_order
from explorer.execution.mismatches import first_wrong_kernel
from explorer.execution.observers.marks import KernelMarks
from explorer.execution.observers.observer import Observer
from explorer.execution.reference import Reference
from explorer.execution.results import Mismatch
from explorer.execution.runner import Arguments, VmRunner
from explorer.execution.spec import BuildSpec
from explorer.frontends.models import FrameworkModel
from explorer.frontends.source import KeptModel
from explorer.model.errors import InputError, RunError
from explorer.model.values import Place
from explorer.numerics.tolerance import ON_A_GPU, Array, Bound, Difference, Tolerance, is_float
from explorer.simulator.results import Conditions
from explorer.worker import Monitor

# For the references' arguments and results. Beyond it they are made again, though one is always kept.
KEPT_BYTES = 2**27


class Checker:
    """Where the target's device is missing, `absence` says why, and this machine's CPU is the `device`."""

    def __init__(self, monitor: Monitor, case: Case, model: FrameworkModel | None = None) -> None:
        self.monitor, self.case, self.target = monitor, case, make_target(case.target or "llvm")
        self.cpu = ReferenceCpu()
        self.device: Device = self.cpu
        self.absence: str | None = None
        triple, machine = (
            str(each).replace("arm64", "aarch64")
            for each in (self.target.attrs.get("mtriple", ""), platform.machine())
        )
        try:
            if triple and not triple.startswith(machine):
                raise InputError(f"This machine cannot run code for {triple}.")
            if self.target.kind.name != "llvm":
                self.device = registry.open_device(self.target.kind.name, bool(case.inputs.driver))
            elif str(self.target) != str(self.cpu.target):
                self.device = ReferenceCpu()
                self.device.target = self.target
        except InputError as error:
            self.absence = str(error)
        self.is_native = self.target.kind.name == "llvm" and self.absence is None
        self.tolerance = Tolerance(case.rtol, ON_A_GPU if is_gpu(self.device.target) else 0.0)
        self._model = model
        self._import_check: ImportCheck | None = None
        self._kernel_check: KernelCheck | None = None
        self._references: LRUCache[Any, Reference] = LRUCache(KEPT_BYTES, _bytes_of)
        self._examined: dict[tuple[Candidate, Trial], Outcome] = {}

    def situation(self) -> tuple[str | None, bool]:
        """Return why the target's device is missing, if it is, and whether that device is a GPU."""
        return self.absence, is_gpu(self.target)

    def runner(self, spec: BuildSpec, on_cpu: bool = False) -> VmRunner:
        return VmRunner(spec, self.cpu if on_cpu else self.device, self.monitor)

    def options(self, base: Trial) -> Options:
        inputs = base.inputs(self.case.inputs)
        if inputs.driver:
            return Options([[()]], is_fixed=True)
        build = self.runner(base.signature, True).build
        resolved = build.resolve(inputs)
        outputs = result_names(build.table) if build.function == WRAPPER else []
        missing = [name for name in resolved.generated if name not in outputs]
        if self.case.expected is not None and missing and base.uses_given:
            raise InputError(
                "The expected outputs belong to particular inputs, and these are missing: "
                f"{', '.join(missing[:12])}."
            )
        annotations = {p.name: resolved.annotations[p.id] for p in build.table.function.params}
        floats = tuple(name for name in missing if "float" in str(getattr(annotations[name], "dtype", "")))
        if resolved.given:
            return Options([[tuple(resolved.dims.items())]], floats, True, tuple(resolved.notes))
        wide = WIDE_STYLES if floats else WIDE_STYLES[: resolved.has_free_integers]
        return Options(
            sizes_for(build.table, inputs.dims), floats, False, (), wide, resolved.has_free_integers
        )

    def arguments(self, trial: Trial) -> Arguments:
        inputs = trial.inputs(self.case.inputs)
        kept = (each.arguments for (_, known, _), each in self._references.items() if known == trial)
        if found := inputs.driver or next(kept, None):
            return found
        if self._references.currsize == KEPT_BYTES:
            self._references.clear()
        return self.runner(trial.signature, True).build.resolve(inputs).make()

    def reference(self, spec: BuildSpec, trial: Trial, uses_expected: bool = True) -> Reference:
        key = spec, trial, uses_expected and self.case.expected is not None
        if key not in self._references:
            runner, expected = self.runner(spec, True), None
            if key[2]:
                names = [] if self.case.inputs.driver else [result_names(runner.build.table)]
                expected = in_order(
                    self.case.expected, [*names, *([self.model.outputs] if self.model else [])]
                )
            observers = [] if key[2] else self._marks(runner)
            self._references[key] = Reference(
                runner, self.arguments(trial), self.tolerance, expected, observers
            )
        return self._references[key]

    def survey(self, spec: BuildSpec, trial: Trial) -> Outcome:
        """Run the reference, and say how much of its result is finite."""
        return self._attempt(
            None if self.case.expected is not None else self.runner(spec, True),
            lambda: finiteness(self.reference(spec, trial).outputs),
        )

    def compare(self, spec: BuildSpec | None, candidate: Candidate, trial: Trial) -> Outcome:
        """Run the candidate, and hold its result against the reference `spec` if there is one."""
        if spec and (candidate, trial) in self._examined:
            return self._examined[candidate, trial]
        runner = self.runner(candidate.spec)
        return self._attempt(
            runner, lambda: self._judge(spec, candidate, trial, self._run(runner, candidate, trial))
        )

    def bounds(self, spec: BuildSpec, candidate: Candidate, trial: Trial) -> list[Bound]:
        return self.reference(spec, trial).bounds([self.runner(each, True) for each in candidate.lowering])

    def repeats(self, spec: BuildSpec, trial: Trial) -> Difference:
        """Return how two runs of the same build differ."""
        runner, arguments = self.runner(spec, True), self.arguments(trial)
        return self.tolerance.compare(runner.run(arguments), runner.run(arguments))

    def _attempt(self, runner: VmRunner | None, work: Callable[[], Outcome]) -> Outcome:
        failure, self.cpu.obstacle = "unbuilt", None
        try:
            self.monitor.mark(("build",))
            if runner:
                runner.device.code_of(runner.build)
                self.monitor.progress(f"Running {runner.build.function or 'the driver'}")
            failure = "error"
            return work()
        except RunError as error:
            return Outcome("unsimulated" if self.cpu.obstacle else failure, self.cpu.obstacle or str(error))

    def _marks(self, runner: VmRunner) -> list[Observer]:
        return [KernelMarks(runner.build.sites.first, self.monitor, runner.device.synchronise)]

    def _run(
        self, runner: VmRunner, candidate: Candidate, trial: Trial, more: Sequence[Observer] = ()
    ) -> list[Array]:
        arguments, observers = self.arguments(trial), [*more, *self._marks(runner)]
        if not candidate.layouts or not isinstance(arguments, dict):
            outputs = runner.run(arguments, observers)
            if self.case.inputs.driver and not outputs:
                raise InputError(
                    "The driver returns nothing, so there is nothing to check. Return its logits."
                )
            return outputs
        old = list(arguments.values())
        new = runner.build.resolve(replace(trial.inputs(self.case.inputs), given=None)).make()
        layouts = [[each for each in candidate.layouts if each.position == at] for at in range(len(old))]
        for at, name in enumerate(new):
            new[name] = laid_out(old[at], layouts[at], new[name].shape) if layouts[at] else old[at]
        positions = returned_by(_only_kernel(runner.build))
        return [
            each[new_indices(old[at].shape, layouts[at])] if layouts[at] else each
            for at, each in zip(positions, runner.run(new, observers), strict=True)
        ]

    def _judge(
        self, spec: BuildSpec | None, candidate: Candidate, trial: Trial, outputs: list[Array]
    ) -> Outcome:
        if spec is None:
            return finiteness(outputs)
        reference, outcome = self.reference(spec, trial), finiteness(outputs)
        # A coarser dtype is chosen for the model's real inputs, which need not be as wide as ours.
        is_stretched = candidate.lowering and trial.style in WIDE_STYLES
        if is_stretched and outcome.nonfinite > finiteness(reference.outputs).nonfinite:
            return outcome
        lowering = [self.runner(each, True) for each in candidate.lowering]
        return replace(outcome, difference=reference.difference(outputs, lowering))

    def examine(
        self,
        spec: BuildSpec | None,
        candidate: Candidate,
        trial: Trial,
        ends: dict[str, list[KernelVersion]] | None,
        part: float,
    ) -> tuple[KernelFault | None, Coverage]:
        """Run the candidate on the CPU, and simulate its calls on the way, with that `part` of the budget.

        With no `ends`, its kernels are only searched for hazards. The coverage adds up over the trials.
        """
        runner = self.runner(candidate.spec, not self.is_native)
        gpu = str(self.target.kind.name) if is_gpu(self.target) else None
        if ends is None:
            kernels = runner.build.sites.first
            check = KernelCheck(
                {n: [KernelVersion(0, {n: runner.build.kernel(n)})] for n in kernels},
                gpu,
                False,
                self.monitor,
                self.case.rtol,
            )
        else:
            check = self._kernel_check = self._kernel_check or KernelCheck(
                ends, gpu, self.is_native, self.monitor, self.case.rtol
            )
        check.coverage.has_cache = bool(runner.build.cache_kernels)
        inputs, for_target = trial.inputs(self.case.inputs), replace(candidate.spec, target=str(self.target))
        are_given = inputs.given is not None and not runner.build.resolve(inputs).generated
        conditions = Conditions(
            registers=lambda launch: generated.registers(build_for(for_target, self.monitor), launch),
            real_inputs=are_given or inputs.driver is not None,
        )
        try:
            outputs = self._run(runner, candidate, trial, [check.observer(part, conditions)])
        except RunError:
            if check.fault is None:
                raise
            return check.fault, check.coverage
        if spec and runner.device is self.device:
            self._examined[candidate, trial] = self._judge(spec, candidate, trial, outputs)
        return None, check.coverage

    def first_bad(self, versions: list[KernelVersion]) -> tuple[int, KernelFault, bool] | None:
        """Search the forms of the kernel in which `examine` has just found a fault."""
        return self._kernel_check.first_bad(versions) if self._kernel_check else None

    def first_wrong_value(
        self, before: Candidate, after: Candidate, pairs: dict[Place, Place], trial: Trial
    ) -> tuple[Place, Difference, bool] | None:
        """Also say whether it was held against its own exact evaluation, and not against its partner."""
        old, new, arguments = self.runner(before.spec), self.runner(after.spec), self.arguments(trial)
        if after.lowering != before.lowering and (found := first_values.first_inexact(new, arguments)):
            return *found, True
        found = first_values.first_different(old, new, pairs, arguments, self.tolerance)
        return found and (*found, False)

    def first_wrong_kernel(self, spec: BuildSpec, trial: Trial) -> Mismatch | None:
        return first_wrong_kernel(self.runner(spec), self.runner(spec, True), self.arguments(trial))

    @property
    def model(self) -> FrameworkModel | None:
        return self._model or (self.case.source.model() if isinstance(self.case.source, KeptModel) else None)

    def import_check(self, trial: Trial) -> ImportCheck:
        if self._import_check is None:
            assert self.model is not None
            self._import_check = ImportCheck(self.model, self.runner(trial.signature, True), self.case.rtol)
        return self._import_check

    def survey_import(self, trial: Trial) -> Outcome:
        """Run the framework, and say how much of its result is finite."""
        return self._attempt(
            None, lambda: finiteness(self.import_check(trial).expected(self.arguments(trial)))
        )

    def use_other_reference(self) -> bool:
        assert self.model is not None
        return self.model.use_other_reference()

    def judge_import(self, trial: Trial, can_run: bool) -> ImportFinding:
        """Unless the framework `can_run`, only the types that the model declares are compared."""
        check = self.import_check(trial)
        if not can_run:
            return check.judge_types()
        return check.judge(
            self.arguments(trial), lambda: self.reference(trial.signature, trial, False).outputs
        )

    def end_import(self) -> None:
        """Free the framework's own copies of the weights."""
        self._import_check = None
        if self.model:
            self.model.release()


def finiteness(outputs: Sequence[Array]) -> Outcome:
    floats = {at: each for at, each in enumerate(outputs) if is_float(each) and each.size}
    shares = [1 - np.count_nonzero(np.isfinite(each)) / each.size for each in floats.values()]
    blank = frozenset(at for at, each in floats.items() if np.isnan(each).all())
    zero = frozenset(at for at, each in floats.items() if not each.any())
    return Outcome(nonfinite=float(np.mean(shares)) if shares else 0.0, blank=blank, zero=zero)


def _only_kernel(build: Build) -> Any:
    return next(filter(release.is_kernel, build.module.functions.values()))


def _bytes_of(reference: Reference) -> int:
    def size(value: Any) -> int:
        return sum(map(size, value)) if isinstance(value, list) else getattr(value, "nbytes", 0)

    given = list(reference.arguments.values()) if isinstance(reference.arguments, dict) else []
    return min(size([given, reference.outputs]) + 1, KEPT_BYTES)
