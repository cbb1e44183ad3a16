"""Adds to a CPU's profile what keeps its costly kernels slow."""

from dataclasses import replace

from explorer.analysis.kernels.slowness import UNSCHEDULED, causes_of
from explorer.execution.build import Build
from explorer.execution.devices.cpu import use_all_cores
from explorer.execution.results import KernelTime, RunData

# A small kernel is rightly left to one thread, so below this share of the time only `unscheduled` is told.
COSTLY = 0.02


def with_causes(data: RunData, build: Build) -> RunData:
    whole, threads = sum(each.total_us for each in data.functions), use_all_cores()
    causes = {
        kernel.name: tuple(
            each
            for each in causes_of(build.kernel(kernel.name), threads)
            if each == UNSCHEDULED or (kernel.total_us or 0) >= COSTLY * whole
        )
        for kernel in data.kernels
        if (entry := build.lowered.entry(kernel.name)) and entry.kind == "tir"
    }

    def explained(kernels: tuple[KernelTime, ...]) -> tuple[KernelTime, ...]:
        return tuple(replace(each, causes=causes.get(each.name, ())) for each in kernels)

    functions = tuple(replace(each, kernels=explained(each.kernels)) for each in data.functions)
    return replace(data, kernels=explained(data.kernels), functions=functions)
