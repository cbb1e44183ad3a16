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
    """A faster build of a model, which has been compared with the `reference`. Times are microseconds.

    `before_us` is the time of TVM's own build, and `reference_us` that of the model's framework, if any.
    Each of `kernels` has its `rule`, which is None if nothing scheduled it. `rejected` lists what was tried
    and taken back, and `trials` what the tuning timed. `explorer.explore(result)` shows every step.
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
        """Write a shared library that holds the weights, and that `tvm.runtime.load_module` loads.

        It is written only after a new process has loaded it and given the reference's result.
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
    """Make a model fast on a device, and keep only what leaves its result right.

    `source` is anything that `load` takes. `dims` fixes the symbolic sizes that it names, and the others stay
    free. `inputs` and `driver` are as for `run`. `tune` is how many seconds MetaSchedule may spend on the
    costliest kernels, and `database` is the folder in which its records are kept for the next call.

        fast = explorer.optimize("model.onnx", dims={"batch_size": 1})
        fast.export("model.so")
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
