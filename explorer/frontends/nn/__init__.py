"""Models written with `relax.frontend.nn`."""

import contextlib
from typing import Any

from explorer.compiler.compat import patches
from explorer.compiler.compat.after_import import when_imported
from explorer.model.errors import InputError


def install() -> None:
    """Note the origins of every export from now on, since a model is exported before it is given to us."""
    when_imported(patches.NN, lambda: patches.NN_EXPORT.install(_build))


def _build(original: Any, exporter: Any, spec: Any) -> Any:
    with contextlib.suppress(InputError):  # Loading a module says that this release is not supported.
        from explorer.frontends.nn.origins import watch

        watch(exporter.builder, spec.module)
    return original(exporter, spec)
