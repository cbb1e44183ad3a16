"""`explore`, and the `%%relax` cell magic."""

import argparse
import shlex
from collections.abc import Mapping
from typing import Any

from explorer.api.checking import CheckResult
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
) -> Any:
    """The viewer, as an ipywidget. Its `panel()` method gives the same viewer as a Panel component.

    `mod` is what `trace` takes, or else a trace, one of its steps, or the result of `check` or `compare`.
    """
    from explorer.hosts.widget import Viewer

    ready = isinstance(mod, Trace | Step | CheckResult | Comparison)
    if ready and (passes is not None or target is not None or options is not None):
        raise InputError(
            "This has been traced already, so it takes no passes, target or options. Use `trace.apply`."
        )

    def retrace(module: Any) -> Trace:
        return trace(module, passes, target, options=options, isolate=isolate)

    shown, state = _opening(mod) if ready else (retrace(mod), {})
    return Viewer(shown, retrace, state, owns_trace=not ready, height=height)


def _opening(given: Trace | Step | CheckResult | Comparison) -> tuple[Trace, dict[str, Any]]:
    if isinstance(given, Trace):
        return given, {}
    if isinstance(given, CheckResult):
        return given.trace, given._verdict.opening
    shown = Trace(given._workspace.history)
    shown._settled = workspace = given._workspace
    branches = [given._branch] if isinstance(given, Step) else given._branches
    names = [workspace.name_of(branch) for branch in branches]
    if isinstance(given, Step):
        return shown, {"branch": names[0], "step": given.index}
    at = [
        step.index if step else len(branch.steps) - 1
        for step, branch in zip((given.first, given.second), branches, strict=True)
    ]
    return shown, {"branch": names[1], "step": at[1], "_base": [names[0], at[0]]}


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext explorer` calls this."""
    from IPython.core.error import UsageError

    parser = argparse.ArgumentParser("%%relax", exit_on_error=False, add_help=False)
    parser.add_argument("name", nargs="?")
    for flag in ("--passes", "--target", "--module"):
        parser.add_argument(flag)

    def relax(line: str, cell: str) -> Any:
        """%%relax [NAME] [--passes LIST] [--target T] [--module M]: open the cell's TVMScript in the viewer.

        With NAME, the module is also stored in that variable.
        """
        try:
            args, unknown = parser.parse_known_args(shlex.split(line))
            if unknown:
                raise InputError(
                    f"%%relax does not take {unknown[0]}. It takes NAME, --passes, --target and --module."
                )
            viewer = explore(as_source(f"\n{cell}", args.module), args.passes, args.target)
        except (ValueError, argparse.ArgumentError) as error:
            raise UsageError(str(error)) from None
        if args.name:
            shell.user_ns[args.name] = viewer.trace[0].after
        return viewer

    shell.register_magic_function(relax, "cell")
