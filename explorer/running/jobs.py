"""What a worker does for `launch`."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from explorer.analysis.lenses.cuda_graph import CUDA_GRAPH
from explorer.analysis.relax.memory import plan_memory
from explorer.compiler.live import release
from explorer.compiler.live.targets import is_gpu, make_target
from explorer.compiler.loadable import Loadable
from explorer.compiler.options import with_option
from explorer.devices import generated, registry
from explorer.devices.cpu import Cpu
from explorer.devices.device import Device
from explorer.devices.records import DeviceStatus, KernelCode
from explorer.devices.simulated import ReferenceCpu, Simulator
from explorer.model import known_passes
from explorer.model.errors import InputError, RunError, describe
from explorer.running import inspection, tolerance
from explorer.running.ceilings import measure_ceilings
from explorer.running.entry import WRAPPER, choose_entry, written_only
from explorer.running.execution import execute, time_model
from explorer.running.inputs import Inputs, settle
from explorer.running.integers import kernel_lookup
from explorer.running.profile import profile
from explorer.running.program import Program, has_local_functions, with_unscheduled_kernels
from explorer.running.results import Mismatch, RunData, RunRequest
from explorer.running.simulation import with_observations
from explorer.worker import Monitor


def survey(monitor: Monitor) -> list[DeviceStatus]:
    return registry.survey()


def kernel_code(monitor: Monitor, source: Loadable, name: str, target: str) -> list[KernelCode]:
    try:
        return generated.generate(source.load()[0][name], name, make_target(target))
    except Exception as error:
        raise RunError(f"Generating code for {name} failed. {describe(error)}") from None


def run(monitor: Monitor, request: RunRequest) -> RunData:
    device = registry.open_device(request.device)
    if request.target:
        device.target = make_target(request.target)
    if request.cuda_graph and device.target.kind.name != "cuda":
        raise InputError(f"CUDA graphs need a CUDA device, and this run is on {device.name}.")
    if isinstance(device, Simulator):
        if not is_gpu(device.target):
            raise InputError(f"The simulator runs a GPU's build, and {request.target} is no GPU target.")
        if request.sweep or request.roofline or request.cuda_graph:
            raise InputError(
                "A sweep, a roofline and CUDA graphs are about time, which the simulator has none of."
            )
    return _Run(request, device, monitor).perform()


class _Run:
    def __init__(self, request: RunRequest, device: Device, monitor: Monitor) -> None:
        self.request, self.device, self.monitor = request, device, monitor
        monitor.progress(f"Loading {request.source.name}")
        mod, notices = request.source.load()
        self.notes, self._cpu = list(notices), ReferenceCpu()
        plain, swapped = mod, 0
        if request.unscheduled:
            plain, swapped = with_unscheduled_kernels(mod, request.unscheduled.load()[0])
        self.for_cpu, self.function = choose_entry(plain, request.function)
        if isinstance(device, Simulator):
            device.plain = plain
        self.on_gpu = is_gpu(device.target)
        self.mod = choose_entry(mod, request.function)[0] if self.on_gpu else self.for_cpu
        if swapped and not self.on_gpu:
            self.notes.append(
                f"{swapped} kernels are scheduled for a GPU here, so the CPU ran them unscheduled."
            )
        if not self.on_gpu and any("Primitive" in (each.attrs or {}) for each in mod.functions.values()):
            self.notes.append(
                "FuseOps has only grouped these operators, and the CPU's pipeline does not fuse them. "
                "For fused kernels, run from FuseTIR."
            )
        if has_local_functions(mod):
            self.notes.append("LambdaLift ran first, since TVM's pipelines cannot compile local functions.")
        self.options = (
            with_option(request.options, CUDA_GRAPH, False) if request.cuda_graph else request.options
        )

    def perform(self) -> RunData:
        request, device, function = self.request, self.device, self.function
        program = Program(self.mod, device, self.options, self.monitor)
        settled = self._settle(program, request.dims)
        wanted = inspection.places_named(program, function, request.whole) if request.whole else {}
        vm, _ = program.load()
        inputs = settled.make()
        self.notes += settled.notes
        if settled.generated:
            shown = ", ".join(settled.generated[:6]) + (", …" if len(settled.generated) > 6 else "")
            self.notes.append(f"Generated from the annotations: {shown}.")
        self.monitor.progress(f"Running {function} on {device.name}")
        outputs = execute(device, vm, function, inputs)
        time = None if device.simulates else time_model(device, vm, function, inputs)
        data = RunData(
            device.name,
            device.adapter,
            device.target.kind.name,
            request.function or function,
            outputs,
            inputs,
            settled.dims,
            time,
        )
        name, sizes = request.sweep or ("", ())

        def swept() -> Iterator[tuple[int, dict[str, Any]]]:
            for size in sizes:
                yield size, self._settle(program, settled.dims | {name: size}, given=False).make()

        data = replace(
            data, sweep=tuple((n, time_model(device, vm, function, each, 0.3)) for n, each in swept())
        )
        if request.cuda_graph:
            data = self._with_graph(data)
        if isinstance(device, Simulator):
            data = with_observations(data, program, device.observed, self.notes)
        elif request.profile:
            kernels, calls = profile(program, function, settled, inputs, self.notes)
            data = replace(data, kernels=kernels, calls=calls)
        if request.compare and data.hazards:
            self.notes.append("Not compared with the CPU, since a hazard leaves the result undefined.")
        elif request.compare and not isinstance(device, Cpu) and not data.mismatch:
            others = ((f" at {name} = {size}", each) for size, each in swept())
            data = self._compare(program, data, others)
        if request.values:
            self.monitor.progress("Reading every value")
            watched = program if device.can_hook else self._reference
            values, arrays = inspection.read_values(watched, function, inputs, wanted)
            data = replace(data, values=values, arrays=arrays)
            self.notes += [f"This run gave `{name}` no value." for name in wanted if name not in arrays]
        if request.roofline:
            data = replace(data, ceilings=measure_ceilings(device, self.monitor))
        if function == WRAPPER:
            (kernel,) = filter(release.is_kernel, self.mod.functions.values())
            data = replace(data, outputs=written_only(kernel, inputs, data.outputs))
        return replace(data, notes=tuple(dict.fromkeys(self.notes)))

    def _settle(self, program: Program, dims: dict[str, int], given: bool = True) -> Inputs:
        tables = program.analyses.tables(program.given)
        table = tables.get(self.function) or tables[str(self.request.function or "main")]
        settled = settle(
            table,
            self.request.inputs if given else None,
            dims,
            kernel_lookup(program.analyses, program.given),
        )
        _check_memory(program, self.function, settled)
        return settled

    def _with_graph(self, data: RunData) -> RunData:
        vm, _ = Program(
            self.mod, self.device, with_option(self.options, CUDA_GRAPH, True), self.monitor
        ).load()
        # The first call captures the graph, and only later ones replay it.
        execute(self.device, vm, self.function, data.inputs)
        outputs = execute(self.device, vm, self.function, data.inputs)
        time = time_model(self.device, vm, self.function, data.inputs)
        return replace(data, outputs=outputs, time=time, time_without_graph=data.time)

    def _compare(
        self, program: Program, data: RunData, others: Iterable[tuple[str, dict[str, Any]]]
    ) -> RunData:
        """`others` are the inputs for each size of a sweep, with the words that say which."""
        self.monitor.progress("Comparing with the CPU")
        largest = 0.0
        for where, inputs in itertools.chain([("", data.inputs)], others):
            outputs = (
                execute(self.device, program.load()[0], self.function, inputs) if where else data.outputs
            )
            try:
                reference = self._reference
                expected = execute(reference.device, reference.load()[0], self.function, inputs)
            except (InputError, RunError) as error:
                self.notes.append(f"Not compared with the CPU{where}. {error}")
                return data
            if simulated := sorted(self._cpu.simulated):
                self.notes.append(
                    f"A CPU has no threads to bind, so for the comparison {', '.join(simulated)} was "
                    "simulated as it is written."
                )
            difference = tolerance.compare(expected, outputs, inspection.tolerance_of(program))
            largest = max(largest, difference.max_error)
            if difference.reason:
                message = f"The result on {self.device.name}{where} differs from the CPU's"
                first = self.device.can_hook and inspection.first_wrong_kernel(
                    program, reference, self.function, inputs
                )
                mismatch = (
                    replace(first, message=f"{message}. {first.message}")
                    if first
                    else Mismatch(f"{message}: {difference.reason}.")
                )
                return replace(data, max_error=largest, mismatch=mismatch)
        return replace(data, max_error=largest)

    @cached_property
    def _reference(self) -> Program:
        return Program(self.for_cpu, self._cpu, self.options, self.monitor)


def _check_memory(program: Program, function: str, settled: Inputs) -> None:
    """Refuses what cannot fit before any input is made or any buffer allocated."""
    params: Any = settled.table.function.params
    needed = sum(settled.size_of(settled.annotations[param.id]) for param in params)
    planned = next((s.result for s in program.steps if s.name == known_passes.PLAN_MEMORY), program.lowered)
    if planned.entry(function):
        flow = program.analyses.flow(planned, function)
        needed += plan_memory(flow, settled.symbols).peak
        for site in program.sites:
            for key in (site.ref.variable,) if site.ref.variable in flow.inputs else ():
                operands = [operand for operand, _ in flow.inputs[key]] + [flow.holder(key)]
                largest = max(settled.size_of(getattr(each, "annotation", None)) for each in operands)  # type: ignore[arg-type]
                program.device.accept_size(largest, program.describe(site))
    free = program.device.free_memory()
    if free is not None and needed > free:
        at = (
            f" at {', '.join(f'{name} = {size}' for name, size in settled.dims.items())}"
            if settled.dims
            else ""
        )
        raise InputError(
            f"{function} needs about {needed / 2**30:,.1f} GiB{at}, and {program.device.name} has "
            f"{free / 2**30:,.1f} GiB. Use smaller dimensions."
        )
