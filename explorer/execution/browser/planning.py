"""A worker's half of a run in a browser."""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import replace
from typing import Any

from explorer.compiler.options import with_disabled
from explorer.execution.browser.completion import PlannedRun
from explorer.execution.browser.device import Browser
from explorer.execution.browser.plans import LaunchPlan, PlanCall, PlanOutput
from explorer.execution.mismatches import first_wrong_kernel
from explorer.execution.observers.observer import Observer
from explorer.execution.profiles.kernel_times import Measured, tabulate
from explorer.execution.results import Mismatch
from explorer.execution.run import Run
from explorer.execution.spec import RunRequest
from explorer.execution.tensors import Signature, signature_of, size_of, tensors_in
from explorer.model import known_passes
from explorer.model.errors import InputError
from explorer.numerics.tolerance import Bound
from explorer.worker import Monitor

# Below the size of message that Jupyter and Panel take from a page.
LARGEST_RESULTS = 6 * 2**20


class _Planner(Observer):
    """Notes which of the browser's launches belong to each call of a kernel."""

    def __init__(self, device: Browser, kernels: Container[str]) -> None:
        self._device, self._kernels, self._first = device, kernels, 0
        self.order: list[Signature] = []
        self.spans: dict[Signature, tuple[int, int]] = {}
        self.sizes: dict[Signature, Measured] = {}

    def before(self, name: str, args: Sequence[Any]) -> None:
        self._first = len(self._device.launches)

    def after(self, name: str, result: Any, args: Sequence[Any]) -> None:
        if name in self._kernels and len(self._device.launches) > self._first:
            self.order.append(signature := signature_of(name, args))
            self.spans.setdefault(signature, (self._first, len(self._device.launches)))
            self.sizes[signature] = Measured([0.0], sum(map(size_of, tensors_in(args))))


def _open(request: RunRequest, device: Browser, monitor: Monitor) -> Run:
    """Unrolled, a convolution's shader takes a software adapter half a minute to compile."""
    spec = replace(request.spec, options=with_disabled(request.spec.options, [known_passes.UNROLL]))
    run = Run(replace(request, spec=spec), device, monitor)
    run.notes.append("Unrolling loops is left to the browser's compiler.")
    return run


def plan_run(monitor: Monitor, request: RunRequest) -> PlannedRun:
    if request.sweep or request.roofline or request.cuda_graph:
        raise InputError("A browser runs one size at a time, with no roofline and no CUDA graphs.")
    run = _open(request, device := Browser(), monitor)
    resolved, planner = run.resolve(request.inputs), _Planner(device, run.build.sites.first)
    monitor.progress("Planning the launches")
    arrays = run.runner.run(inputs := resolved.make(), [planner])
    outputs = [
        PlanOutput(index, device.results[id(array)][1], array.nbytes, array.dtype.name)
        for index, array in enumerate(arrays)
        if id(array) in device.results
    ]
    if (total := sum(each.size for each in outputs)) > LARGEST_RESULTS:
        raise InputError(
            f"The results take {total / 2**20:.0f} MiB, and a browser sends back at most "
            f"{LARGEST_RESULTS >> 20}. Use smaller dimensions, or the device webgpu."
        )
    reference = run.reference(inputs) if request.compare else None
    bounds = reference.bounds() if reference else None
    counts, numbers = Counter(planner.order), {signature: at for at, signature in enumerate(planner.spans)}
    plan = LaunchPlan(
        tuple(device.buffers),
        tuple(device.shaders),
        tuple(device.launches),
        tuple(PlanCall(signature[0], *span, counts[signature]) for signature, span in planner.spans.items()),
        tuple(_bounded(each, bounds[each.index]) if bounds else each for each in outputs),
    )
    rows, calls = tabulate(run.build, planner.order, planner.sizes)
    data = replace(run.blank(inputs, resolved.dims), outputs=arrays, kernels=rows, calls=calls)
    data = replace(data, notes=tuple(dict.fromkeys(run.notes)))
    return PlannedRun(plan, data, tuple(numbers[each] for each in planner.order), bounds)


def _bounded(output: PlanOutput, bound: Bound) -> PlanOutput:
    expected = bound.expected.astype("<f8").tobytes()
    return replace(output, expected=expected, scale=bound.scale, largest=bound.largest, mean=bound.mean)


def first_difference(monitor: Monitor, request: RunRequest, written: list[bytes]) -> Mismatch | None:
    """Go through the same launches again, taking each one's results from what the browser sent."""
    run = _open(request, Browser(written), monitor)
    return first_wrong_kernel(run.runner, run.on_cpu, run.resolve(request.inputs).make(), replays=True)
