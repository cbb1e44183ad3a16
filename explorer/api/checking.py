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
    "This result's `converter` is the text of a Python file for that, with the node's arguments and a test. "
    "Save it, fill it in, and give its path as `converters`."
)


class _Unstated(str):
    """The default target, which gives way to a GPU's if a kernel is bound to threads."""


UNSTATED = _Unstated("llvm")


class CheckResult:
    """What `check` found. Print it to read the message, or give it to `explore` to see the fault.

    Attributes:
        verdict: `"ok"`, `"inconclusive"`, `"error"`, `"crash"`, `"timeout"`, `"ill-formed"`,
            `"wrong-result"` or `"hazard"`.
        message: What went wrong and where, or else what was compared.
        pass_name: The pass at fault, `"import"` for the importer, or None if no pass is to blame.
        function: The function that holds the fault, or None.
        binding: The value at fault, or None if it is no single one.
        origin: The ONNX node or the PyTorch module and line that the value came from, or None.
        max_error: The largest absolute error at the outputs, or None if that was not measured.
        compared_with: The references that were used, such as `"onnxruntime"` and `"simulator"`.
        tried: The sizes and the kind of inputs of each attempt, as dictionaries of `dims` and `inputs`.
        builds: How many builds the search took.
        converter: For an operator that imports wrongly or not at all, a Python file to fill in, as text.
        trace: The `Trace` of the passes that were checked.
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
    """Compile and run a model, and name the first pass or operator that makes it wrong.

    It compares an ONNX or PyTorch model's import with that framework, each kernel with its original form,
    and the final result with an unoptimized reference build. A fault is returned as a verdict and not
    raised. After an interrupt, the result holds what had been established by then.

    Args:
        mod: Anything that `load` takes. Give the ONNX or PyTorch model itself to have its import checked.
        passes: The passes to apply before the build, as for `trace`.
        target: What to build for. The default is `"llvm"`, or `"cuda"` if a kernel uses GPU threads.
        inputs: As for `run`. Without them, up to three sets of inputs are generated.
        expected: The right outputs, to compare with instead of the reference build. Give every input too.
        dims: Sizes for symbolic dimensions. Those that you leave out are tried at several sizes.
        function: The function to run instead of `main`.
        options: As for `trace`.
        driver: As for `run`. Its return value is the result that is compared.
        timeout: The limit in seconds for each named pass, each build and each run. The default is 300.
        rtol: The largest relative error to accept, instead of the usual rule for rounding.
        quick: Skip the simulation of each kernel.
        converters: As for `load`.

    Examples:
        >>> def drop_relu(mod):
        ...     return explorer.load(mod.script().replace("R.nn.relu(biased)", "biased"))
        >>> result = explorer.check("example:mlp", [drop_relu], quick=True)
        >>> result.verdict, result.pass_name
        ('wrong-result', 'drop_relu')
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
