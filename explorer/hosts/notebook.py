"""`explore`, and the `%%relax` cell magic."""

import argparse
import shlex
from collections.abc import Mapping
from typing import Any

from explorer.api.checking import CheckResult
from explorer.api.drifting import DriftResult
from explorer.api.optimizing import OptimizeResult
from explorer.api.step import Step
from explorer.api.trace import Comparison, Trace
from explorer.api.tracing import trace
from explorer.frontends.source import as_source
from explorer.model.errors import InputError


def explore(
    mod: Any,
    passes: Any = None,
    target: Any = None,
    *,
    options: Mapping[str, Any] | None = None,
    isolate: bool = False,
    height: int = 640,
    converters: Any = None,
    dims: Mapping[str, int] | None = None,
) -> Any:
    """Open the viewer in a Jupyter notebook. Make the result a cell's last line to show it.

    Args:
        mod: Anything that `trace` takes. It may also be a trace, one of its steps, or the result of
            `check`, `optimize`, `drift`, `diff` or `Trace.compare`, which opens at what was found.
        passes: As for `trace`.
        target: As for `trace`.
        options: As for `trace`.
        isolate: As for `trace`.
        height: The viewer's height in pixels.
        converters: As for `load`.
        dims: As for `load`.

    Returns:
        A `Viewer`, which is an ipywidget.

    Examples:
        >>> view = explorer.explore("example:mlp", "LegalizeOps")
        >>> view.step, view.selection = "LegalizeOps", "biased"
        >>> "call_tir" in view.module.script()
        True
        >>> view.close()
    """
    from explorer.hosts.widget import Viewer, opening_of
    from explorer.protocol.location import OVERVIEW

    ready = isinstance(mod, Trace | Step | CheckResult | OptimizeResult | DriftResult | Comparison)
    if ready and (passes is not None or target is not None or options is not None or converters or dims):
        raise InputError(
            "This has been traced already, so it takes no passes, target or options. Use `trace.apply`."
        )

    def retrace(module: Any) -> Trace:
        return trace(
            module, passes, target, options=options, isolate=isolate, converters=converters, dims=dims
        )

    shown, location = opening_of(mod) if ready else (retrace(mod), OVERVIEW)
    viewer = Viewer(shown, retrace, location, owns_trace=not ready, height=height)
    if isinstance(mod, OptimizeResult | DriftResult):
        mod._show_in(viewer._session)
    return viewer


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext explorer` calls this."""
    from IPython.core.error import UsageError

    parser = argparse.ArgumentParser("%%relax", exit_on_error=False, add_help=False)
    parser.add_argument("name", nargs="?")
    for flag in ("--passes", "--target", "--module", "--viewer"):
        parser.add_argument(flag)

    def relax(line: str, cell: str) -> Any:
        """%%relax [NAME] [--passes LIST] [--target T] [--module M] [--viewer V]

        Opens the cell's TVMScript in the viewer. The module is stored in NAME, and the viewer in V.
        """
        try:
            args, unknown = parser.parse_known_args(shlex.split(line))
            if unknown:
                raise InputError(
                    f"%%relax does not take {unknown[0]}. "
                    "It takes NAME, --passes, --target, --module and --viewer."
                )
            viewer = explore(as_source(f"\n{cell}", args.module), args.passes, args.target)
        except (ValueError, argparse.ArgumentError) as error:
            raise UsageError(str(error)) from None
        if args.name:
            shell.user_ns[args.name] = viewer.trace[0].after
        if args.viewer:
            shell.user_ns[args.viewer] = viewer
        return viewer

    shell.register_magic_function(relax, "cell")
