"""Reads MetaSchedule's database."""

import re
import statistics
from typing import Any

from tvm.s_tir import meta_schedule

from explorer.compiler.compat import release
from explorer.compiler.compat.targets import make_target
from explorer.compiler.passes import schedules
from explorer.compiler.passes.cpu.blocks import nodes_in
from explorer.compiler.passes.cpu.machine import fixed
from explorer.compiler.passes.kernel_actions import SCHEDULED
from explorer.execution.results import KernelTime
from explorer.model.errors import InputError, describe
from explorer.optimizer.goal import Task, TuningTrial
from explorer.worker import Monitor

MOST_KERNELS = 6
# A kernel below this share of the time is not worth a trial.
WORTH_TUNING = 0.03
# MetaSchedule records a failed trial with a time above this.
FAILED_SECONDS = 1e9
MOST_NAMED = 3


def open_database(folder: str) -> Any:
    try:
        return meta_schedule.database.JSONDatabase(work_dir=folder)
    except Exception as error:
        raise InputError(
            f"TVM {release.VERSION} cannot read the tuning database in {folder}. It may be another "
            f"release's; if so, choose another folder. {describe(error).splitlines()[0]}"
        ) from None


def microseconds_of(seconds: Any) -> float | None:
    mean = statistics.fmean(map(float, seconds)) if seconds else FAILED_SECONDS
    return mean * 1e6 if mean < FAILED_SECONDS else None


def code_of(trace: Any) -> str:
    """Return a trial's schedule without the lines that only say how it was chosen."""
    lines = schedules.traced_code(trace).splitlines()
    used = set(re.findall(r"\bv\d+\b", " ".join(line.partition("sch.")[2] for line in lines)))
    is_idle = re.compile(r"(v\d+) = sch\.sample_categorical|sch\.enter_postproc")
    return "\n".join(line for line in lines if not (found := is_idle.match(line)) or found[1] in used)


def costliest(task: Task) -> tuple[dict[str, tuple[Any, KernelTime]], list[str]]:
    """Return the workloads to tune by their kernels' names, and the costly kernels that cannot be tuned."""
    kernels = {str(name.name_hint): each for name, each in task.kernels.load()[0].functions.items()}
    whole, symbolic = sum(each.total_us or 0 for each in task.times), []
    found: dict[str, tuple[Any, KernelTime]] = {}
    for time in task.times:
        kernel = kernels.get(time.name)
        if kernel is None or kernel.attrs.get(SCHEDULED) or (time.total_us or 0) < WORTH_TUNING * whole:
            continue
        shapes = [shape for *_, shape in release.kernel_params(kernel)]
        if any(shape is None or None in map(fixed, shape) for shape in shapes):
            symbolic.append(time.name)
        elif len(found) < MOST_KERNELS:
            found[time.name] = meta_schedule.tune_context._normalize_mod(kernel), time
    return found, symbolic


def trials_of(database: Any, workload: Any, name: str, target: Any = None) -> list[tuple[TuningTrial, Any]]:
    """Return a kernel's trials with their traces, in the order in which they were made if that is known."""
    if not database.has_workload(workload):
        return []
    found = []
    for record in database.get_top_k(database.commit_workload(workload), len(database) or 1):
        is_ours = target is None or _machine(record.target) == _machine(target)
        if is_ours and (time := microseconds_of(record.run_secs)):
            found.append((TuningTrial(name, time, code_of(record.trace)), record.trace))
    return found


def _machine(target: Any) -> tuple[str, ...]:
    return target.kind.name, *(str(target.attrs.get(key, "")) for key in ("mcpu", "arch"))


def read_for(monitor: Monitor, task: Task) -> list[TuningTrial]:
    database, target = open_database(task.folder), make_target(task.target)
    kernels = costliest(task)[0].items()
    return [trial for name, (mod, _) in kernels for trial, _ in trials_of(database, mod, name, target)[::-1]]


def read_all(monitor: Monitor, folder: str) -> list[TuningTrial]:
    monitor.progress("Reading the tuning database")
    database = open_database(folder)
    workloads = dict.fromkeys(each.workload for each in database.get_all_tuning_records())
    named = {f"{at}. {_name_of(each.mod)}": each.mod for at, each in enumerate(workloads, 1)}
    return [trial for name, mod in named.items() for trial, _ in trials_of(database, mod, name)[::-1]]


def _name_of(workload: Any) -> str:
    """A database keeps no kernel's name, so it goes by its blocks and the shape of its result."""
    kernel = next(iter(workload.functions.values()))
    blocks = (str(each.name_hint) for each in nodes_in(kernel.body) if hasattr(each, "iter_vars"))
    names = [each for each in dict.fromkeys(blocks) if each != "root"]
    shape = "×".join(str(fixed(each) or "?") for each in release.kernel_params(kernel)[-1][3] or ())
    return f"{', '.join(names[:MOST_NAMED])}{', …' if names[MOST_NAMED:] else ''} [{shape}]"
