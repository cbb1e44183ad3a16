"""`check`, and its result."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from explorer.api.progress import monitoring
from explorer.api.records import Text
from explorer.api.trace import Trace
from explorer.compiler.history import History, target_text
from explorer.compiler.options import options_text
from explorer.frontends.importing import Importing
from explorer.frontends.source import with_primitives
from explorer.model.text import printable
from explorer.views import markup
from explorer.worker.monitor import DEFAULT_TIMEOUT

if TYPE_CHECKING:
    from explorer.diagnose.verdict import Verdict

PATIENCE_SECONDS = 5
WHERE_THE_CONVERTER_IS = (
    "This result's `converter` is a file to fill in, with the node's arguments and a test. "
    "Give that file, or its dictionary, as `converters`."
)


class _Unstated(str):
    """The default target, which gives way to a GPU's if a kernel is bound to threads."""


UNSTATED = _Unstated("llvm")


class CheckResult:
    """`verdict` is ok, inconclusive, error, crash, timeout, ill-formed, wrong-result or hazard.

    `pass_name` and `binding` are None where no pass, or no one binding, is at fault.
    `origin` is where in the user's model the fault lies, if that is known.
    `explorer.explore(result)` opens the viewer on them.
    `tried` has the sizes and the inputs that were used, and `max_error` the largest error at the outputs.
    For a node that is imported wrongly or not at all, `converter` is the code of one to fill in.
    """

    def __init__(self, verdict: Verdict, history: History) -> None:
        from explorer.views.verdicts import converter_advice, message_of

        self._verdict = verdict
        self.verdict, self.message = verdict.kind, message_of(verdict)
        self.message += converter_advice(verdict, WHERE_THE_CONVERTER_IS)
        self.converter = verdict.converter and Text(verdict.converter)
        self.pass_name, self.function, self.binding = verdict.pass_name, verdict.function, verdict.binding
        self.builds, self.compared_with = verdict.builds, list(verdict.compared_with)
        self.origin, self.max_error = verdict.origin, verdict.max_error
        self.tried = [asdict(each) for each in verdict.tried]
        self.trace = Trace(history)

    def __repr__(self) -> str:
        return printable(f"{self.verdict}: {self.message}")

    def _repr_html_(self) -> str:
        return markup.display([self.verdict, self.message])


def check(
    mod: Any,
    passes: Any = None,
    target: Any = UNSTATED,
    *,
    inputs: Any = None,
    expected: Any = None,
    dims: Mapping[str, int] | None = None,
    function: str | None = None,
    options: Mapping[str, Any] | None = None,
    driver: Callable[[Any, Any], Any] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    rtol: float | None = None,
    quick: bool = False,
    converters: Any = None,
) -> CheckResult:
    """Apply `passes`, build for `target`, run, and report the earliest fault.

    An ONNX model or a PyTorch export is first held against its framework.
    Each kernel is held against its own first form on the simulator.
    The result is compared with that of the least-transformed build, or with the `expected` outputs.
    With a `driver`, each run is a call of `driver(vm, device)`, and its result is what that returns.
    `timeout` is in seconds, for each pass that you give, each build and each run.
    `rtol` replaces the rule for what counts as rounding, and a `quick` check simulates no kernel.
    `converters` is as for `load`.
    After an interrupt, the result has what was established until then.
    """
    from explorer.api.stage_reports import stage_reporter
    from explorer.diagnose import check as diagnosis
    from explorer.diagnose.case import Case
    from explorer.execution.inputs import arrays
    from explorer.execution.inputs.driver import given_driver
    from explorer.execution.spec import Inputs

    source, passes = with_primitives(mod, passes, True, Importing.of(converters, dims, if_needed=True))
    given = Inputs(
        arrays.plain_inputs(inputs),
        dict(dims or {}),
        given_driver(driver, inputs=inputs, dims=dims, function=function),
    )
    case = Case(
        source,
        passes,
        None if target is UNSTATED else target_text(target),
        options_text(options),
        given,
        arrays.plain_outputs(expected),
        function,
        rtol,
        quick,
    )
    with monitoring(timeout) as monitor:
        return CheckResult(*diagnosis.check(case, monitor, stage_reporter(PATIENCE_SECONDS)))
