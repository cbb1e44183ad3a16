"""What a run on the simulator saw, tied to the operators that the kernels compute."""

from dataclasses import replace

from explorer.devices.simulated import Observations
from explorer.running import inspection, tolerance
from explorer.running.program import Program
from explorer.running.results import KernelTime, Mismatch, RunData, TimedCall


def with_observations(data: RunData, program: Program, observed: Observations, notes: list[str]) -> RunData:
    sites = {site.kernel: site for site in reversed(program.sites)}

    def computing(kernel: str) -> str:
        site = sites.get(kernel)
        return f" The kernel computes {program.describe(site)}." if site and program.sources(site) else ""

    hazards = [
        each if key == "result" else replace(each, message=each.message + computing(each.kernel))
        for key, each in observed.hazards.items()
    ]
    kernels = [
        KernelTime(
            name,
            calls,
            operators=program.operators(sites[name]) if name in sites else (),
            accesses=tuple(observed.accesses.get(name, {}).values()),
            origins=program.origins(site for site in program.sites if site.kernel == name),
        )
        for name, calls in observed.calls.items()
    ]
    calls = [
        TimedCall(
            name, 0.0, tuple(program.place(ref.function, ref.variable) for ref in program.sources(site))
        )
        for name, site in sites.items()
    ]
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
    allowed = inspection.tolerance_of(program)
    mismatches = (
        Mismatch(
            f"In a sample of {name}, the simulator differs from the CPU: {reason}.{computing(name)}", name
        )
        for name, expected, actual in observed.samples
        if (reason := tolerance.compare([expected], [actual], allowed).reason)
    )
    return replace(
        data,
        hazards=tuple(hazards),
        kernels=tuple(kernels),
        calls=tuple(calls),
        mismatch=next(mismatches, None),
    )
