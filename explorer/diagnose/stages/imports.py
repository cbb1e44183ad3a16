"""Judges the import of a model, before any pass."""

from __future__ import annotations

from dataclasses import replace
from importlib import metadata
from typing import TYPE_CHECKING

from explorer.compiler.history import FIRST_BRANCH, History
from explorer.diagnose.case import Trial
from explorer.diagnose.inquiry import Inquiry
from explorer.diagnose.trials import Choice
from explorer.diagnose.verdict import IMPORT, Fact, Verdict
from explorer.frontends.files import ImportFailure
from explorer.frontends.source import KeptModel
from explorer.model import ir
from explorer.model.errors import InputError, RunError
from explorer.model.identity import fresh_id
from explorer.model.trace import Action, Branch, Contents, Module, ModuleId, Origin, StepRecord
from explorer.tracefile.frames import StoredArchive
from explorer.worker import WorkerLost

if TYPE_CHECKING:
    from explorer.diagnose.import_check import ImportFinding


def judge_import(inquiry: Inquiry) -> Verdict | None:
    case, candidates = inquiry.case, inquiry.candidates
    if not isinstance(case.source, KeptModel):
        return None
    if case.function not in (None, "main"):
        inquiry.establish(Fact("import-only-main"))
        return None
    uses_given = not candidates.new_parameters and not case.inputs.driver
    verdict = compare_import(
        inquiry, Trial(replace(candidates.spec(0), has_entry=True), uses_given=uses_given)
    )
    if verdict is None:
        inquiry.ask(lambda checker: checker.end_import())
    return verdict


def compare_import(inquiry: Inquiry, base: Trial) -> Verdict | None:
    findings: list[ImportFinding] = []
    try:
        choice = _choose(inquiry, base)
        if not choice.trials and inquiry.ask(lambda checker: checker.use_other_reference()):
            choice = Choice(_choose(inquiry, base, "other").trials, choice.rejection)
        if not choice.trials:
            raise RunError(choice.rejection or "No size was found that the model accepts.")
        inquiry.framework_trials = choice
        for trial in choice.trials:
            inquiry.built.add(base.signature)
            findings.append(inquiry.ask(lambda checker, trial=trial: checker.judge_import(trial, True)))  # type: ignore[misc]
            inquiry.tried[trial] = inquiry.compared_with[str(findings[-1].reference)] = None
            if findings[-1].origin:
                return _wrong(inquiry, findings[-1], trial)
    except (InputError, RunError) as error:  # If the build is at fault, running it will show that.
        if not isinstance(error, WorkerLost):
            finding = inquiry.ask(lambda checker: checker.judge_import(base, False))
            if finding.origin:
                return _wrong(inquiry, finding, None)
        reason = str(error).splitlines()[0]
        if not findings:
            inquiry.establish(
                Fact("import-not-compared", reason=reason), is_open=inquiry.case.expected is None
            )
            return None
        inquiry.establish(
            Fact("import-partly-compared", tried=inquiry.describe(trial), reason=reason), is_open=True
        )
    if frozenset.intersection(*(each.blank for each in choice.trials.values())):
        inquiry.establish(Fact("import-all-nan", framework=findings[0].framework), is_open=True)
        return None
    inquiry.max_error = max(each.max_error for each in findings)
    is_rounding = any(each.is_rounding for each in findings)
    inquiry.establish(
        Fact(
            "import-agrees", framework=findings[0].framework, error=inquiry.max_error, is_rounding=is_rounding
        )
    )
    return None


def _choose(inquiry: Inquiry, base: Trial, reference: str = "framework") -> Choice:
    choice = inquiry.choose(
        base, lambda trial: inquiry.outcome((reference, trial), lambda c: c.survey_import(trial))
    )
    reason = next((each.reason for each in choice.trials.values() if each.failure), choice.rejection)
    return Choice({trial: each for trial, each in choice.trials.items() if not each.failure}, reason)


def _wrong(inquiry: Inquiry, finding: ImportFinding, trial: Trial | None) -> Verdict:
    error = finding.max_error if trial else None
    verdict = Verdict(
        "wrong-result",
        finding.facts,
        IMPORT,
        0,
        "main",
        stage=IMPORT,
        origin=finding.origin,
        trial=trial,
        max_error=error,
    )
    if error:
        verdict = verdict.adding(Fact("output-error", error=error))
    if finding.position is None:
        return verdict
    timeline = inquiry.timeline
    function = timeline.analyses.tables(timeline.steps[0].result)["main"].function
    variable = list(ir.bindings_of(function.body))[finding.position].variable
    return replace(verdict, variable=variable.id, binding=variable.name)


def failed_import(failure: ImportFailure, title: str) -> tuple[Verdict, History]:
    """There is no module, so the trace has an empty one."""
    empty, message = Module(ModuleId(fresh_id()), (), ()), str(failure)
    steps = (
        StepRecord("input", 0, empty, empty),
        StepRecord(IMPORT, 0, empty, None, error=message, action=Action("recorded", IMPORT)),
    )
    origin = Origin(title, metadata.version("apache-tvm"), "annotation")
    history = History(Contents(origin, StoredArchive(), (Branch(FIRST_BRANCH, steps),), FIRST_BRANCH))
    reason = failure.raised.name if failure.raised else ""
    return Verdict(
        "error",
        (Fact("quote", text=message),),
        IMPORT,
        1,
        stage=IMPORT,
        reason=reason,
        origin=failure.origin,
        pass_name=IMPORT,
    ), history
