"""`relax-explorer drift`."""

import math
from typing import Annotated, Any

import typer

import explorer
from explorer.cli.options import (
    Converters,
    Dims,
    Function,
    Html,
    InputsFile,
    Json,
    ModuleName,
    Passes,
    SourceName,
    Timeout,
    option,
    read_dims,
    read_source,
)
from explorer.cli.output import check_outputs, show, write_results
from explorer.tracefile.file_kinds import REPORT


def drift(
    name: SourceName,
    other: Annotated[
        str | None,
        typer.Argument(metavar="[OTHER]", help="Another file of the same model, such as its int8 form."),
    ] = None,
    module: ModuleName = None,
    passes: Passes = None,
    inputs: InputsFile = None,
    dims: Dims = None,
    function: Function = None,
    keep: Annotated[
        list[str] | None, option("NAME", "A node, module or binding to leave in float32.")
    ] = None,
    within: Annotated[
        float | None, option("ERROR", "Keep enough operators in float32 to stay within this error.")
    ] = None,
    converters: Converters = None,
    html: Html = None,
    timeout: Timeout = None,
    as_json: Json = False,
) -> int:
    """Find which operators lose accuracy in float16 or int8.

    It compares every value before and after --passes, or with those of OTHER. With neither, it applies
    ToMixedPrecision. The exit status is 1 if an infinity or a NaN appears.

    Example: relax-explorer drift model.onnx --within 3e-3
    """
    check_outputs([name, other, inputs, converters], (html, REPORT))
    sources = read_source(name, module), other and read_source(other, module)
    found = explorer.drift(
        *sources,
        passes,
        inputs,
        read_dims(dims),
        keep or (),
        within,
        function=function,
        converters=converters,
        timeout=timeout,
    )
    if html:
        write_results(found, html)
    fields = {name: getattr(found, name) for name in ("error", "first_nonfinite", "kept", "unpaired")}
    show(as_json, lambda: _finite(fields) | {"values": [*map(_finite, found.values)]}, found.__repr__)
    return found.first_nonfinite is not None or found.error == math.inf


def _finite(record: dict[str, Any]) -> dict[str, Any]:
    """JSON has no infinity."""
    return {key: None if value == math.inf else value for key, value in record.items()}
