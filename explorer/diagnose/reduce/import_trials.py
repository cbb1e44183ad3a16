"""Tries a smaller model's import, for the front ends whose models can be cut."""

from typing import Any

from explorer.compiler.loadable import InMemory
from explorer.diagnose.case import Case, Trial
from explorer.diagnose.checker import Checker
from explorer.diagnose.verdict import Verdict
from explorer.execution.spec import BuildSpec, Inputs
from explorer.frontends.models import FrameworkModel
from explorer.frontends.source import Source
from explorer.model.origins import ValueOrigin
from explorer.worker import Monitor


def checker_of(
    model: FrameworkModel, inputs: Inputs, rtol: float | None, monitor: Monitor, fault: Verdict | None = None
) -> tuple[Checker, Trial]:
    """The model is run by whatever showed the `fault`."""
    if fault and fault.compared_with[:1] not in ((), (model.reference,)):
        model.use_other_reference()
    trial = Trial(BuildSpec(InMemory(model.mod), optimized=False), (), inputs.style, inputs.unstyled)
    return Checker(monitor, Case(Source(""), inputs=inputs, rtol=rtol), model), trial


def finding_in(
    model: FrameworkModel, given: list[Any] | None, rtol: float | None, fault: Verdict, monitor: Monitor
) -> ValueOrigin | None:
    """Return the node that is imported wrongly, if the `fault` is of that kind and there is one."""
    if fault.kind == "error":
        return None
    checker, trial = checker_of(model, Inputs(given), rtol, monitor, fault)
    return checker.judge_import(trial, bool(fault.compared_with)).origin
