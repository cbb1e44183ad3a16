"""The caller's half of judging an import."""

from dataclasses import replace
from importlib import metadata
from typing import TYPE_CHECKING, TypeGuard

from explorer.analysis.timeline import Timeline
from explorer.compiler.history import FIRST_BRANCH, History
from explorer.compiler.loadable import Loadable
from explorer.diagnose.verdict import IMPORT, Case, ImportOutcome, Verdict
from explorer.frontends.formats import Format, format_of
from explorer.frontends.source import ImportFailure, Source
from explorer.model import ir
from explorer.model.identity import fresh_id
from explorer.model.trace import Action, Branch, Contents, Module, ModuleId, Origin, StepRecord
from explorer.tracefile.frames import StoredArchive
from explorer.worker import Jobs, Monitor, WorkerLost, run_job

if TYPE_CHECKING:
    from explorer.diagnose import departure
else:
    departure = Jobs("explorer.diagnose.departure")


def is_model_file(source: Loadable | None) -> TypeGuard[Source]:
    return isinstance(source, Source) and format_of(source) is not Format.TEXT


def judge_import(case: Case, monitor: Monitor) -> ImportOutcome:
    if not is_model_file(case.source):
        return ImportOutcome("")
    if case.function not in (None, "main"):
        return ImportOutcome("Only `main` can be compared with the model's framework.")
    try:
        return run_job(departure.examine_import, monitor, case.before_any_pass())
    except WorkerLost as lost:  # If the build is at fault, running it will show that.
        if lost.cause == "cancel":
            raise
        return ImportOutcome(f"Comparing the import with its framework did not finish. {lost}")


def wrong_import(outcome: ImportOutcome, timeline: Timeline) -> Verdict:
    verdict = Verdict("wrong-result", outcome.message, IMPORT, 0, "main", stage=IMPORT, origin=outcome.origin)
    if outcome.position is None:
        return verdict
    function = timeline.analyses.tables(timeline.steps[0].result)["main"].function
    variable = list(ir.bindings_of(function.body))[outcome.position].variable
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
    return Verdict("error", message, IMPORT, 1, stage=IMPORT, reason=reason, origin=failure.origin), history
