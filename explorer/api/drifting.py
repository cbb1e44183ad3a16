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
    """Where a model loses accuracy. Print it for a table, or give it to `explore` to see it on the graph.

    Each error is relative: the norm of a difference, divided by the norm of the reference.

    Attributes:
        error: The largest error among the model's outputs.
        values: A dictionary for each value. Its `error` includes what earlier operators contributed, and
            its `own_error` is what its operator alone adds. The other keys are `binding`, `operator`,
            `origin`, `dtype`, `sums_in`, `overflow`, `underflow` and `clipped`.
        first_nonfinite: The name of the first value with a new infinity or NaN, or None.
        kept: The names of the operators that were kept in float32.
        unpaired: The values that have no counterpart on the other side, and so were not measured.
        dims: The sizes that symbolic dimensions had in the run.
        trace: The `Trace` of the passes that led to `module`.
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
    """Find which operators lose accuracy when a model is converted to float16, or is changed otherwise.

    It runs the model on the CPU before and after `passes`, or beside `other`, and compares every value.
    With neither, it applies ToMixedPrecision.

    Args:
        source: The accurate model, as anything that `load` takes.
        other: Another form of the same model, such as its int8 file.
        passes: The passes whose effect to measure, as for `trace`.
        inputs: As for `run`. Errors depend on the inputs, so give real ones if you can.
        dims: As for `run`.
        keep: The names of nodes, modules or bindings to leave in float32.
        within: An error that the outputs must not exceed. More operators are kept in float32 to meet it.
        function: The function to run instead of `main`.
        converters: As for `load`.
        timeout: The limit in seconds for each pass, build and run.

    Examples:
        >>> found = explorer.drift("example:mlp", keep="scores")
        >>> found.kept, found.error < 1e-3
        (['scores'], True)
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
