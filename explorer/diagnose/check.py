"""Applies the passes, builds, runs, and reports the earliest fault."""

import contextlib
import json
from dataclasses import replace
from typing import Any

from explorer.analysis.kernels.effects import uses_threads
from explorer.analysis.origins import origin_at
from explorer.analysis.timeline import Timeline
from explorer.compiler.history import History, plan
from explorer.compiler.loadable import Loadable
from explorer.compiler.remote import RemoteEngine
from explorer.diagnose.case import Case
from explorer.diagnose.inquiry import Inquiry, Report
from explorer.diagnose.stages import imports, kernels, outputs, passes
from explorer.diagnose.stages.locate import locate
from explorer.diagnose.verdict import IMPORT, Fact, Verdict
from explorer.frontends.files import LARGEST_SCRIPT, ImportFailure
from explorer.frontends.source import KeptModel, Source, keeping_model, with_model_as_file
from explorer.frontends.tvmscript import paste
from explorer.model import ir
from explorer.model.errors import Cancelled
from explorer.model.trace import Module
from explorer.worker import Monitor, WorkerLost

CPU_TARGETS = (None, "llvm", "cpu")
DEFAULT_CPU, DEFAULT_GPU = "llvm", "cuda"
CHECKER = "explorer.diagnose.checker:Checker"


def check(case: Case, monitor: Monitor, report: Report = lambda _: None) -> tuple[Verdict, History]:
    """`report` is given each stage's facts as it ends. After an interrupt, the verdict has those so far."""
    source, unsaved = with_model_as_file(case.source)
    case = replace(case, source=keeping_model(source))
    with contextlib.ExitStack() as engines:
        try:
            inquiry, lost = _start(case, monitor, report, engines)
        except ImportFailure as failure:
            return imports.failed_import(failure, source, monitor)
        inquiry.history.source, preface = source, list[Fact]()
        if (
            chosen := case.target in CPU_TARGETS
            and not isinstance(lost, Cancelled)
            and _gpu_target(inquiry, case)
        ):
            engines.close()
            preface.append(chosen[1])
            inquiry, lost = _start(replace(case, target=chosen[0]), monitor, report, engines)
        try:
            if isinstance(lost, Cancelled):
                raise lost
            if unsaved:
                inquiry.establish(Fact("model-unsaved", reason=unsaved), is_open=case.expected is None)
            verdict = _judge(inquiry, lost)
        except (Cancelled, KeyboardInterrupt) as stop:
            monitor.interrupted |= isinstance(stop, KeyboardInterrupt)
            verdict = inquiry.suspected or Verdict("inconclusive", tuple(inquiry.established))
            verdict = replace(verdict, facts=(Fact("interrupted"), *verdict.facts))
    if not verdict.is_fault and _has_driver_code(case.source):
        preface.append(Fact("driver-code-skipped"))
    name = verdict.guilty and (
        IMPORT if verdict.stage == IMPORT else passes.typed_name(inquiry.timeline.steps, verdict)
    )
    return inquiry.conclude(verdict).adding(*preface, pass_name=name), inquiry.history


def _start(
    case: Case, monitor: Monitor, report: Report, engines: contextlib.ExitStack
) -> tuple[Inquiry, WorkerLost | Cancelled | None]:
    """Trace the passes and the build. A crash counts only if the same pass crashes a second time."""
    target, crashed_in = case.target or DEFAULT_CPU, list[str]()
    while True:
        engine = engines.enter_context(contextlib.closing(RemoteEngine()))
        history = History.start(
            engine, case.source, plan(case.source, case.passes, target, case.options), target, monitor
        )
        lost = Cancelled() if monitor.interrupted or monitor.cancelled.is_set() else engine.lost
        if not isinstance(lost, WorkerLost) or lost.cause != "crash":
            break
        name = next(step.name for step in reversed(history.branch.steps) if step.error)
        if name in crashed_in:
            break
        if len(crashed_in) == 2:
            raise WorkerLost("crash", f"The worker was lost three times, each time in another pass. {lost}")
        crashed_in.append(name)
    sent = replace(
        case,
        target=target,
        passes=None,
        source=case.source if isinstance(case.source, KeptModel) else Source(""),
    )
    held = engine.worker.hold(CHECKER, lambda: (sent,))

    def checker(monitor: Monitor) -> Any:
        engine.host(monitor)  # It has the modules that the checker builds.
        return held(monitor)

    return Inquiry(replace(case, target=target), history, checker, monitor, report), lost


def _judge(inquiry: Inquiry, lost: WorkerLost | None) -> Verdict:
    timeline, verdict = (
        inquiry.timeline,
        passes.earliest_fault(inquiry.timeline, lost.cause if lost else None),
    )
    inquiry.suspected = verdict
    if wrong := imports.judge_import(inquiry):
        return wrong
    if verdict and verdict.kind == "error":
        verdict = locate(verdict, inquiry.history, timeline, inquiry.monitor)
        if inquiry.case.target in CPU_TARGETS and _binds_threads(timeline):
            verdict = replace(
                verdict, guilty=None, facts=(Fact("needs-gpu"), Fact("quote", text=verdict.reason))
            )
    # The simulation comes first, since a bad access would make any comparison one of garbage.
    verdict = verdict or kernels.judge_kernels(inquiry) or outputs.judge_outputs(inquiry)
    if verdict is None:
        return Verdict("inconclusive" if inquiry.is_open else "ok", tuple(inquiry.established))
    if verdict.kind == "timeout" and inquiry.established:
        verdict = verdict.adding(Fact("before-that"), *inquiry.established)
    if verdict.function is None:
        return verdict
    module = timeline.steps[0 if verdict.in_input else verdict.step or 0].result
    origin = origin_at(timeline, module, verdict.function, verdict.variable)
    if origin is None:
        return verdict
    return verdict.adding(
        Fact("origin", binding=verdict.binding, origin=origin),
        Fact("source-line", origin=origin),
        origin=origin,
    )


def _gpu_target(inquiry: Inquiry, case: Case) -> tuple[str, Fact] | None:
    """A kernel that was printed in the middle of a build keeps its target, whatever it is built for next."""
    timeline = inquiry.timeline
    module = timeline.steps[0].result
    for entry in () if module.has_relax else module.entries:
        kernel = timeline.analyses.kernel(entry)
        with contextlib.suppress(ValueError):
            target = json.loads((kernel and ir.attribute(kernel, "target")) or "{}")
            if "gpu" in target.get("keys", ()):
                return target["kind"], Fact("own-target", kernel=entry.name, target=target["kind"])
    if case.target is None and _binds_threads(timeline):
        return DEFAULT_GPU, Fact("chosen-target", target=DEFAULT_GPU)
    return None


def _binds_threads(timeline: Timeline) -> bool:
    built: Module | None = next(
        (s.before for s in timeline.steps if s.action and s.action.kind == "build"), None
    )
    found = (each.function for each in built.entries if each.kind == "tir") if built else ()
    return any(uses_threads(timeline.analyses.prim_func(each)) for each in found)


def _has_driver_code(source: Loadable) -> bool:
    if not isinstance(source, Source) or isinstance(source, KeptModel) or source.size > LARGEST_SCRIPT:
        return False
    return paste.Paste(source.content().decode("utf-8-sig", errors="replace")).has_driver_code()
