"""Chooses the front end for a file."""

import contextlib
import functools
from collections.abc import Iterator

from explorer.compiler.compat.versions import check_installed
from explorer.frontends.files import SourceFile
from explorer.frontends.frontend import Frontend
from explorer.model import plugins
from explorer.model.errors import InputError

# Those of other packages are asked first, and the last one takes whatever is left.
BUILT_IN = {
    "torch": "explorer.frontends.torch:TorchFrontend",
    "onnx": "explorer.frontends.onnx:OnnxFrontend",
    "tvmscript": "explorer.frontends.tvmscript:ScriptFrontend",
}


@functools.cache
def frontends() -> dict[str, Frontend]:
    loaded = plugins.load_all("frontends", BUILT_IN)
    return {name: loaded[name]() for name in sorted(loaded, key=BUILT_IN.__contains__)}


def frontend_of(file: SourceFile) -> Frontend:
    check_installed()
    if file.is_trace_file:
        raise InputError(
            f"By its name or its first bytes, {file.name} is a saved trace or another gzip file, and "
            "holds no module to compile. Open a trace with `explorer.open_trace` or `relax-explorer serve`."
        )
    return next(each for each in frontends().values() if each.accepts(file))


@contextlib.contextmanager
def watching_importers() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for frontend in frontends().values():
            stack.enter_context(frontend.watching())
        yield
