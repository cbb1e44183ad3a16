"""Finds the schedule that a pass gave a kernel. It counts only if replaying it gives the pass's output."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tvm.s_tir import dlight

from explorer.compiler.compat.targets import is_gpu, make_target
from explorer.compiler.kernel_edits import FoundSchedule
from explorer.compiler.passes import catalog, schedules
from explorer.compiler.passes.cpu.rows import cpu_rules
from explorer.compiler.passes.cpu.tiles import Rule
from explorer.compiler.passes.kernel_actions import SCHEDULED
from explorer.model import known_passes
from explorer.model.errors import InputError


def find_schedule(
    before: Any, after: Any, kernel: str, name: str, target_text: str | None, facts: Mapping[str, Any]
) -> FoundSchedule:
    """`facts` has what was seen while the pass `name` ran."""
    start, result = schedules.alone(before, kernel), schedules.alone(after, kernel)["main"]
    target = facts.get("target") or make_target(target_text or "cuda")
    if name not in (known_passes.DLIGHT, known_passes.SCHEDULE_FOR_CPU, known_passes.APPLY_DATABASE):
        raise InputError(f"{name} keeps no record of the primitives that it applies.")
    if start["main"].attrs.get(SCHEDULED) and name != known_passes.APPLY_DATABASE:
        return FoundSchedule("", f"{kernel} was already marked as scheduled, so no rule was tried.")
    if name == known_passes.APPLY_DATABASE and not result.attrs.get(SCHEDULED):
        return FoundSchedule("", f"The database has no tuning record for {kernel}.")
    if name == known_passes.SCHEDULE_FOR_CPU:
        if not result.attrs.get(SCHEDULED):
            return FoundSchedule("", f"{name} left {kernel} as it was.")
        facts = {"rules": cpu_rules()}
    search = _of_databases if name == known_passes.APPLY_DATABASE else _of_rules
    with target:
        for trace, about in search(before, kernel, target, facts):
            steps = list(schedules.primitives(start, trace)) if trace is not None else []
            replayed = steps[-1].after if steps else start
            if schedules.same(_bare(replayed["main"]), _bare(result)):
                return FoundSchedule("\n".join(each.code for each in steps), about)
    raise InputError(f"No schedule that could be found gives what {name} made of {kernel}.")


def _bare(kernel: Any) -> Any:
    return kernel.without_attr(SCHEDULED)


def _of_rules(mod: Any, kernel: str, target: Any, facts: Mapping[str, Any]) -> Iterator[tuple[Any, str]]:
    side, usual = (dlight.gpu, catalog.GPU_RULES) if is_gpu(target) else (dlight.cpu, catalog.CPU_RULES)
    outcomes: dict[str, list[str]] = {"would also apply": [], "declined": [], "would raise": []}
    trace, winner = None, None
    for rule in (rules := facts.get("rules") or [getattr(side, each)() for each in usual]):
        name = getattr(rule, "__name__", type(rule).__name__)
        try:
            made = rule.apply(mod[kernel], target, False)
        except Exception:
            outcomes["would raise"].append(name)
            continue
        if made is not None and winner is None:
            trace, winner = (made if schedules.is_schedule(made) else made[0]).trace, name
        else:
            outcomes["declined" if made is None else "would also apply"].append(name)
    whose = "The CPU's" if any(isinstance(each, Rule) for each in rules) else "DLight's"
    lead = f"{whose} {winner} rule scheduled {kernel}." if winner else f"No rule of DLight's took {kernel}."
    yield (
        trace,
        " ".join([lead, *(f"{', '.join(names)} {verb}." for verb, names in outcomes.items() if names)]),
    )


def _of_databases(mod: Any, kernel: str, target: Any, facts: Mapping[str, Any]) -> Iterator[tuple[Any, str]]:
    from tvm.s_tir import meta_schedule

    databases = [(facts["database"], "")] if facts.get("database") is not None else []
    if (folder := facts.get("work_dir")) and Path(folder, "database_workload.json").exists():
        databases.append((meta_schedule.database.JSONDatabase(work_dir=folder), f" in {folder}"))
    workload = meta_schedule.tune_context._normalize_mod(mod[kernel])
    for database, where in databases:
        with contextlib.suppress(RuntimeError):
            if record := database.query_tuning_record(workload, target, kernel):
                seconds = [float(each) for each in record.run_secs or ()]
                timed = f", which was timed at {sum(seconds) / len(seconds) * 1e6:.4g} µs" if seconds else ""
                yield record.trace, f"MetaSchedule gave {kernel} the best tuning record{where}{timed}."
