"""Applies the passes, builds, runs, and reports the earliest fault."""

import contextlib
import re
from dataclasses import replace

from explorer.analysis.cache import AnalysisCache
from explorer.analysis.kernels.effects import uses_threads
from explorer.analysis.origins import origin_at
from explorer.analysis.timeline import Timeline
from explorer.compiler.history import History, plan
from explorer.compiler.loadable import Loadable
from explorer.compiler.remote import RemoteEngine
from explorer.diagnose.bisection import Bisection
from explorer.diagnose.blame import earliest_fault
from explorer.diagnose.imports import failed_import, is_model_file, judge_import, wrong_import
from explorer.diagnose.locate import locate
from explorer.diagnose.verdict import Case, Verdict
from explorer.frontends import paste
from explorer.frontends.source import LARGEST_SCRIPT, ImportFailure, Source, with_model_as_file
from explorer.model import ir, known_passes
from explorer.tracefile.redaction import without_comments
from explorer.worker import Monitor, WorkerLost

CPU_TARGETS = ("llvm", "cpu")
GPU_TARGET = re.compile(r'\{"kind":"(\w+)"[^{]*"keys":\[[^]]*"gpu"')
NEEDS_GPU = "A kernel is bound to threads, which a CPU does not have. Give a GPU target, such as cuda."
SKIPPED_DRIVER = (
    "Only the file's module was checked: its own schedules, passes and builds were not run. "
    "Give `explorer.check` the Schedule or the passes, or use `relax-explorer record`."
)


def check(case: Case, monitor: Monitor) -> tuple[Verdict, History]:
    source, unsaved = with_model_as_file(case.source)
    engine, case = RemoteEngine(), replace(case, source=source)
    with contextlib.closing(engine):
        requests = plan(source, case.passes, case.target, case.options)
        try:
            history = History.start(engine, source, requests, case.target, monitor)
        except ImportFailure as failure:
            return failed_import(failure, source.name)
        if monitor.interrupted:
            raise KeyboardInterrupt
        if monitor.cancelled.is_set():
            raise WorkerLost
        timeline = Timeline(AnalysisCache(history.contents.archive), history.branch.steps)
        if own := case.target in CPU_TARGETS and _own_gpu_target(timeline):
            engine.close()
            verdict, history = check(replace(case, target=own[1]), monitor)
            why = f"{own[0]} has a target of its own, {own[1]}, so it was checked for that."
            return replace(verdict, message=f"{verdict.message} {why}"), history
        outcome = judge_import(case, monitor)
        if outcome.origin:
            verdict = wrong_import(outcome, timeline)
        else:
            verdict = _with_origin(_judge(case, history, engine, timeline, monitor), timeline)
    if verdict.kind == "ok":
        notes = (outcome.message, unsaved, verdict.message, SKIPPED_DRIVER * _has_driver_code(source))
        verdict = replace(verdict, message=" ".join(filter(None, notes)))
    return replace(verdict, compared_with=(*outcome.compared_with, *verdict.compared_with)), history


def _own_gpu_target(timeline: Timeline) -> tuple[str, str] | None:
    """A kernel that was printed in the middle of a build keeps its target, whatever it is built for next."""
    module = timeline.steps[0].result
    for entry in () if module.has_relax else module.entries:
        kernel = timeline.analyses.kernel(entry)
        if kernel and (found := GPU_TARGET.match(ir.attribute(kernel, "target") or "")):
            return entry.name, found[1]
    return None


def _has_driver_code(source: Loadable) -> bool:
    if not isinstance(source, Source) or source.size > LARGEST_SCRIPT or is_model_file(source):
        return False
    return paste.Paste(source.content().decode("utf-8-sig", errors="replace")).has_driver_code()


def _judge(
    case: Case, history: History, engine: RemoteEngine, timeline: Timeline, monitor: Monitor
) -> Verdict:
    verdict = earliest_fault(timeline, engine.lost.cause if engine.lost else None)
    if verdict and verdict.kind == "error":
        verdict = locate(verdict, history, timeline, monitor)
        if _builds_threads_for_a_cpu(case, timeline):
            verdict = replace(verdict, guilty=None, message=f"{NEEDS_GPU}\n{verdict.message}")
    if verdict:
        return verdict
    with contextlib.closing(Bisection(case, history, timeline, monitor)) as bisection:
        return replace(bisection.judge(), builds=bisection.builds)


def _with_origin(verdict: Verdict, timeline: Timeline) -> Verdict:
    if verdict.function is None:
        return verdict
    module = timeline.steps[0 if verdict.in_input else verdict.step or 0].result
    origin = origin_at(timeline, module, verdict.function, verdict.variable)
    if origin is None:
        return verdict
    said = f"\n`{verdict.binding}` comes from {origin}."
    if origin.code:
        said += f"\n    {without_comments(origin.code)}"
    return replace(verdict, message=verdict.message + said, origin=origin)


def _builds_threads_for_a_cpu(case: Case, timeline: Timeline) -> bool:
    bound = (step.before for step in timeline.steps if step.name == known_passes.BIND_TARGET)
    kernels = (each.function for module in bound for each in module.entries if each.kind == "tir")
    return case.target in CPU_TARGETS and any(
        uses_threads(timeline.analyses.prim_func(each)) for each in kernels
    )
