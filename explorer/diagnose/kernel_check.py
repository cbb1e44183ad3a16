"""Simulates the first and the last form of each kernel on the arguments that the model really gives it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from explorer.diagnose.kernel_calls import KernelCall, KernelRun
from explorer.diagnose.kernel_versions import Coverage, KernelFault, KernelVersion
from explorer.execution.observers.simulation import BUDGET, SimulationObserver, Unwritten, explain
from explorer.execution.tensors import signature_of
from explorer.model.errors import RunError
from explorer.simulator.results import Conditions, KernelFailure, Simulated
from explorer.worker import Monitor

BLAME_FACTOR = 4


class FaultFound(RunError):
    """It ends the run before the kernel at fault can harm the process."""


class KernelCheck(SimulationObserver):
    """Watches a VM on the CPU. With `is_real`, the kernels that this VM runs are those of the build."""

    def __init__(
        self,
        ends: Mapping[str, Sequence[KernelVersion]],
        gpu: str | None,
        is_real: bool,
        monitor: Monitor,
        rtol: float | None,
    ) -> None:
        super().__init__(ends)
        self._ends, self._is_real, self._monitor = ends, is_real, monitor
        self._calls = {name: KernelCall(name, versions[0], gpu, rtol) for name, versions in ends.items()}
        self._runs: list[KernelRun] = []
        self._tensors: Sequence[Any] = ()
        self._conditions = Conditions()
        self.coverage = Coverage()
        self.fault: KernelFault | None = None

    def observer(self, part: float, conditions: Conditions) -> "KernelCheck":
        """Start a new run, with that part of the simulator's budget."""
        super().__init__(self._ends, part)
        self.fault, self._conditions = None, conditions
        return self

    def before(self, name: str, args: Sequence[Any]) -> None:
        if name in self._ends:
            self._stop_at(self._simulate(name, args))

    def after(self, name: str, result: Any, args: Sequence[Any]) -> None:
        super().after(name, result, args)
        if name in self._ends:
            self._stop_at(self._compare_with_cpu(name, result, args))
            self._calls[name].given, self._runs, self._tensors = [], [], ()

    def _stop_at(self, fault: KernelFault | None) -> None:
        if fault:
            self.fault = fault
            raise FaultFound

    def _simulate(self, name: str, args: Sequence[Any]) -> KernelFault | None:
        self._runs, self._tensors, signature, call = (
            [],
            list(args),
            signature_of(name, args),
            self._calls[name],
        )
        self.coverage.calls += 1
        if (allowance := self.budget.allowance(signature)) is None:
            return None
        self.coverage.simulated += 1
        self._monitor.progress(f"Simulating {name}")
        try:
            within = replace(self._conditions, allowance=allowance.allowance, limit=allowance.limit)
            call.take(self.unwritten.arguments(call.names, args), within)
            for version in self._ends[name]:
                self._runs.append(run := call.run(version))
                is_first = len(self._runs) == 1
                # A barrier that lowering adds may yet order what races in the first form.
                if hazards := [each for each in run.found.hazards if not is_first or each.kind != "race"]:
                    return KernelFault(name, "first" if is_first else "last", hazards[0])
        except RunError as error:
            if isinstance(error, KernelFailure) and self._runs and not self._is_real:
                return KernelFault(name, "last", difference=str(error))
            if name not in self.coverage.compared:
                self.coverage.unchecked[name] = explain(name, error)
        is_whole = len(self._runs) == len(self._ends[name])
        self.budget.spend(signature, sum(each.found.work for each in self._runs) if is_whole else BUDGET / 8)
        if any(each.found.sampled for each in self._runs):
            self.coverage.sampled[name] = None
        return self._compare(call, self._runs[0], self._runs[1], "last") if self._runs[1:] else None

    def _compare_with_cpu(self, name: str, result: Any, args: Sequence[Any]) -> KernelFault | None:
        if not self._runs or self._runs[0].found.sampled:
            self.unwritten.after("", None, args)
        else:
            self.unwritten.note(args, self._runs[0].args)
        if not self._runs:
            return None
        call, first, last = self._calls[name], self._runs[0], self._runs[-1]
        native = KernelRun(Unwritten().arguments(call.names, args), Simulated(result, (), (), 0, False))
        if self._is_real:
            return self._compare(call, first, native, "native")
        if first is not last and first.found.sampled:  # Two samples need not overlap, and the CPU has it all.
            self._runs[0] = native
            return self._compare(call, native, replace(last, found=replace(last.found, sampled=True)), "last")
        return None

    def _compare(
        self, call: KernelCall, reference: KernelRun, other: KernelRun, where: str
    ) -> KernelFault | None:
        name, unchecked = call.name, self.coverage.unchecked
        difference = None if reference.found.hazards else call.difference(reference, other)
        if difference is not None:
            self.coverage.compared.add(name)
            unchecked.pop(name, None)
        elif name not in self.coverage.compared:
            unchecked.setdefault(name, f"{name} showed no hazard, but its result could not be compared.")
        return KernelFault(name, where, difference=difference) if difference else None

    def first_bad(self, versions: list[KernelVersion]) -> tuple[int, KernelFault, bool] | None:
        """Return the first version from which on all are at fault, its fault, and whether that is sure.

        It goes back from the end, since a fault that a later pass repairs is not the one that was seen.
        """
        assert self.fault is not None
        call, reference = self._calls[self.fault.kernel], self._runs[0]
        usual = call.allowance
        call.allowance = replace(
            usual, allowance=usual.allowance * BLAME_FACTOR, limit=usual.limit * BLAME_FACTOR
        )
        found, sure = None, True
        for position in reversed(range(len(versions))):
            self._monitor.progress(f"Simulating {call.name} after step {versions[position].step}")
            try:
                run = call.run(versions[position])
                hazard = next(iter(run.found.hazards), None)
                difference = "" if hazard else call.difference(reference, run)
            except KernelFailure as failure:
                hazard, difference = None, str(failure)
            except RunError:
                hazard, difference = None, None
            if hazard or difference:
                found, sure = (position, KernelFault(call.name, "last", hazard, difference or "")), True
            elif difference is None:
                sure = False
            else:
                break
        return (*found, sure) if found else None
