"""Judges the import of a model, before any pass."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from importlib import metadata
from typing import TYPE_CHECKING

from explorer.analysis.cache import AnalysisCache
from explorer.compiler.history import FIRST_BRANCH, History
from explorer.compiler.loadable import Loadable
from explorer.compiler.remote import RemoteEngine
from explorer.diagnose.case import Trial
from explorer.diagnose.inquiry import Inquiry
from explorer.diagnose.trials import Choice
from explorer.diagnose.verdict import IMPORT, Fact, Verdict
from explorer.frontends.files import NOT_IMPORTED, ImportFailure
from explorer.frontends.source import KeptModel, Source
from explorer.model import ir
from explorer.model.errors import InputError, RunError
from explorer.model.identity import fresh_id
from explorer.model.trace import Action, Branch, Contents, Module, ModuleId, Origin, StepRecord
from explorer.tracefile.frames import StoredArchive
from explorer.worker import Monitor, WorkerLost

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
        converter=finding.converter,
    )
    if error:
        verdict = verdict.adding(Fact("output-error", error=error))
    if finding.position is None:
        return verdict
    timeline = inquiry.timeline
    function = timeline.analyses.tables(timeline.steps[0].result)["main"].function
    variable = list(ir.bindings_of(function.body))[finding.position].variable
    return replace(verdict, variable=variable.id, binding=variable.name)


def failed_import(failure: ImportFailure, source: Loadable, monitor: Monitor) -> tuple[Verdict, History]:
    """The trace has the module as far as the importer got, and then a step that failed."""
    history, message = _so_far(source, monitor), str(failure)
    first = history.branch.steps[0]
    failed = StepRecord(IMPORT, 0, first.result, None, error=message, action=Action("recorded", IMPORT))
    history.contents = replace(history.contents, branches=(Branch(FIRST_BRANCH, (first, failed)),))
    table = AnalysisCache(history.contents.archive).tables(first.result).get("main")
    end = next((key for key in table.values if table.name(key) == NOT_IMPORTED), None) if table else None
    facts = Fact("quote", text=message), *([Fact("fix-sizes", names=failure.sizes)] if failure.sizes else [])
    verdict = Verdict(
        "error",
        facts,
        IMPORT,
        1,
        stage=IMPORT,
        reason=failure.raised.name if failure.raised else "",
        origin=failure.origin,
        pass_name=IMPORT,
        converter=failure.converter,
    )
    return replace(verdict, function="main", variable=end) if end else verdict, history


def _so_far(source: Loadable, monitor: Monitor) -> History:
    """It cannot be run, so it has no engine. If even that much cannot be imported, its module is empty."""
    with contextlib.closing(RemoteEngine()) as engine, contextlib.suppress(InputError, RunError):
        if isinstance(source, Source):
            partial = replace(source, importing=source.importing.so_far())
            return History(History.start(engine, partial, [], None, monitor).contents)
    empty, origin = (
        Module(ModuleId(fresh_id()), (), ()),
        Origin(source.name, metadata.version("apache-tvm"), "annotation"),
    )
    branch = Branch(FIRST_BRANCH, (StepRecord("input", 0, empty, empty),))
    return History(Contents(origin, StoredArchive(), (branch,), FIRST_BRANCH))
