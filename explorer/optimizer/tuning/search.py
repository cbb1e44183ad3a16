"""What a worker does to tune: first the rules' own choices, and then MetaSchedule's whole space."""

import contextlib
import importlib
import json
import logging
import math
import statistics
import time
from collections.abc import Sequence
from typing import Any

import msgspec
import tvm
from tvm.s_tir import dlight, meta_schedule

from explorer.analysis.lenses.vocabulary import listed
from explorer.compiler.compat.targets import is_gpu, make_target
from explorer.compiler.passes import schedules
from explorer.compiler.passes.catalog import GPU_RULES
from explorer.compiler.passes.cpu.rows import cpu_rules
from explorer.execution.devices.cpu import use_all_cores
from explorer.model.errors import describe
from explorer.optimizer.goal import Task, TuningTrial
from explorer.optimizer.tuning.measuring import builder_and_runner, derived_object
from explorer.optimizer.tuning.records import code_of, costliest, microseconds_of, open_database, trials_of
from explorer.worker import Monitor

# A short tuning is spent on fewer kernels, so that each gets about this long.
SECONDS_PER_KERNEL = 10
RULE_TRIALS = 24
TRIALS_PER_ROUND = 4
POPULATION = 64
FINALISTS, FINAL_ROUNDS = 2, 3
# A schedule has to be this much faster than the rules' to replace it, since less may be noise.
CLEARLY_FASTER = 0.97


class _Tuner:
    def __init__(self, monitor: Monitor, task: Task) -> None:
        logging.getLogger(meta_schedule.__name__).setLevel(logging.CRITICAL)
        self.monitor, self.task, self.deadline = monitor, task, time.monotonic() + task.seconds
        self.target, self.database = _for_meta_schedule(make_target(task.target)), open_database(task.folder)
        self.kernels, self.symbolic = costliest(task)
        self.builder, self.runner, self.timer = builder_and_runner(task)
        self.codes: set[tuple[str, str]] = set()

    def by_rules(self, mod: Any, tunable: bool = False) -> Any:
        """Return the schedule that the rules give, or one that has done nothing."""
        rules = [getattr(dlight.gpu, each)() for each in GPU_RULES] if is_gpu(self.target) else cpu_rules()
        with self.target:
            made = (rule.apply(mod["main"], self.target, tunable) for rule in rules)
            return next(filter(None, made), None) or tvm.s_tir.Schedule(mod)

    def measure(self, name: str, sch: Any) -> Any:
        """Return the runner's seconds, or None if the schedule fails."""
        if self.timer:
            self.timer.kernel = name
        (built,) = self.builder.build([meta_schedule.builder.BuilderInput(sch.mod, self.target)])
        if built.error_msg:
            return None
        kind = "cpu" if self.target.kind.name == "llvm" else self.target.kind.name
        given = meta_schedule.runner.RunnerInput(built.artifact_path, kind, _arguments(sch.mod))
        return self.runner.run([given])[0].result().run_secs

    def keep(self, name: str, sch: Any, seconds: Any, is_start: bool = False) -> None:
        code, mod = code_of(sch.trace), self.kernels[name][0]
        if not (microseconds := microseconds_of(seconds)):
            return
        if (name, code) not in self.codes:
            workload = self.database.commit_workload(mod)
            record = meta_schedule.database.TuningRecord(
                sch.trace, workload, seconds, self.target, _arguments(mod)
            )
            self.database.commit_tuning_record(record)
        elif not is_start:
            return
        self.codes.add((name, code))
        self.monitor.deliver(msgspec.json.encode(TuningTrial(name, microseconds, code, is_start)))
        left = max(self.deadline - time.monotonic(), 0)
        self.monitor.progress(f"Tuning {name}: {len(self.codes)} trials, {left:.0f} s left")

    def search(self, name: str, space: Any, strategy: Any, trials: int, until: float, **more: Any) -> None:
        """Let MetaSchedule try schedules of one kernel, until it has no more or the time is up."""
        if self.timer:
            self.timer.kernel = name
        context = meta_schedule.TuneContext(
            self.kernels[name][0],
            target=self.target,
            space_generator=space,
            search_strategy=strategy,
            task_name=name,
            logger=logging.getLogger(meta_schedule.__name__),
            num_threads=1,
        )
        learning = [meta_schedule.measure_callback.UpdateCostModel()]
        try:
            meta_schedule.tune.tune_tasks(
                tasks=[context],
                task_weights=[1.0],
                work_dir=self.task.folder,
                max_trials_global=trials,
                builder=self.builder,
                runner=self.runner,
                database=self.database,
                measure_callbacks=[*learning, _Keeper(self, name, until)],
                task_scheduler="round-robin",
                **more,
            )
        except Exception:
            if time.monotonic() < until:
                raise

    def turns(self, share: float) -> list[tuple[str, float]]:
        """Share that much of the time that is left among the kernels, by what they cost."""
        costs = {name: time.total_us or 0 for name, (_, time) in self.kernels.items()}
        until, seconds = (now := time.monotonic()), share * (self.deadline - now)
        return [(name, until := until + seconds * cost / sum(costs.values())) for name, cost in costs.items()]


@derived_object
class _Keeper(meta_schedule.measure_callback.PyMeasureCallback):
    def __init__(self, tuner: _Tuner, name: str, until: float) -> None:
        self.tuner, self.name, self.until = tuner, name, until

    def apply(self, _: Any, task: int, candidates: Sequence[Any], built: Any, results: Sequence[Any]) -> None:
        for candidate, result in zip(candidates, results, strict=True):
            self.tuner.keep(self.name, candidate.sch, result.run_secs)
        if time.monotonic() >= self.until:
            raise TimeoutError  # MetaSchedule counts trials, and has no limit on time.


def _arguments(mod: Any) -> Any:
    return meta_schedule.arg_info.ArgInfo.from_prim_func(mod["main"])


def _for_meta_schedule(target: Any) -> Any:
    """It asks a target for limits that a build does without."""
    spec = json.loads(str(target))
    if not is_gpu(target):
        return tvm.target.Target({"num-cores": use_all_cores()} | spec)
    limits = {"max_threads_per_block": spec.get("max_num_threads"), "max_shared_memory_per_block": 2**14}
    with contextlib.suppress(Exception):  # Not every kind of target has them.
        return tvm.target.Target(limits | spec)
    return target


def tune(monitor: Monitor, task: Task) -> list[str]:
    """Add trials to the database for the task's seconds. Return what the user should know."""
    monitor.progress("Loading MetaSchedule")
    importlib.import_module("tvm.s_tir.tensor_intrin")  # It takes seconds, which are not the tuning's.
    tuner, notes = _Tuner(monitor, task), []
    tuner.kernels = dict([*tuner.kernels.items()][: math.ceil(task.seconds / SECONDS_PER_KERNEL)])
    if tuner.symbolic:
        notes.append(f"MetaSchedule needs fixed sizes, so it left {listed(tuner.symbolic, 3)}. Give `dims`.")
    for name, (mod, _) in list(tuner.kernels.items()):
        tuner.codes |= {(name, each.code) for each, _ in trials_of(tuner.database, mod, name, tuner.target)}
        seconds = tuner.measure(name, start := tuner.by_rules(mod))
        tuner.keep(name, start, seconds, is_start=True)
        if not seconds:
            notes.append(f"{name} could not be timed by itself, so it was not tuned.")
            del tuner.kernels[name]
    try:
        for name, until in () if is_gpu(tuner.target) else tuner.turns(0.6):
            choices = meta_schedule.space_generator.ScheduleFn(
                lambda sch: tuner.by_rules(sch.mod, tunable=True), [], [], {}
            )
            tuner.search(
                name, choices, "replay-func", RULE_TRIALS, until, num_trials_per_iter=1, cost_model="random"
            )
        for name, until in tuner.turns(1.0):
            if time.monotonic() < until:
                evolution = meta_schedule.search_strategy.EvolutionarySearch(
                    population_size=POPULATION, init_min_unmeasured=2 * TRIALS_PER_ROUND
                )
                tuner.search(
                    name, "post-order-apply", evolution, 2**20, until, num_trials_per_iter=TRIALS_PER_ROUND
                )
    except Exception as error:
        notes.append(f"MetaSchedule stopped early. {describe(error).splitlines()[0]}")
    return notes


def winners(monitor: Monitor, task: Task) -> dict[str, str]:
    """Time each kernel's best records again, in turn with the rules' schedule. Return those that beat it."""
    tuner, found = _Tuner(monitor, task), {}
    for name, (mod, _) in tuner.kernels.items():
        monitor.progress(f"Timing the best schedules of {name} again")
        finalists = [tuner.by_rules(mod)]
        for _, trace in trials_of(tuner.database, mod, name, tuner.target)[:FINALISTS]:
            trace.apply_to_schedule(sch := tvm.s_tir.Schedule(mod), remove_postproc=False)
            finalists += [] if schedules.same(sch.mod, finalists[0].mod) else [sch]
        samples = [list[float]() for _ in finalists]
        for _ in range(FINAL_ROUNDS if finalists[1:] else 0):
            if tuner.timer:
                tuner.timer.known.clear()
            for sch, own in zip(finalists, samples, strict=True):
                own.append(microseconds_of(tuner.measure(name, sch)) or float("inf"))
        times = [statistics.median(each or [0.0]) for each in samples]
        if min(times) < CLEARLY_FASTER * times[0]:
            found[name] = schedules.readable_code(mod, finalists[times.index(min(times))].trace)
    return found
