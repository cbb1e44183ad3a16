"""`load`, `trace`, `record` and `open_trace`."""

import contextlib
import os
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from explorer import tracefile
from explorer.api import opening
from explorer.api.progress import monitoring, say_written
from explorer.api.trace import NOTHING_RECORDED, Trace
from explorer.compiler.history import target_text
from explorer.compiler.options import options_text
from explorer.frontends.importing import Importing
from explorer.frontends.registry import watching_importers
from explorer.frontends.source import as_source, name_source, with_primitives
from explorer.views.disclosure import trace_holds


def load(
    source: Any, module: str | None = None, *, converters: Any = None, dims: Mapping[str, int] | None = None
) -> Any:
    """Load a model or a piece of TVMScript as a TVM `IRModule`.

    Loading TVMScript or a `.pt2` file can run code, so load only what you would run. A warning says what
    was rewritten to suit the installed TVM, and whether the module is ill-formed.

    Args:
        source: A path, text or object that holds TVMScript, TVM's JSON, an ONNX model or a PyTorch
            export. `"example:mlp"` names one of the built-in examples.
        module: The name of the module to take, if the text defines several.
        converters: Functions that import the operators that TVM lacks or gets wrong. Give a dictionary
            by operator name, or the path of a Python file that defines one called `converters`.
        dims: Sizes at which to fix symbolic dimensions, such as `{"batch": 4}`.

    Raises:
        InputError: The source cannot be read or imported.

    Examples:
        >>> mod = explorer.load("example:mlp", dims={"batch": 4})
        >>> "R.Tensor((4, 32)" in mod.script()
        True
    """
    from explorer.compiler.extraction import wellformed

    mod, notices = as_source(source, module, Importing.of(converters, dims)).load()
    problem = wellformed.reason_against(mod)
    for notice in (*notices, *[f"The module is ill-formed: {problem}"] * bool(problem)):
        warnings.warn(notice, stacklevel=2)
    return mod


def trace(
    mod: Any,
    passes: Any = None,
    target: Any = None,
    *,
    options: Mapping[str, Any] | None = None,
    isolate: bool = False,
    converters: Any = None,
    dims: Mapping[str, int] | None = None,
) -> Trace:
    """Run compiler passes on a module, and keep the module as it is after each one.

    With neither `passes` nor a `target`, it traces the build for `"llvm"`, which is the CPU. A pass that
    raises becomes a step with an `error`, and the trace ends there.

    Args:
        mod: Anything that `load` takes, or a folder written by TVM's `DumpIR`. A `Schedule` gives one
            step for each of its primitives.
        passes: One pass or a list of them. Each is a name such as `"FuseOps"`, a TVM pass object, or a
            function from a module to a module. `"zero"`, `"default"` and `"fusing"` name TVM's pipelines.
        target: What to build for after `passes`, such as `"llvm"` or `"cuda"`. Tracing needs no GPU.
        options: Arguments and configuration keys for the `PassContext`, such as `{"opt_level": 3}`.
        isolate: Run named passes in another process, so that a crash cannot take this one down.
        converters: As for `load`.
        dims: As for `load`.

    Examples:
        >>> trace = explorer.trace("example:mlp", ["LegalizeOps", "AnnotateTIROpPattern", "FuseOps"])
        >>> trace["FuseOps"]
        <Step 3 FuseOps: 2 rewritten, 3 removed, 2 functions added>
    """
    source, passes = with_primitives(mod, passes, target is not None, Importing.of(converters, dims))
    with monitoring() as monitor:
        history = opening.start(source, passes, target_text(target), options_text(options), isolate, monitor)
    if monitor.interrupted:
        history.live("").close()
        raise KeyboardInterrupt
    return Trace(history)


@contextlib.contextmanager
def record(path: str | os.PathLike[str] | None = None) -> Iterator[Trace]:
    """Capture every pass that your own code runs inside a `with` block, as a trace.

    It sees passes in any `PassContext` and any thread of this process.

    Args:
        path: An `.rxtrace` file to write each pass to as it runs, so that the trace survives a crash.

    Examples:
        >>> from tvm import relax
        >>> mod = explorer.load("example:mlp")
        >>> with explorer.record() as trace:
        ...     lowered = relax.transform.LegalizeOps()(mod)
        >>> [step.name for step in trace]
        ['input', 'LegalizeOps']
    """
    from explorer.compiler.recording.scripts import Recording

    with contextlib.nullcontext() if path is None else tracefile.GrowingFile(path) as growing:
        recording = Recording("recording", growing.deliver if growing else None)
        result = Trace(recording.history)
        result._recording = True
        try:
            with recording.listening(), watching_importers():
                yield result
        finally:
            result._recording = False
            if recording.journal:
                recording.journal.end()
    if recording.is_empty:
        warnings.warn(f"{NOTHING_RECORDED} Passes in other processes are not seen.", stacklevel=3)
    elif path is not None:
        say_written(path, trace_holds(result._workspace.history.contents.branches))


def open_trace(path: str | os.PathLike[str]) -> Trace:
    """Open a trace that was saved earlier. This needs no TVM, and never runs code from the file.

    A saved trace has no weights, so you can read it, but cannot run it or apply more passes.

    Args:
        path: The `.rxtrace` file that `Trace.save` or `record` wrote.

    Examples:
        >>> explorer.trace("example:mlp", "LegalizeOps").save("mlp.rxtrace")
        >>> explorer.open_trace("mlp.rxtrace")[-1].name
        'LegalizeOps'
    """
    history = opening.open_saved(name_source(path))
    for notice in history.contents.notices:
        warnings.warn(notice, stacklevel=2)
    return Trace(history)
