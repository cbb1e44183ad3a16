"""`optimize`, and its result."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING, Any

from explorer.api.progress import monitoring, say_written
from explorer.api.running import kernel_records
from explorer.api.trace import Trace
from explorer.compiler.history import target_text
from explorer.frontends.importing import Importing
from explorer.frontends.source import as_source
from explorer.tracefile.file_kinds import LIBRARY
from explorer.tracefile.outputs import replacing
from explorer.views import markup

if TYPE_CHECKING:
    from explorer.optimizer.goal import Optimization
    from explorer.optimizer.search import Search
    from explorer.views.session import Session


class OptimizeResult:
    """A scheduled and checked build of a model. Print it for a summary, or give it to `explore`.

    Attributes:
        median_us: The time of one call of this build, in microseconds.
        before_us: The time of the build that TVM gives by itself.
        reference: What the outputs were compared with: the model's framework, or TVM's unoptimized build.
        reference_us: The framework's time, or None if the model has no framework.
        max_error: The largest absolute difference from the reference's outputs.
        kernels: A dictionary for each kernel, as in a run, with the `rule` that scheduled it, or None.
        rejected: The passes and schedules that were tried and undone, each with a `name` and a `reason`.
        trials: The schedules that tuning timed, each with its `kernel`, `microseconds` and `code`.
        database: The folder that holds the tuning records, or None.
        inputs: The inputs that were used, by parameter name.
        outputs: This build's outputs for them.
        notes: Sentences on anything else that you should know.
        target: The target that it was built for.
        trace: The `Trace` of the passes that led to `module`.
    """

    def __init__(self, search: Search, found: Optimization) -> None:
        from explorer.views.optimize_text import UNOPTIMIZED

        assert found.run.time is not None
        self._search, self._found, self.trace = search, found, Trace(search.history)
        self.median_us, self.before_us = found.run.time.median_us, found.before_us
        self.reference, self.max_error = found.reference or UNOPTIMIZED, found.max_error
        self.reference_us = found.run.framework.median_us if found.run.framework else None
        self.kernels = [
            each | {"rule": found.rules[each["name"]]} for each in kernel_records(found.run.kernels)
        ]
        self.outputs, self.inputs, self.target = found.run.outputs, found.run.inputs, found.target
        self.rejected, self.trials = [*map(asdict, found.rejected)], [*map(asdict, found.trials)]
        self.notes, self.database = list(found.notes), found.database
        self._step = self.trace[found.step]

    @cached_property
    def module(self) -> Any:
        """The IRModule with its kernels scheduled. `tvm.compile(module, result.target)` builds it."""
        return self._step.after

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write a shared library that holds the weights, for `tvm.runtime.load_module` to load.

        It is written only after a new process has loaded it and given the reference's result.

        Args:
            path: Where to write it, such as `"model.so"`. Linking needs a C++ compiler.
        """
        with replacing(path, LIBRARY, self.trace._inputs) as stream, monitoring() as monitor:
            self._search.write_library(stream, monitor)
        say_written(path, f"It holds the model's weights. In a new process it agrees with {self.reference}.")

    def _show_in(self, session: Session) -> None:
        from explorer.views.replies.optimizing import show_optimized

        show_optimized(session, self._step._branch, self._step.index, self._found)

    def __repr__(self) -> str:
        from explorer.views.optimize_text import summary

        return summary(self._found)

    def _repr_html_(self) -> str:
        from explorer.views.optimize_text import kernel_rows, paragraphs

        return markup.display(paragraphs(self._found), kernel_rows(self._found))


def optimize(
    source: Any,
    device: str = "cpu",
    dims: Mapping[str, int] | None = None,
    inputs: Any = None,
    driver: Callable[[Any, Any], Any] | None = None,
    tune: float = 0,
    database: str | os.PathLike[str] | None = None,
    *,
    target: Any = None,
    function: str | None = None,
    converters: Any = None,
    timeout: float | None = None,
) -> OptimizeResult:
    """Make a model fast by fusing its operators and scheduling its kernels, and check the result.

    A pass or a schedule that makes the result wrong is undone, and listed in the result's `rejected`.

    Args:
        source: Anything that `load` takes.
        device: `"cpu"`, `"cuda"`, `"metal"`, `"webgpu"`, or the address of a remote device.
        dims: Sizes at which to fix symbolic dimensions. The others stay free, which costs a little speed.
        inputs: As for `run`.
        driver: As for `run`.
        tune: How many seconds MetaSchedule may then spend searching for better schedules.
        database: The folder in which tuning records are kept for the next call.
        target: What to build for, instead of the device's own target.
        function: The function to run instead of `main`.
        converters: As for `load`.
        timeout: The limit in seconds for each pass, build and run.

    Examples:
        >>> fast = explorer.optimize("example:mlp", dims={"batch": 64})
        >>> sorted((kernel["name"], kernel["rule"]) for kernel in fast.kernels)
        [('fused_matmul1_add1', 'Product'), ('fused_matmul_add_relu', 'Product')]
    """
    from explorer.execution.inputs import arrays
    from explorer.execution.inputs.driver import given_driver
    from explorer.execution.spec import Inputs
    from explorer.optimizer.goal import Goal
    from explorer.optimizer.search import Search

    sent = given_driver(driver, inputs=inputs, dims=dims, function=function)
    given = Inputs(arrays.plain_inputs(inputs), arrays.plain_sizes(dims), sent)
    folder = None if database is None else os.fspath(database)
    goal = Goal(
        as_source(source, None, Importing.of(converters, dims, if_needed=True)),
        device,
        target_text(target),
        given,
        function,
        tune,
        folder,
    )
    with monitoring(timeout) as monitor:
        search = Search(goal, monitor)
        return OptimizeResult(search, search.optimize([]))
