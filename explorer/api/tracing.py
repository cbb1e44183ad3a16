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
    """An IRModule from TVMScript, TVM's JSON, ONNX or a PyTorch export, as a path, text or an object.

    `module` chooses among several in one text. Loading TVMScript runs Python. A warning says what
    was respelled for the installed TVM, and whether the module is ill-formed.
    `converters` replaces or adds to the importer's own. It is a dictionary by the operators' names, or the
    path of a file that defines one as `converters`. `dims` fixes symbolic sizes.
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
    """Run `passes`, and then all that `tvm.compile` runs for `target`; with neither, for "llvm".

    `mod` is anything that `load` takes, or a folder written by DumpIR. A Schedule gives a step for each
    primitive.
    A pass is a name, a TVM pass or a function of a module;
    "zero", "default" and "fusing" name TVM's pipelines. `options` holds PassContext's arguments
    and configuration keys. With `isolate`, named passes run in a worker, where a crash is harmless.
    `converters` and `dims` are as for `load`.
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
    """Capture every pass that runs inside the block, in any PassContext or thread.

    With `path`, each pass is written there as it runs, so the trace survives a crash of this process.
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
    """Open an `.rxtrace` file. It needs no TVM, and runs no code whatever the file holds."""
    history = opening.open_saved(name_source(path))
    for notice in history.contents.notices:
        warnings.warn(notice, stacklevel=2)
    return Trace(history)
