"""`relax-explorer optimize`."""

from typing import Annotated

import explorer
from explorer.cli.options import (
    Converters,
    Dims,
    Function,
    Html,
    InputsFile,
    Json,
    ModuleName,
    SourceName,
    Timeout,
    option,
    read_dims,
    read_source,
)
from explorer.cli.output import check_outputs, show, write_results
from explorer.tracefile.file_kinds import LIBRARY, REPORT

RESULT_FIELDS = (
    "median_us",
    "before_us",
    "reference",
    "reference_us",
    "max_error",
    "kernels",
    "rejected",
    "notes",
)


def optimize(
    name: SourceName,
    module: ModuleName = None,
    device: Annotated[
        str, option("D", "cpu, which is the default, cuda, metal, webgpu or a remote one.")
    ] = "cpu",
    target: Annotated[
        str | None, option("T", "What to build for, instead of the device's own target.")
    ] = None,
    dims: Dims = None,
    inputs: InputsFile = None,
    function: Function = None,
    tune: Annotated[float, option("SECONDS", "Then tune the costliest kernels for this long.")] = 0,
    database: Annotated[str | None, option("FOLDER", "Where the tuning's records are kept.")] = None,
    output: Annotated[
        str | None, option("LIBRARY", "Write a shared library that holds the weights.", "-o", "--output")
    ] = None,
    html: Html = None,
    converters: Converters = None,
    timeout: Timeout = None,
    as_json: Json = False,
) -> int:
    """Make a model fast, and check that its result is still right.

    Example: relax-explorer optimize model.onnx --dim batch=1 -o model.so
    """
    source = read_source(name, module)
    check_outputs([source.path, inputs], (output, LIBRARY), (html, REPORT))
    fast = explorer.optimize(
        source,
        device,
        read_dims(dims),
        inputs,
        None,
        tune,
        database,
        target=target,
        function=function,
        converters=converters,
        timeout=timeout,
    )
    if not as_json:
        print(fast, flush=True)
    if output:
        fast.export(output)
    if html:
        write_results(fast, html)
    if as_json:
        show(True, lambda: {name: getattr(fast, name) for name in RESULT_FIELDS} | {"library": output}, str)
    return 0
