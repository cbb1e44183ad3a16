"""One run, from a module to all that was asked of it."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from explorer.analysis.lenses.cuda_graph import CUDA_GRAPH
from explorer.analysis.lenses.vocabulary import listed
from explorer.analysis.relax.memory import plan_memory
from explorer.compiler.compat import release
from explorer.compiler.compat.targets import is_gpu, make_target
from explorer.compiler.options import with_option
from explorer.execution.build import has_local_functions
from explorer.execution.devices.cpu import Cpu
from explorer.execution.devices.device import Device
from explorer.execution.devices.simulated import ReferenceCpu, Simulator
from explorer.execution.entry import WRAPPER, written_only
from explorer.execution.inputs.arguments import ResolvedInputs
from explorer.execution.inputs.driver import Driver
from explorer.execution.mismatches import first_wrong_kernel
from explorer.execution.observers.stopwatch import EntryTimer, Stopwatch
from explorer.execution.profiles import call_times, driven
from explorer.execution.profiles.causes import with_causes
from explorer.execution.profiles.ceilings import above_the_roof, measure_ceilings, uses_tensor_cores
from explorer.execution.profiles.frameworks import with_framework
from explorer.execution.profiles.kernel_times import profile
from explorer.execution.profiles.simulation import with_observations
from explorer.execution.reference import Reference
from explorer.execution.results import CallSpan, Mismatch, RunData, Timing
from explorer.execution.runner import Arguments, VmRunner, drive
from explorer.execution.spec import Inputs, RunRequest
from explorer.execution.values import places_named, read_values
from explorer.model import known_passes
from explorer.model.errors import InputError, RunError
from explorer.model.values import Place
from explorer.numerics.tolerance import ON_A_GPU, Tolerance, is_float
from explorer.worker import Monitor

# A call that takes longer than this is not made twice just to warm its timeline up.
WARMED_UP_US = 200_000


class Run:
    """`notes` collects what the user should know about how it was run."""

    seconds_to_compare = 0.3
    _style = "usual"

    def __init__(self, request: RunRequest, device: Device, monitor: Monitor) -> None:
        self.request, self.device, self.monitor = request, device, monitor
        self._spec = replace(request.spec, has_entry=not request.inputs.driver)
        target = make_target(request.spec.target) if request.spec.target else device.target
        if request.cuda_graph and target.kind.name != "cuda":
            raise InputError(f"CUDA graphs need a CUDA device, and this run is on {device.name}.")
        if isinstance(device, Simulator) and not is_gpu(target):
            raise InputError(f"The simulator runs a GPU's build, and {request.spec.target} is no GPU target.")
        if isinstance(device, Simulator) and (request.sweep or request.roofline or request.cuda_graph):
            raise InputError(
                "A sweep, a roofline and CUDA graphs are about time, which the simulator has none of."
            )
        keeps_graphs = target.kind.name == "cuda" and not request.cuda_graph and not device.simulates
        self.runner = VmRunner(self._spec, device, monitor) if keeps_graphs else self._with_graphs(False)
        build = self.build = self.runner.build
        self.notes = [*device.notes, *build.notices]
        if build.swapped and not build.on_gpu:
            self.notes.append(
                f"{len(build.swapped)} kernels are scheduled for a GPU here, so the CPU ran them unscheduled."
            )
        if build.rescheduled:
            self.notes.append(
                f"The schedule of {listed(sorted(build.rescheduled), 6)} is for another kind of GPU and does "
                f"not suit {device.name}, so DLight made a new one for this run."
            )
        if not build.on_gpu and any(
            "Primitive" in (each.attrs or {}) for each in build.module.functions.values()
        ):
            self.notes.append(
                "FuseOps has only grouped these operators, and the CPU's pipeline does not fuse them. "
                "For fused kernels, run from FuseTIR."
            )
        if has_local_functions(build.module):
            self.notes.append("LambdaLift ran first, since TVM's pipelines cannot compile local functions.")

    def _with_graphs(self, on: bool) -> VmRunner:
        spec = replace(self._spec, options=with_option(self._spec.options, CUDA_GRAPH, on))
        return VmRunner(spec, self.device, self.monitor)

    @cached_property
    def on_cpu(self) -> VmRunner:
        spec = replace(self._spec, target=None, options=with_option(self._spec.options, CUDA_GRAPH, False))
        return VmRunner(spec, ReferenceCpu(), self.monitor)

    def perform(self) -> RunData:
        request, driver = self.request, self.request.inputs.driver
        wanted = places_named(self.build, request.whole) if request.whole else {}
        with self.build.sites.naming_bindings():
            data = self._driven(driver) if driver else self._called()
            if request.compare and data.hazards:
                self.notes.append("Not compared with the CPU, since a hazard leaves the result undefined.")
            elif request.compare and type(self.device) is not Cpu and not data.mismatch:
                data = self._compare(data, driver or data.inputs)
        if request.values:
            data = self._with_values(data, driver or data.inputs, wanted)
        if request.roofline:
            ceilings = measure_ceilings(self.device, self.build.target, self.monitor)
            data = replace(data, ceilings=ceilings)
            self.notes += above_the_roof(data.kernels, ceilings, uses_tensor_cores(self.build))
            if uncounted := [each.name for each in data.kernels if each.flops is None]:
                self.notes.append(
                    f"TVM cannot count the operations of {listed(uncounted, 4)}, so the roofline omits them."
                )
        if data.functions and not self.build.on_gpu:
            data = with_causes(data, self.build)
        if self.build.function == WRAPPER:
            (kernel,) = filter(release.is_kernel, self.build.module.functions.values())
            data = replace(data, outputs=written_only(kernel, data.inputs, data.outputs))
        return replace(data, notes=tuple(dict.fromkeys(self.notes)))

    def blank(self, inputs: dict[str, Any], dims: dict[str, int]) -> RunData:
        device, name = self.device, self._spec.function or self.build.function
        return RunData(device.name, device.adapter, self.build.target.kind.name, name, [], inputs, dims, None)

    def resolve(self, inputs: Inputs) -> ResolvedInputs:
        resolved = self.build.resolve(inputs)
        _check_memory(self.runner, resolved)
        self.notes += resolved.notes
        if generated := inputs is self.request.inputs and resolved.generated:
            more = ", …" if len(generated) > 6 else ""
            self.notes.append(f"Generated from the annotations: {', '.join(generated[:6])}{more}.")
        return resolved

    def _called(self) -> RunData:
        """Run one function, on inputs that are given or generated."""
        device, resolved = self.device, self.resolve(self.request.inputs)
        call = self.runner.prepare(inputs := resolved.make())
        self.monitor.progress(f"Running {self.build.function} on {device.name}")
        data = replace(self.blank(inputs, resolved.dims), outputs=call.outputs())
        if isinstance(device, Simulator):
            return with_observations(data, self.build, device.observed, self.notes)
        if ones := self._with_masks_of_ones(resolved, data):
            data, inputs, resolved = ones, ones.inputs, replace(resolved, style="ones")
            call = self.runner.prepare(inputs)
        self._style = resolved.style
        data = replace(data, time=call.time())
        if self.request.model and self.build.function == "main":
            self.monitor.progress("Timing the model's own framework")
            data = with_framework(data, call, self.request.model, self.seconds_to_compare, self.notes)
        del call
        if graphed := self._graphed():
            call = graphed.prepare(inputs)
            call.outputs()  # The first call captures the graph, and only later ones replay it.
            call.restore()
            data = replace(data, outputs=call.outputs(), time=call.time(), time_without_graph=data.time)
            del call
        timed = graphed or self.runner
        # Each size has a VM of its own, since a graph would go on reading the last one's weights.
        data = replace(
            data, sweep=tuple((n, timed.prepare(each).time(0.3)) for _, n, each in self._swept(data.dims))
        )
        if not self.request.profile:
            return data
        kernels, calls = profile(self.runner, resolved, inputs, self.notes)
        data = call_times.with_one_function(replace(data, kernels=kernels, calls=calls), self.notes)
        return replace(data, timeline=self._timeline(timed, data)) if device.can_observe else data

    def _with_masks_of_ones(self, resolved: ResolvedInputs, data: RunData) -> RunData | None:
        """Run again if no result is finite, as happens when an attention mask holds a 2."""

        def is_blank(outputs: list[Any]) -> bool:
            floats = [each for each in outputs if is_float(each) and each.size]
            return bool(floats) and not any(np.isfinite(each).any() for each in floats)

        integers = (
            np.issubdtype(getattr(data.inputs[n], "dtype", float), np.integer) for n in resolved.generated
        )
        if resolved.style != "usual" or not is_blank(data.outputs) or not any(integers):
            return None
        # A NaN that only the GPU gives is a fault to report, and not one to avoid.
        if self.build.on_gpu and not ((cpu := self.reference(data.inputs)) and is_blank(cpu.outputs)):
            return None
        inputs = replace(resolved, style="ones").make()
        if is_blank(outputs := self.runner.run(inputs)):
            return None
        self.notes.append(
            "Generated integers from 1 to 4 gave only NaN or infinities, as they do in a mask, "
            "so this run used ones."
        )
        return replace(data, inputs=inputs, outputs=outputs)

    def _swept(self, dims: dict[str, int]) -> Iterator[tuple[str, int, dict[str, Any]]]:
        name, sizes = self.request.sweep or ("", ())
        return (
            (name, size, self.resolve(Inputs(dims=dims | {name: size}, style=self._style)).make())
            for size in sizes
        )

    def _timeline(self, runner: VmRunner, data: RunData) -> tuple[CallSpan, ...]:
        stopwatch, device = Stopwatch(), self.device
        call = runner.prepare(
            data.inputs, [stopwatch.observer(device.code_of(runner.build).executable, device.synchronise)]
        )
        if device.replays_graphs(runner.build) or (data.time and data.time.median_us < WARMED_UP_US):
            call.outputs()
            stopwatch.spans.clear()
        call.outputs()
        return call_times.timeline_of(stopwatch.spans, self.notes)

    def _graphed(self) -> VmRunner | None:
        """Return the same module with CUDA graphs on, if they were asked for and that makes a difference."""
        if not self.request.cuda_graph:
            return None
        if self.device.replays_graphs(self.build):
            self.notes.append(
                "CUDA graphs are part of this step's module, so they cannot be timed against off."
            )
        elif self.device.replays_graphs((graphed := self._with_graphs(True)).build):
            return graphed
        else:
            self.notes.append(
                "No kernel can be captured, so this ran without CUDA graphs. The cuda-graph lens says why."
            )
        return None

    def _driven(self, driver: Driver) -> RunData:
        """Run the driver once as it is, for its results and its time, and once more for the profile."""
        device, runner = self.device, self.runner
        device.code_of(self.build)
        self.monitor.progress(f"Running {driver.name} on {device.name}")
        plain = EntryTimer(device.synchronise)
        watched = [plain] if self.request.profile else []
        outputs, elapsed = drive(device, runner.load(watched)[0], driver)
        data = replace(self.blank({}, {}), function=driver.name, outputs=outputs, driven=True)
        if isinstance(device, Simulator):
            return with_observations(data, self.build, device.observed, self.notes)
        data = replace(data, time=Timing(elapsed, None))
        if graphed := self._graphed():
            runner = graphed
            plain.microseconds.clear()
            outputs, elapsed = drive(device, runner.load(watched)[0], driver)
            data = replace(data, outputs=outputs, time=Timing(elapsed, None), time_without_graph=data.time)
            self.notes.append("Each time is of one run, with loading the kernels and capturing the graphs.")
        if not self.request.profile:
            return data
        if not device.can_observe:
            self.notes.append("A driver on a remote device cannot be profiled.")
            return data
        self.monitor.progress(f"Profiling {driver.name}")
        stopwatch = Stopwatch()
        with stopwatch.watching():
            timer = stopwatch.observer(device.code_of(runner.build).executable, device.synchronise)
            again, slowed = drive(device, runner.load([timer])[0], driver)
        self.notes.append(
            f"The kernels and the timeline are from a second run, which took {slowed / elapsed:.1f}× as "
            "long. Each function's time is from the first."
        )
        if difference := Tolerance().loosened(each.dtype.name for each in outputs).compare(outputs, again):
            self.notes.append(f"Its results were not the first one's: {difference}.")
        return driven.with_spans(data, stopwatch.spans, self.notes, plain.microseconds, runner.build.sites)

    def reference(self, arguments: Arguments, where: str = "") -> Reference | None:
        """Return the CPU's run. If there is none, a note says why."""
        self.monitor.progress("Comparing with the CPU")
        try:
            if self.build.cache_uses_threads:
                raise RunError(
                    "The cache's kernels are a GPU's. Export the model for a CPU to get its results."
                )
            reference = Reference(
                self.on_cpu, arguments, Tolerance(at_least=ON_A_GPU if self.build.on_gpu else 0)
            )
            if isinstance(arguments, Driver) and not reference.outputs:
                raise RunError("The driver returns nothing.")
        except (InputError, RunError) as error:
            self.notes.append(f"Not compared with the CPU{where}. {error}")
            return None
        assert isinstance(self.on_cpu.device, ReferenceCpu)
        if simulated := ", ".join(sorted(self.on_cpu.device.simulated)):
            self.notes.append(
                f"A CPU has no threads to bind, so for the comparison {simulated} was simulated as "
                "it is written."
            )
        return reference

    def _compare(self, data: RunData, first: Arguments) -> RunData:
        largest, others = 0.0, ((f" at {name} = {size}", each) for name, size, each in self._swept(data.dims))
        for where, arguments in itertools.chain([("", first)], others):
            outputs = self.runner.run(arguments) if where else data.outputs
            if (reference := self.reference(arguments, where)) is None:
                return data
            difference = reference.difference(outputs)
            largest = max(largest, difference.max_error)
            if not difference:
                continue
            if data.driven and Tolerance().compare(reference.outputs, self.on_cpu.run(arguments)):
                self.notes.append(
                    "Not compared with the CPU, where the driver's results differ from run to run."
                )
                return data
            lead = f"The result on {self.device.name}{where} differs from the CPU's: {difference}."
            found = (
                first_wrong_kernel(self.runner, self.on_cpu, arguments) if self.device.can_observe else None
            )
            mismatch = replace(found, message=f"{lead} {found.message}") if found else Mismatch(lead)
            return replace(data, max_error=largest, mismatch=mismatch)
        return replace(data, max_error=largest)

    def _with_values(self, data: RunData, arguments: Arguments, wanted: dict[str, Place]) -> RunData:
        self.monitor.progress("Reading every value")
        runner = self.runner if self.device.can_observe else self.on_cpu
        try:
            values, arrays = read_values(runner, arguments, wanted)
        except InputError as error:  # Without fusion there may be tensors that the device has no type for.
            if not runner.build.on_gpu:
                raise
            self.notes.append(f"The values are the CPU's. Reading them prevents fusion, and then: {error}")
            values, arrays = read_values(self.on_cpu, arguments, wanted)
        self.notes += [f"This run gave `{name}` no value." for name in wanted if name not in arrays]
        return replace(data, values=values, arrays=arrays)


def _check_memory(runner: VmRunner, resolved: ResolvedInputs) -> None:
    """Refuses what cannot fit before any input is made or any buffer allocated."""
    build, device, function = runner.build, runner.device, runner.build.function
    params: Any = resolved.table.function.params
    needed = sum(resolved.size_of(resolved.annotations[param.id]) for param in params)
    planned = next((s.result for s in build.steps if s.name == known_passes.PLAN_MEMORY), build.lowered)
    if planned.entry(function):
        flow = build.analyses.flow(planned, function)
        needed += plan_memory(flow, resolved.symbols).peak
        for site in build.sites.kernel_calls:
            for key in (site.ref.variable,) if site.ref.variable in flow.inputs else ():
                operands = [operand for operand, _ in flow.inputs[key]] + [flow.holder(key)]
                largest = max(resolved.size_of(getattr(each, "annotation", None)) for each in operands)  # type: ignore[arg-type]
                device.accept_size(largest, build.sites.describe(site))
    free = device.free_memory()
    if free is not None and needed > free:
        at = (
            f" at {', '.join(f'{name} = {size}' for name, size in resolved.dims.items())}"
            if resolved.dims
            else ""
        )
        raise InputError(
            f"{function} needs about {needed / 2**30:,.1f} GiB{at}, and {device.name} has "
            f"{free / 2**30:,.1f} GiB. Use smaller dimensions."
        )
