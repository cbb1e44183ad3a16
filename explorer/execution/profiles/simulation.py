"""What a run on the simulator saw, tied to the operators that the kernels compute."""

from dataclasses import replace

from explorer.analysis.kernels.effects import float_dtypes
from explorer.execution.build import Build
from explorer.execution.devices.simulated import Observations
from explorer.execution.results import KernelTime, Mismatch, RunData, TimedCall
from explorer.numerics.tolerance import Tolerance


def with_observations(data: RunData, build: Build, observed: Observations, notes: list[str]) -> RunData:
    sites = build.sites.first

    def computing(kernel: str) -> str:
        site = sites.get(kernel)
        return (
            f" The kernel computes {build.sites.describe(site)}."
            if site and build.sites.sources(site)
            else ""
        )

    hazards = [
        each if key == "result" else replace(each, message=each.message + computing(each.kernel))
        for key, each in observed.hazards.items()
    ]
    kernels = [
        KernelTime(
            name,
            calls,
            operators=build.sites.operators(sites[name]) if name in sites else (),
            accesses=tuple(observed.accesses.get(name, {}).values()),
            origins=build.sites.origins(build.sites.named[name]),
        )
        for name, calls in observed.calls.items()
    ]
    calls = [TimedCall(name, 0.0, build.sites.places([site])) for name, site in sites.items()]
    if observed.left_out:
        notes.append(
            f"Past the simulator's budget, the CPU computed {observed.left_out} of "
            f"{observed.calls.total()} calls."
        )
    compared = {name for name, expected, _ in observed.samples if expected.size}
    for names, note in (
        (
            [name for name in observed.sampled if name in compared],
            "Only a sample of the blocks of {} was simulated, and compared with the CPU's whole result.",
        ),
        (
            [name for name in observed.sampled if name not in compared],
            "Only part of {} was simulated: hazards were looked for there, but the result was not checked.",
        ),
        (observed.unfinished, "Simulating {} did not finish within the budget, so that was not checked."),
    ):
        if names:
            notes.append(note.format(", ".join(names)))
    mismatches = (
        Mismatch(
            f"In a sample of {name}, the simulator differs from the CPU: {found}.{computing(name)}", name
        )
        for name, expected, actual in observed.samples
        if (found := Tolerance().loosened(float_dtypes(build.kernel(name))).compare([expected], [actual]))
    )
    return replace(
        data,
        hazards=tuple(hazards),
        kernels=tuple(kernels),
        calls=tuple(calls),
        mismatch=next(mismatches, None),
    )
