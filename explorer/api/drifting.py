"""`drift`, and its result."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from explorer.api.progress import monitoring
from explorer.api.trace import Trace
from explorer.compiler.history import History, plan
from explorer.compiler.loadable import Loadable, portable
from explorer.compiler.remote import RemoteEngine
from explorer.frontends.importing import Importing
from explorer.frontends.source import as_source, keeping_model, with_model_as_file
from explorer.model import known_passes
from explorer.model.errors import InputError
from explorer.model.values import Drift, ValueDrift
from explorer.views import drift_text, markup

if TYPE_CHECKING:
    from explorer.views.session import Session


class DriftResult:
    """Where a model loses accuracy. An error is the norm of a difference over the norm of the reference.

    `error` is the largest among the outputs. Each of `values` has its `error`, with all that came before it,
    and the `own_error` of its operator alone. `first_nonfinite` names the first value with a new infinity or
    NaN, and `kept` what stayed in float32. `explorer.explore(result)` shows it all on the graph.
    """

    def __init__(self, found: Drift, dims: dict[str, int], history: History, step: int) -> None:
        self._found, self.dims, self.trace = found, dims, Trace(history)
        self._step = self.trace[step]
        self.error, self.kept, self.unpaired = found.error, list(found.kept), list(found.unpaired)
        self.first_nonfinite = found.first_nonfinite.name if found.first_nonfinite else None
        self.values = [_record(each) for each in found.values]

    @cached_property
    def module(self) -> Any:
        """The IRModule that was measured against the reference."""
        return self._step.after

    def _show_in(self, session: Session) -> None:
        from explorer.views.replies.drifting import show_drift

        show_drift(session, self._step._branch, self._step.index, self._found, self.dims)

    def __repr__(self) -> str:
        return drift_text.summary(self._found, self.dims)

    def _repr_html_(self) -> str:
        return markup.display(drift_text.sentences(self._found, self.dims), *drift_text.tables(self._found))


def _record(value: ValueDrift) -> dict[str, Any]:
    fit, is_float = value.fit, "float" in value.fit.dtype
    return {
        "binding": value.binding,
        "operator": value.operator,
        "origin": value.name,
        "error": value.error,
        "own_error": value.own_error,
        "dtype": fit.dtype,
        "sums_in": value.sums_in,
        "overflow": fit.too_large if is_float else 0.0,
        "clipped": 0.0 if is_float else fit.too_large,
        "underflow": fit.too_small,
    }


def drift(
    source: Any,
    other: Any = None,
    passes: Any = None,
    inputs: Any = None,
    dims: Mapping[str, int] | None = None,
    keep: str | Sequence[str] = (),
    within: float | None = None,
    *,
    function: str | None = None,
    converters: Any = None,
    timeout: float | None = None,
) -> DriftResult:
    """Run a model before and after `passes`, or beside the file `other`, and compare all their values.

    With neither, the pass is ToMixedPrecision. `keep` names nodes, modules or bindings that it is to leave in
    float32, and `within` finds a few more to keep, so that the result's error is at most that.

        found = explorer.drift("model.onnx", passes='ToMixedPrecision(out_dtype="float16")', within=3e-3)
        print(found.kept, found.trace.to_python())
    """
    from explorer.diagnose.drift.study import Study
    from explorer.execution.inputs import arrays
    from explorer.execution.spec import Inputs

    keep, given = (
        [keep] if isinstance(keep, str) else list(keep),
        Inputs(arrays.plain_inputs(inputs), arrays.plain_sizes(dims)),
    )
    if other is not None and (keep or within is not None):
        raise InputError("`keep` and `within` change what a pass does, so they do not go with another file.")

    def opened(each: Any) -> Loadable:
        return with_model_as_file(as_source(each, None, Importing.of(converters, dims, if_needed=True)))[0]

    first = opened(source)
    reference, candidate = (
        (None, first) if other is None else (portable(keeping_model(first)), keeping_model(opened(other)))
    )
    requests = plan(
        None,
        (known_passes.MIXED_PRECISION if other is None else []) if passes is None else passes,
        None,
        "{}",
    )
    with monitoring(timeout) as monitor:
        history = History.start(RemoteEngine(), candidate, requests, None, monitor)
        with contextlib.closing(Study(history, True, given, function, monitor, reference)) as study:
            return DriftResult(study.measure(keep, within), study.sizes(), history, study.end)
