"""Optimizing a branch, and the trials of its tuning."""

import contextlib
import difflib
import re
from dataclasses import replace

from explorer.compiler.history import last_outer, plan
from explorer.frontends.source import model_file
from explorer.model.errors import InputError
from explorer.optimizer import tuning
from explorer.optimizer.goal import Goal, Optimization, TuningTrial
from explorer.optimizer.search import Search
from explorer.protocol import optimizing as protocol
from explorer.protocol.location import BranchStep
from explorer.protocol.messages import Done
from explorer.views import optimize_text
from explorer.views.replies.editing import moved_to, switch_to
from explorer.views.replies.runs import inputs_of, keep, report_of
from explorer.views.session import Run, Session, handles
from explorer.views.workspace import BranchAnalysis
from explorer.worker import Monitor

BRANCH = "optimized"
# TVM numbers a schedule's variables, so one more step renames all that follow.
NUMBERED = re.compile(r"\b([blv])\d+\b")


@handles
def optimize_branch(session: Session, request: protocol.OptimizeBranch, monitor: Monitor) -> BranchStep:
    history, branch = switch_to(session, request.branch), session.branch(request.branch)
    builds = (action.base for action in branch.actions if action.kind == "build")
    start = next(builds, last_outer(branch.steps))
    source = (None if start else model_file(history.source)) or branch.spec(start, monitor).source
    try:
        seconds = float(request.seconds or 0)
    except ValueError:
        raise InputError(f"Tuning takes a number of seconds, and {request.seconds!r} is not one.") from None
    function, inputs = None if request.driver else request.function or None, inputs_of(session, request)
    goal = Goal(source, request.device, None, inputs, function, seconds, request.database.strip() or None)
    session.tuning = []
    with contextlib.closing(Search(goal, monitor)) as search:
        found = search.optimize(session.tuning)
    requests = [(replace(action, base=0), None) for action in found.actions]
    history.switch(branch.name)
    history.apply_as_one([*requests, *plan(None, [], found.target, "{}")], start, monitor, BRANCH)
    made = session.workspace.branch()
    if failed := next((step for step in reversed(made.steps) if step.error), None):
        moved_to(session, 0)
        raise InputError(f"{failed.name} did not finish in the new branch. {failed.error}")
    step = made.actions[-1].base
    show_optimized(session, made, step, found)
    return moved_to(session, step)


def show_optimized(session: Session, branch: BranchAnalysis, step: int, found: Optimization) -> None:
    """Make an optimization's last run the session's latest."""
    report = report_of(run := Run(branch, step, found.run), None)
    report.speed_up = optimize_text.speed_up(found)
    report.agreement, *report.optimized = optimize_text.sentences(found)
    report.rules, report.advice, session.tuning = found.rules, None, list(found.trials)
    keep(session, run, report)


@handles
def open_tuning(session: Session, request: protocol.OpenTuning, monitor: Monitor) -> Done:
    if not (trials := tuning.read_folder(request.folder.strip(), monitor)):
        raise InputError(f"The database in {request.folder} has no trial that was timed.")
    session.tuning = trials
    return Done()


def _by_kernel(session: Session) -> dict[str, list[TuningTrial]]:
    found: dict[str, list[TuningTrial]] = {}
    for trial in list(session.tuning):
        found.setdefault(trial.kernel, []).append(trial)
    return found


@handles
def tuned_kernels(session: Session, request: protocol.GetTuning, _: Monitor) -> list[protocol.TunedKernel]:
    return [
        protocol.TunedKernel(
            name,
            times := [each.microseconds for each in trials],
            next((at for at, each in enumerate(trials) if each.is_start), None),
            times.index(min(times)),
        )
        for name, trials in _by_kernel(session).items()
    ]


@handles
def tuning_trial(session: Session, request: protocol.GetTuningTrial, _: Monitor) -> protocol.TrialBesideBest:
    trials = _by_kernel(session).get(request.kernel, [])
    if not (0 <= request.trial < len(trials) and 0 <= request.best < len(trials)):
        raise InputError("That trial is of an earlier tuning.")
    own, best = (trials[at].code.splitlines() for at in (request.trial, request.best))
    unnumbered = ([NUMBERED.sub(r"\1", line) for line in side] for side in (own, best))
    same = difflib.SequenceMatcher(None, next(unnumbered), next(unnumbered), False).get_matching_blocks()

    def lines(side: list[str], which: int) -> list[protocol.ScheduleLine]:
        shared = {block[which] + at for block in same for at in range(block.size)}
        return [protocol.ScheduleLine(text, at not in shared) for at, text in enumerate(side)]

    return protocol.TrialBesideBest(lines(own, 0), lines(best, 1))
