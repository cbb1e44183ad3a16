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
    """The outputs and the profile of one run. Print it for a summary.

    Times are in microseconds. They are None on the simulator, which measures none.

    Attributes:
        outputs: A list of NumPy arrays, with tuples flattened.
        inputs: The inputs that were used, given or generated, by parameter name.
        dims: The size that each symbolic dimension had.
        device: The kind of device that ran it.
        adapter: A description of the hardware.
        median_us: The median time of one call.
        spread_us: The interquartile range of the times, or None for a single sample.
        median_us_without_graph: With `cuda_graph`, the time without CUDA graphs.
        reference: The name of the model's own framework, if that was timed too.
        reference_us: That framework's time.
        max_error: The largest difference from the CPU's outputs, if they were compared.
        mismatch: A message if the outputs disagree with the CPU's, and otherwise None.
        hazards: The races and bad accesses that the simulator found, as dictionaries.
        kernels: A dictionary for each kernel, with its `name`, `calls`, `median_us` and `total_us`.
        functions: The time and the kernels of each function that was called.
        modules: The time in each module of an imported model.
        values: With `values`, each value's actual shape, range, histogram, and counts of NaN and infinity.
        arrays: The whole arrays of the values that `values` named.
        sweep: With `sweep`, the time at each size.
        ceilings: With `roofline`, the device's measured bandwidth and arithmetic rate.
        notes: Sentences on anything else that you should know, such as which inputs were generated.
    """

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
        """Write the timeline to `path` as Chrome trace JSON, which Perfetto opens."""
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
    """Compile a model, run it, and time each of its kernels.

    This happens in another process, so a crash cannot take yours down.

    Args:
        mod: Anything that `load` takes, or a trace or one of its steps.
        inputs: Arrays as a list, a dictionary by parameter name, or the path of an `.npz` file. Those
            that you leave out are generated with a fixed seed.
        device: `"cpu"`, `"cuda"`, `"metal"`, `"webgpu"`, `"simulator"`, or the address of a remote
            device. `"auto"` takes a GPU if there is one, and otherwise the CPU.
        dims: Sizes for the symbolic dimensions that no input sets. The default size is 8.
        function: The Relax function or the PrimFunc to run instead of `main`.
        target: What to build for, instead of the device's own target.
        compare: Repeat another device's run on the CPU, and compare the outputs.
        profile: Time each kernel.
        values: True records statistics of every value inside the model. Names of bindings, nodes or
            modules also put those values, whole, into the result's `arrays`.
        roofline: Measure the device's peak bandwidth and arithmetic rate.
        cuda_graph: Time the model with and without CUDA graphs.
        sweep: Sizes of one dimension to time it at, such as `{"seq": [16, 64]}`.
        driver: For a model with state, a function `driver(vm, device)` that makes the calls itself.
            The outputs are what it returns.
        converters: As for `load`.
        timeout: The limit in seconds for each build and run.

    Raises:
        RunError: The model failed to build or to run. `check` finds out why.

    Examples:
        >>> result = explorer.run("example:mlp", device="cpu", dims={"batch": 4}, profile=False)
        >>> result.outputs[0].shape
        (4, 10)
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
