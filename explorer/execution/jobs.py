"""What a worker does for `workers`."""

from dataclasses import replace
from typing import Any

from explorer.compiler.compat.targets import make_target
from explorer.compiler.loadable import Loadable
from explorer.execution.devices import generated, registry
from explorer.execution.devices.records import DeviceStatus, KernelCode, Resources
from explorer.execution.observers.marks import KernelMarks
from explorer.execution.observers.stopwatch import Stopwatch
from explorer.execution.profiles import driven
from explorer.execution.results import RunData
from explorer.execution.run import Run
from explorer.execution.spec import RunRequest
from explorer.frontends.scripts.script_running import run_script
from explorer.model.errors import RunError, describe
from explorer.worker import Monitor

OVERHEAD = "Profiling waits for each kernel and slows every call, so the script's own timings are too high."


def survey(monitor: Monitor) -> list[DeviceStatus]:
    return registry.survey()


def target_of(monitor: Monitor, device: str) -> str:
    return str(registry.open_device(device).target)


def kernel_code(monitor: Monitor, source: Loadable, name: str, target: str) -> list[KernelCode]:
    return _generate(source.load()[0], name, target)


def all_kernel_code(
    monitor: Monitor, source: Loadable, targets: dict[str, str], assemble: bool
) -> dict[str, list[KernelCode] | str]:
    """For each kernel, its code for its target, or why there is none."""
    mod, found = source.load()[0], dict[str, list[KernelCode] | str]()
    for name, target in targets.items():
        monitor.progress(f"Generating code for {name}")
        try:
            found[name] = _generate(mod, name, target, assemble)
        except RunError as error:
            found[name] = str(error)
    return found


def kernel_resources(
    monitor: Monitor, source: Loadable, names: list[str], target: str
) -> dict[str, Resources]:
    """By each launch's name, for those that NVRTC has figures for."""
    mod, found = source.load()[0], dict[str, Resources]()
    for name in names:
        monitor.progress(f"Compiling {name}")
        found |= {each.name: each.resources for each in _generate(mod, name, target) if each.resources}
    return found


def _generate(mod: Any, name: str, target: str, assemble: bool = True) -> list[KernelCode]:
    try:
        return generated.generate(mod[name], name, make_target(target), assemble)
    except Exception as error:
        raise RunError(f"Generating code for {name} failed. {describe(error)}") from None


def run(monitor: Monitor, request: RunRequest) -> RunData:
    device = registry.open_device(request.device, bool(request.inputs.driver))
    monitor.mark((device.name,))
    return Run(request, device, monitor).perform()


def mark_kernels(monitor: Monitor, request: RunRequest) -> None:
    """Run again, waiting after each kernel, until one faults. The monitor's last mark then describes it."""
    run = Run(request, registry.open_device(request.device, bool(request.inputs.driver)), monitor)
    sites = run.build.sites

    def describe_mark(position: tuple[str, ...]) -> None:
        monitor.mark(
            tuple(f"{name}, which computes {sites.describe(sites.named[name][0])}" for name in position[1:])
        )

    if run.device.can_observe:
        code, build = run.device.code_of(run.build, run.build.snapshot(run.build.lowered)), run.build
        build.code[run.device] = code  # It replays no CUDA graph, in which nothing could be waited for.
        names = {site.kernel for site in sites.calls}
        marks = KernelMarks(names, replace(monitor, mark=describe_mark), run.device.synchronise)
        run.runner.run(request.inputs.driver or run.resolve(request.inputs).make(), [marks])


def profile_script(monitor: Monitor, path: str, args: list[str]) -> tuple[str | None, RunData]:
    """How the script failed, if it did, and the calls that it made of any VM."""
    stopwatch, notes = Stopwatch(), [OVERHEAD]
    with stopwatch.watching(every_vm=True):
        failure = run_script(monitor, path, args)
    if stopwatch.remote:
        notes.append("A VM on a remote device cannot be profiled.")
    data = driven.with_spans(RunData("", "", "", path, [], {}, {}, None), stopwatch.spans, notes)
    return failure, replace(data, notes=tuple(notes), driven=True)
