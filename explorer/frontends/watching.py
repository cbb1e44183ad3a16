"""Has TVM's importers note the origins of what they make, without importing any of them."""

import contextlib
import functools
import importlib
from collections.abc import Callable, Iterator
from typing import Any

from explorer.compiler.after_import import when_imported
from explorer.model.errors import InputError

# Each of TVM's modules, and ours with the `watch` for it.
WATCHERS = {
    "tvm.relax.frontend.onnx.onnx_frontend": "explorer.frontends.live.onnx_models",
    "tvm.relax.frontend.torch.exported_program_translator": "explorer.frontends.live.torch_programs",
}


@contextlib.contextmanager
def watching_importers() -> Iterator[None]:
    """Those for ONNX and PyTorch, for the length of the block."""
    with contextlib.ExitStack() as stack:

        def watch(ours: str, theirs: Any) -> None:
            stack.enter_context(importlib.import_module(ours).watch(theirs))

        for name, ours in WATCHERS.items():
            stack.callback(when_imported(name, functools.partial(watch, ours)))
        yield


def watch_nn_exports() -> None:
    """For good, since an export is made before it is given to us."""

    def wrap(exporter: Any) -> None:
        plain: Callable[..., Any] = exporter.Exporter.build

        @functools.wraps(plain)
        def build(self: Any, spec: Any) -> Any:
            with contextlib.suppress(InputError):  # Loading a module says that this release is not supported.
                from explorer.frontends.live import nn_modules

                nn_modules.watch(self.builder, spec.module)
            return plain(self, spec)

        exporter.Exporter.build = build

    when_imported("tvm.relax.frontend.nn.exporter", wrap)
