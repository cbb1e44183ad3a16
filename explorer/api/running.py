"""`run`, and its result."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from explorer.api.progress import monitoring
from explorer.api.step import Step
from explorer.api.trace import Trace
from explorer.compiler.history import target_text
from explorer.compiler.loadable import Loadable, portable
from explorer.execution.profiles.call_times import chrome_trace
from explorer.execution.profiles.module_times import module_times
from explorer.execution.spec import BuildSpec, Inputs, RunRequest, runnable_step
from explorer.frontends.importing import Importing
from explorer.frontends.source import as_source, model_file, with_model_as_file
from explorer.model.errors import InputError
from explorer.tracefile.file_kinds import TIMELINE
from explorer.tracefile.outputs import replacing
from explorer.views import markup, run_text
from explorer.worker import Monitor

if TYPE_CHECKING:
    from explorer.execution.results import KernelTime, RunData

SPAN_FIELDS = ("name", "kind", "function", "start_us", "duration_us")


class RunResult:
    """`outputs` are NumPy arrays, with tuples flattened. Times are microseconds; the simulator has None."""

    def __init__(self, data: RunData) -> None:
        self._data = data
        self.device, self.adapter = data.device, data.adapter
        self.outputs, self.inputs, self.dims = data.outputs, data.inputs, data.dims
        self.median_us: Any = data.time and data.time.median_us
        self.spread_us: Any = data.time and data.time.spread_us
        self.median_us_without_graph = data.time_without_graph and data.time_without_graph.median_us
        self.reference = data.framework and data.framework.name
        self.reference_us = data.framework and data.framework.median_us
        self.max_error = data.max_error
        self.mismatch = data.mismatch and data.mismatch.message
        self.notes = list(data.notes)
        self.kernels = kernel_records(data.kernels)
        self.functions = function_records(data)
        self.modules = [{k: v for k, v in vars(each).items() if k != "source"} for each in module_times(data)]
        self.arrays = data.arrays
        self.hazards = [
            {k: v for k, v in vars(each).items() if k not in ("places", "operation")} for each in data.hazards
        ]
        self.values = [
            {"function": each.place[0], **{k: v for k, v in asdict(each).items() if k != "place"}}
            for each in data.values
        ]
        self.ceilings = data.ceilings and {k: v for k, v in vars(data.ceilings).items() if v is not None}
        self.sweep = [{"size": size, **asdict(time)} for size, time in data.sweep]

    @property
    def first_nan(self) -> str | None:
        """The binding where NaN first appears, in a run with `values=True`."""
        return next((value.binding for value in self._data.values if value.nans), None)

    @property
    def timeline(self) -> list[dict[str, Any]]:
        """Each call of a function, a kernel or a cache in one profiled run, in the order of their starts."""
        return [{name: getattr(span, name) for name in SPAN_FIELDS} for span in self._data.timeline]

    def save_timeline(self, path: str | os.PathLike[str]) -> None:
        """Write the timeline as Chrome trace JSON, which Perfetto opens."""
        trace = chrome_trace(self._data)
        with replacing(path, TIMELINE) as stream:
            stream.write(trace)

    def __repr__(self) -> str:
        return run_text.run_summary(self._data)

    def _repr_html_(self) -> str:
        return markup.run_display(self._data)


def kernel_records(kernels: Iterable[KernelTime]) -> list[dict[str, Any]]:
    return [vars(each) | {"accesses": list(map(asdict, each.accesses))} for each in kernels]


def function_records(data: RunData) -> list[dict[str, Any]]:
    return [vars(each) | {"kernels": kernel_records(each.kernels)} for each in data.functions]


def run(
    mod: Any,
    inputs: Any = None,
    device: str = "auto",
    *,
    dims: Mapping[str, int] | None = None,
    function: str | None = None,
    target: Any = None,
    compare: bool = True,
    profile: bool = True,
    values: bool | str | Sequence[str] = False,
    roofline: bool = False,
    cuda_graph: bool = False,
    sweep: Mapping[str, Sequence[int]] | None = None,
    driver: Callable[[Any, Any], Any] | None = None,
    converters: Any = None,
    timeout: float | None = None,
) -> RunResult:
    """Finish compiling `mod`, which may be a step of a trace, and run it in a worker.

    `inputs` is a list, a dictionary by parameter name, or the path of an `.npz`; what it lacks is
    generated, with symbolic dimensions from `dims`. `values` may name bindings, nodes or modules, whose
    whole arrays are then in the result's `arrays`. A `driver` is called as `driver(vm, device)` and makes
    the calls itself, and the outputs are what it returns. See docs/running.md for the rest.
    """
    from explorer.execution import workers
    from explorer.execution.inputs import arrays
    from explorer.execution.inputs.driver import given_driver

    sent = given_driver(driver, inputs=inputs, dims=dims, sweep=sweep, roofline=roofline or None)
    if sweep is not None and len(sweep) != 1:
        raise InputError('A sweep takes one dimension, as in {"seq": [16, 64, 256]}.')
    names = (values,) if isinstance(values, str) else tuple(values) if isinstance(values, Iterable) else ()
    swept = next(((name, tuple(map(int, each))) for name, each in (sweep or {}).items()), None)
    with monitoring(timeout) as monitor:
        spec, source = _spec_of(mod, Importing.of(converters, dims, if_needed=True), monitor)
        spec = replace(spec, function=function, target=target_text(target))
        given = Inputs(arrays.plain_inputs(inputs), arrays.plain_sizes(dims), sent)
        request = RunRequest(
            spec,
            given,
            device,
            compare,
            profile,
            bool(values),
            roofline,
            cuda_graph,
            swept,
            names,
            model_file(source) if profile else None,
        )
        return RunResult(workers.run(request, monitor))


def _spec_of(mod: Any, importing: Importing, monitor: Monitor) -> tuple[BuildSpec, Loadable | None]:
    """Also return what was opened in the first place."""
    step = mod[mod._workspace.last_step()] if isinstance(mod, Trace) else mod
    if isinstance(step, Step):
        if importing.converters:
            raise InputError("A trace has been imported already. Give the converters to `trace`.")
        return step._branch.spec(
            runnable_step(step._branch.record, step.index), monitor
        ), step._branch.history.source
    source = with_model_as_file(as_source(mod, None, importing))[0]
    return BuildSpec(portable(source)), source
