"""Applies the passes, builds, runs, and reports the earliest fault."""

import contextlib
from dataclasses import replace

from explorer.analysis.cache import AnalysisCache
from explorer.analysis.kernels.effects import uses_threads
from explorer.analysis.timeline import Timeline
from explorer.compiler.history import History, plan
from explorer.compiler.remote import RemoteEngine
from explorer.diagnose.bisection import Bisection
from explorer.diagnose.blame import earliest_fault
from explorer.diagnose.locate import locate
from explorer.diagnose.verdict import Case, Verdict
from explorer.frontends import paste
from explorer.frontends.source import LARGEST_SCRIPT, Source
from explorer.model import known_passes
from explorer.worker import Monitor, WorkerLost

NEEDS_GPU = "A kernel is bound to threads, which a CPU does not have. Give a GPU target, such as cuda."
SKIPPED_DRIVER = (
    " Only the file's module was checked: its own schedules, passes and builds were not run. "
    "Give `explorer.check` the Schedule or the passes, or use `relax-explorer record`."
)


def check(case: Case, monitor: Monitor) -> tuple[Verdict, History]:
    verdict, history = _judge(case, monitor)
    source = case.source
    if verdict.kind == "ok" and isinstance(source, Source) and source.size <= LARGEST_SCRIPT:
        lines = paste.clean_lines(source.content().decode(errors="replace"))
        if paste.find_definitions(lines) and paste.has_driver_code(lines):
            verdict = replace(verdict, message=verdict.message + SKIPPED_DRIVER)
    return verdict, history


def _judge(case: Case, monitor: Monitor) -> tuple[Verdict, History]:
    engine = RemoteEngine()
    with contextlib.closing(engine):
        history = History.start(
            engine,
            case.source,
            plan(case.source, case.passes, case.target, case.options),
            case.target,
            monitor,
        )
        if monitor.interrupted:
            raise KeyboardInterrupt
        if monitor.cancelled.is_set():
            raise WorkerLost
        timeline = Timeline(AnalysisCache(history.contents.archive), history.branch.steps)
        verdict = earliest_fault(timeline, engine.lost.cause if engine.lost else None)
        if verdict and verdict.kind == "error":
            verdict = locate(verdict, history, timeline, monitor)
            if _builds_threads_for_a_cpu(case, timeline):
                verdict = replace(verdict, guilty=None, message=f"{NEEDS_GPU}\n{verdict.message}")
        if verdict:
            return verdict, history
        with contextlib.closing(Bisection(case, history, timeline, monitor)) as bisection:
            return replace(bisection.judge(), builds=bisection.builds), history


def _builds_threads_for_a_cpu(case: Case, timeline: Timeline) -> bool:
    bound = (step.before for step in timeline.steps if step.name == known_passes.BIND_TARGET)
    kernels = (each.function for module in bound for each in module.entries if each.kind == "tir")
    return case.target in ("llvm", "cpu") and any(
        uses_threads(timeline.analyses.prim_func(each)) for each in kernels
    )
