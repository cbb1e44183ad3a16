"""`relax-explorer run`."""

import contextlib
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np

import explorer
from explorer.api.progress import monitoring
from explorer.api.trace import Trace
from explorer.cli.options import (
    Converters,
    Dims,
    Function,
    InputsFile,
    Json,
    ModuleName,
    Passes,
    SourceName,
    Timeline,
    Timeout,
    flag,
    option,
    read_dims,
    read_importing,
    read_source,
)
from explorer.cli.output import check_outputs, show, tell
from explorer.compiler.history import History, requests_for, target_text
from explorer.compiler.remote import RemoteEngine
from explorer.execution import workers
from explorer.frontends.source import Source
from explorer.model.errors import RunError
from explorer.tracefile.file_kinds import ARRAYS, TIMELINE
from explorer.tracefile.outputs import replacing

RESULT_FIELDS = (
    "device",
    "adapter",
    "max_error",
    "mismatch",
    "median_us",
    "spread_us",
    "reference",
    "reference_us",
    "median_us_without_graph",
    "dims",
    "notes",
    "kernels",
    "hazards",
    "modules",
    "functions",
)


def run(
    name: SourceName,
    module: ModuleName = None,
    device: Annotated[
        str, option("D", "auto (the default), cuda, metal, webgpu, cpu, simulator, rpc://… or tracker://….")
    ] = "auto",
    passes: Passes = None,
    target: Annotated[
        str | None,
        option("T", "What to build for, instead of the device's own target.", callback=target_text),
    ] = None,
    inputs: InputsFile = None,
    dims: Dims = None,
    function: Function = None,
    outputs: Annotated[str | None, option("OUT.npz", "Write the results as arr_0, arr_1 and so on.")] = None,
    no_compare: Annotated[
        bool, flag("--no-compare", "Do not compare a GPU's result with the CPU's.")
    ] = False,
    cuda_graph: Annotated[bool, flag("--cuda-graph", "Time the model with and without CUDA graphs.")] = False,
    timeline: Timeline = None,
    converters: Converters = None,
    timeout: Timeout = None,
    as_json: Json = False,
) -> int:
    """Compile and run a model, and time each of its kernels.

    On any device but the CPU, the result is compared with the CPU's. The exit status is 1 if they differ,
    or if the simulator finds a race or a bad access.

    Example: relax-explorer run model.onnx --dim batch=1
    """
    source = read_source(name, module, read_importing(converters, dims))
    check_outputs([source.path, inputs], (outputs, ARRAYS), (timeline, TIMELINE))
    with _after_passes(source, passes, target, device, timeout) as mod:
        result = explorer.run(
            mod,
            inputs,
            device,
            dims=read_dims(dims),
            function=function,
            target=target,
            compare=not no_compare,
            cuda_graph=cuda_graph,
            converters=None if passes else converters,
            timeout=timeout,
        )
    if timeline:
        result.save_timeline(timeline)
    if outputs:
        with replacing(outputs, ARRAYS) as stream:
            np.savez(stream, *result.outputs)
    types = [{"dtype": str(array.dtype), "shape": array.shape} for array in result.outputs]
    show(
        as_json,
        lambda: {name: getattr(result, name) for name in RESULT_FIELDS} | {"outputs": types},
        result.__repr__,
    )
    return result.mismatch is not None or bool(result.hazards)


@contextlib.contextmanager
def _after_passes(
    source: Source, passes: str | None, target: str | None, device: str, timeout: float | None
) -> Iterator[Any]:
    """The passes see the target that the run will have, and no build follows them."""
    if not passes:
        yield source
        return
    with monitoring(timeout) as monitor:
        target = target or workers.jobs.target_of(monitor, device)
        requests = requests_for(passes, target, "{}")
        history = History.start(RemoteEngine(), source, requests, target, monitor)
    with contextlib.closing(history.live("")):
        if monitor.interrupted:
            raise KeyboardInterrupt
        if failed := next((step for step in reversed(history.branch.steps) if step.error), None):
            raise RunError(f"{failed.name} failed. {failed.error}")
        tell(history.contents.notices)
        yield Trace(history)
