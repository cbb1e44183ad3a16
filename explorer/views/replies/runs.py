"""A run's results, and their place on the graph at any step."""

import io
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from explorer.analysis.lenses import lenses
from explorer.analysis.lenses.run_values import values_at
from explorer.analysis.lenses.vocabulary import LensContext
from explorer.analysis.relax.notation import array_text, title
from explorer.execution import workers
from explorer.execution.inputs import arrays
from explorer.execution.inputs.arguments import free_symbols
from explorer.execution.inputs.driver import Driver
from explorer.execution.profiles.call_times import chrome_trace
from explorer.execution.profiles.module_times import module_times
from explorer.execution.results import KernelTime
from explorer.execution.spec import Inputs, RunRequest, runnable_step
from explorer.frontends.source import model_file
from explorer.model.annotation import Id
from explorer.model.errors import InputError
from explorer.model.identity import fresh_id
from explorer.model.values import Place, Value
from explorer.protocol import runs as protocol
from explorer.protocol.drifting import GetDriftRow
from explorer.protocol.location import Pointer
from explorer.views.kernel_list import list_kernels
from explorer.views.run_text import advice, against_framework, unless_named
from explorer.views.session import Run, Session, handles
from explorer.views.verdicts import remedy_in
from explorer.worker import Monitor

PREVIEW = 8
MOST_OUTPUTS = 32
MOST_SPANS = 4000
MIDWAY = "This step is part way through a schedule, so the primitives after it were not applied."
GROUPED_DIGITS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")

Found = TypeVar("Found")


@handles
def entry_points(session: Session, request: protocol.GetEntryPoints, _: Monitor) -> protocol.EntryPoints:
    branch = session.branch(request.branch)
    module = branch.steps[runnable_step(branch.record, request.step)].result
    tables = branch.analyses.tables(module)
    symbols = (symbol.name for table in tables.values() for symbol in free_symbols(table).values())
    names = sorted((e.name for e in module.entries), key=lambda name: (name != "main", name not in tables))
    return protocol.EntryPoints(names, list(dict.fromkeys(symbols)), list(session.drivers()))


@handles
def run_step(session: Session, request: protocol.RunStep, monitor: Monitor) -> protocol.RunReport:
    branch = session.branch(request.branch)
    sizes = {name: found for name, text in request.dims.items() if (found := read_sizes(name, text))}
    swept = [(name, each) for name, each in sizes.items() if len(each) > 1]
    if len(swept) > 1:
        raise InputError(
            f"Only one dimension can be swept. Give {swept[0][0]} or {swept[1][0]} a single size."
        )
    index = runnable_step(branch.record, request.step)
    spec, flags = branch.spec(index, monitor), (request.device, request.compare, True, request.values)
    if request.driver:
        wanted = RunRequest(spec, inputs_of(session, request), *flags, cuda_graph=request.cuda_graph)
    else:
        inputs = Inputs(read_inputs(request.inputs), {name: each[0] for name, each in sizes.items()})
        spec, sweep = replace(spec, function=request.function), next(iter(swept), None)
        wanted = RunRequest(spec, inputs, *flags, request.roofline, request.cuda_graph, sweep)
        wanted = replace(wanted, model=model_file(branch.history.source))
    run = Run(branch, index, workers.run(wanted, monitor))
    return keep(session, run, report_of(run, wanted.sweep and wanted.sweep[0]))


def inputs_of(session: Session, request: Any) -> Inputs:
    """Read a request's `driver`, or else its `inputs` and its `dims`."""
    if not request.driver:
        return Inputs(read_inputs(request.inputs), single_sizes(request.dims))
    if request.driver not in (drivers := session.drivers()):
        raise InputError(f"The notebook no longer has a driver named {request.driver}.")
    return Inputs(driver=replace(Driver.of(drivers[request.driver]), name=request.driver))


def keep(session: Session, run: Run, report: protocol.RunReport) -> protocol.RunReport:
    """Only the last run's arrays are held on to."""
    session.runs[report.id] = replace(run, data=replace(run.data, inputs={}, outputs=[])), report
    session.last_run = session.last_run if run.data.drift else run.data
    return report


@handles
def timeline_file(session: Session, request: protocol.GetTimelineFile, _: Monitor) -> bytes:
    return chrome_trace(session.runs[request.run][0].data)


def read_inputs(npz: bytes | None) -> dict[str, Any] | None:
    return None if npz is None else arrays.read_npz(io.BytesIO(npz), "The inputs' file")


def single_sizes(dims: dict[str, str]) -> dict[str, int]:
    sizes = {name: found for name, text in dims.items() if (found := read_sizes(name, text))}
    if several := next((name for name, each in sizes.items() if each[1:]), None):
        raise InputError(f"This takes one size for each dimension, and {several} has several.")
    return {name: each[0] for name, each in sizes.items()}


def read_sizes(name: str, text: str) -> tuple[int, ...]:
    """A comma separates sizes, or thousands. Only a leading zero or a space tells which."""
    sizes: list[int] = []
    for word in re.split(r",?\s+", text.strip().strip(",")) if text.strip() else ():
        if GROUPED_DIGITS.fullmatch(word):
            if ",0" not in word:
                raise InputError(
                    f"{name} = {word} could be one size or several. "
                    f"Write {word.replace(',', '')}, or {word.replace(',', ', ')}."
                )
            word = word.replace(",", "")
        if not all(part.isdecimal() for part in word.split(",")):
            raise InputError(f"The size of {name} must be a whole number, and {word!r} is not.")
        sizes += map(int, word.split(","))
    return tuple(sizes)


def measured_at(
    session: Session,
    request: protocol.GetValues | GetDriftRow,
    read: Callable[[LensContext, str], dict[Id, Found]],
) -> Found | None:
    """Return what a run measured for one variable, which may be at another step than the one that ran."""
    run, context = session.runs[request.run][0], session.branch(request.branch).context(request.step)
    if request.function not in context.tables:
        return None
    key = (read.__name__, request.run, context.timeline, context.module.id, request.function)
    found = context.analyses.once(
        key, lambda: read(replace(context, run=run.measured), request.function), len
    )
    return found.get(context.flow(request.function).unit(Id(request.variable)))


@handles
def values(session: Session, request: protocol.GetValues, _: Monitor) -> list[Value]:
    value = measured_at(session, request, values_at)
    return [value] if value else []


def pointer_to(run: Run, place: Place | None) -> Pointer | None:
    variable = run.measured.variable(place) if place else None
    return None if place is None or variable is None else Pointer(run.index, place[0], variable)


def _output(array: Any) -> protocol.OutputSummary:
    shown = [
        f"{each:.5g}" if isinstance(each, float) else str(each) for each in array.ravel()[:PREVIEW].tolist()
    ]
    return protocol.OutputSummary(
        array_text(array.dtype.name, array.shape),
        ", ".join(shown) + (", …" if array.size > PREVIEW else ""),
        0 if array.dtype.kind in "US" else int(np.isnan(array.astype(np.float64)).sum()),
    )


def _source_operators(run: Run) -> dict[str, tuple[str, ...]]:
    """The run knows only the module that it was given. The trace knows what that was made from."""
    module = run.branch.steps[run.index].result.id
    places = {call.kernel: call.sources for call in reversed(run.data.calls)}

    def operators(kernel: KernelTime) -> tuple[str, ...]:
        found = [
            binding
            for place in places.get(kernel.name, ())
            if (variable := run.measured.variable(place)) is not None
            and (binding := run.branch.find_binding(module, place[0], variable))
        ]
        if not found:
            return kernel.operators
        lineages = found[0][0]
        sources = lineages.sources_of([ref for each, ref in found if each is lineages])
        return tuple(title(value) for ref in sources if (value := lineages.value(ref))) or kernel.operators

    return {kernel.name: operators(kernel) for kernel in run.data.kernels}


def report_of(run: Run, swept: str | None) -> protocol.RunReport:
    data = run.data
    operators = _source_operators(run)

    def described(kernels: tuple[KernelTime, ...]) -> tuple[KernelTime, ...]:
        return tuple(
            replace(each, operators=unless_named(each.name, operators[each.name])) for each in kernels
        )

    sources: dict[str, dict[str, protocol.KernelPointer]] = defaultdict(dict)
    for call in data.calls:
        if last := pointer_to(run, call.sources[-1] if call.sources else None):
            keys = (run.measured.variable(place) for place in call.sources if place[0] == last.function)
            found = protocol.KernelPointer(
                last.step, last.function, last.variable, [k for k in keys if k is not None]
            )
            sources[call.kernel].setdefault(last.function, found)
    listed, steps = {each.entry.name for each in list_kernels(run.branch)}, run.branch.steps
    is_midway = steps[run.index].code and any(
        each.code and not each.action for each in steps[run.index + 1 : run.index + 2]
    )
    return protocol.RunReport(
        id=fresh_id(),
        branch=run.branch.name,
        branch_id=run.branch.id,
        step=run.branch.steps[run.index].name,
        device=data.device,
        adapter=data.adapter,
        dims=data.dims,
        notes=(*[MIDWAY] * bool(is_midway), *data.notes),
        time=data.time,
        hazards=data.hazards,
        time_without_graph=data.time_without_graph,
        outputs=[_output(array) for array in data.outputs[:MOST_OUTPUTS]],
        max_error=data.max_error,
        mismatch=data.mismatch.message if data.mismatch else None,
        mismatch_at=pointer_to(run, data.mismatch.place if data.mismatch else None),
        remedy=remedy_in(*(each.message for each in (*data.hazards, data.mismatch) if each)),
        kernels=described(data.kernels),
        sources=sources,
        modules=[
            protocol.ModuleRow(m.name, m.depth, m.calls, m.total_us, pointer_to(run, m.source), m.function)
            for m in module_times(data)
        ],
        own_kernels=data.time is not None and data.target_kind == (run.branch.target_kind or "llvm"),
        in_kernels=[
            each.name
            for each in data.kernels
            if each.name in listed
            and (data.target_kind == run.branch.target_kind or steps[run.index].result.entry(each.name))
        ],
        step_index=run.index,
        at_step=[each.name for each in data.kernels if steps[run.index].result.entry(each.name)],
        ceilings=data.ceilings,
        swept=swept,
        sweep=[(size, time.median_us) for size, time in data.sweep],
        lenses=[name for name, lens in lenses().items() if lens.applies_to and lens.applies_to(run.measured)],
        first_nan=pointer_to(run, next((value.place for value in data.values if value.nans), None)),
        driver=data.function if data.driven else None,
        functions=tuple(replace(each, kernels=described(each.kernels)) for each in data.functions),
        timeline=data.timeline[:MOST_SPANS],
        timeline_calls=len(data.timeline),
        function=data.function,
        framework=against_framework(data),
        advice=advice(data),
    )
