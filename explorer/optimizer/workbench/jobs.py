"""What a worker does for the workbench: it catches a kernel's arguments in a run, and tries forms on them."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import tvm

from explorer.analysis.kernels.reading import read_kernel
from explorer.compiler.compat.targets import is_gpu, make_target
from explorer.compiler.extraction.printing import print_function
from explorer.compiler.loadable import Loadable
from explorer.compiler.passes.lowering import lower_kernels
from explorer.diagnose.kernel_calls import KernelCall
from explorer.diagnose.kernel_check import FaultFound
from explorer.diagnose.kernel_versions import KernelVersion
from explorer.execution.devices.simulated import ReferenceCpu
from explorer.execution.observers.simulation import BUDGET, LEAST_ALLOWANCE, SimulationObserver, explain
from explorer.execution.runner import VmRunner
from explorer.execution.spec import BuildSpec, Inputs
from explorer.execution.tensors import signature_of
from explorer.model import tir
from explorer.model.errors import InputError, RunError, describe
from explorer.optimizer.workbench.calls import CapturedCall, SimulatedPair
from explorer.simulator.functions import copied
from explorer.simulator.results import Conditions, TensorArgument
from explorer.worker import Monitor

MOST_CALLS = 6
SEARCH = Conditions(allowance=LEAST_ALLOWANCE, limit=2 * LEAST_ALLOWANCE)
COMPARISON = Conditions(patterns=True, allowance=BUDGET)


def _lowered(mod: Any, kernel: str, target: Any) -> dict[str, tir.PrimFunc]:
    try:
        alone = tvm.IRModule({kernel: mod[kernel].with_attr("global_symbol", kernel)})
        return {name: read_kernel(text) for name, text in lower_kernels(alone, target).items()}
    except Exception as error:
        raise RunError(f"Lowering {kernel} for {target.kind.name} failed. {describe(error)}") from None


class _Catcher(SimulationObserver):
    """`found` is the first call that has a hazard, or else the first. The run ends once that is settled."""

    def __init__(self, blank: CapturedCall, monitor: Monitor) -> None:
        super().__init__(())
        self._blank, self._monitor, self._seen = blank, monitor, set[Hashable]()
        self._call = KernelCall(blank.kernel, KernelVersion(0, {blank.kernel: blank.given}), blank.gpu)
        self.found: CapturedCall | None = None

    def before(self, name: str, args: Sequence[Any]) -> None:
        if name != self._blank.kernel:
            return
        given = self.unwritten.arguments(self._call.names, args)
        arrays = (each.array for each in given if isinstance(each, TensorArgument))
        key = signature_of(name, args), *(each.tobytes() for each in arrays if each.dtype.kind in "iub")
        if key in self._seen:
            return
        self._seen.add(key)
        self._monitor.progress(f"Simulating {name}")
        try:
            self._call.take(given, SEARCH)
            result = self._call.run(KernelVersion(1, self._blank.functions, True, True)).found
        except RunError as error:
            raise RunError(explain(name, error)) from None
        if result.hazards or not self.found:
            self.found = replace(
                self._blank, args=copied(given), hazards=result.hazards, is_sampled=result.sampled
            )
        if result.hazards or len(self._seen) == MOST_CALLS:
            raise FaultFound


def capture(monitor: Monitor, spec: BuildSpec, inputs: Inputs, kernel: str) -> CapturedCall:
    """The CPU runs the module up to the call."""
    target, mod = make_target(spec.target), spec.source.load()[0]
    given, lowered = read_kernel(print_function(mod[kernel], kernel).text), _lowered(mod, kernel, target)
    has_relax = any(isinstance(each, tvm.relax.Function) for each in mod.functions.values())
    spec = replace(
        spec, target=None, function=spec.function if has_relax else kernel, has_entry=not inputs.driver
    )
    runner = VmRunner(spec, ReferenceCpu(), monitor)
    resolved = None if inputs.driver else runner.build.resolve(inputs)
    gpu = str(target.kind.name) if is_gpu(target) else None
    catcher = _Catcher(CapturedCall(kernel, given, lowered, gpu, resolved.dims if resolved else {}), monitor)
    try:
        runner.run(inputs.driver or (resolved.make() if resolved else {}), [catcher])
    except RunError:
        if not catcher.found:
            raise
    if not catcher.found:
        caller = inputs.driver.name if inputs.driver else spec.function or "main"
        raise InputError(f"With these inputs, {caller} never calls {kernel}.")
    return catcher.found


def simulate_both(monitor: Monitor, captured: CapturedCall, edited: Loadable, target: str) -> SimulatedPair:
    kernel = captured.kernel
    call = KernelCall(kernel, KernelVersion(0, {kernel: captured.given}), captured.gpu)
    forms = captured.functions, _lowered(edited.load()[0], kernel, make_target(target))
    monitor.progress(f"Simulating both forms of {kernel}")
    try:
        call.take(captured.args, COMPARISON)
        runs = [call.run(KernelVersion(step, each, True, True)) for step, each in enumerate(forms, 1)]
    except RunError as error:
        raise RunError(explain(kernel, error)) from None
    results = [each.found for each in runs]
    return SimulatedPair(
        None if any(each.hazards for each in results) else call.difference(*runs),
        any(each.sampled for each in results),
        tuple(each.hazards for each in results),
        tuple(each.accesses for each in results),
        forms[0] == forms[1],
    )
