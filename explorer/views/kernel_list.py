"""The kernels that a branch ends with: their calls, what they compute, and how they are launched."""

from dataclasses import dataclass
from typing import NamedTuple

from explorer.analysis.kernels.launches import launch_extents
from explorer.analysis.lineage import DEVICE_SUFFIX, BindingRef, Lineages
from explorer.analysis.origins import origins_of
from explorer.analysis.relax.notation import title
from explorer.execution.spec import runnable_step
from explorer.model import known_passes
from explorer.model.observations import DeviceSource
from explorer.model.origins import Origins
from explorer.model.trace import Entry, FunctionId
from explorer.views.workspace import BranchAnalysis


class LaunchShape(NamedTuple):
    name: str
    grid: list[str]
    block: list[str]


@dataclass(frozen=True)
class KernelListing:
    entry: Entry
    lineages: Lineages
    calls: list[BindingRef]
    sources: tuple[BindingRef, ...]
    launches: list[LaunchShape]

    @property
    def operators(self) -> list[str]:
        """Those of its first call."""
        values = map(self.lineages.value, self.lineages.sources_of(self.calls[:1]))
        return [title(value) for value in values if value]

    @property
    def origins(self) -> Origins:
        return origins_of(self.lineages, self.sources) if self.sources else ()


def list_kernels(branch: BranchAnalysis) -> list[KernelListing]:
    """The PrimFuncs of the last module that has Relax in it."""
    chain = branch.timeline.chain_at(len(branch.steps) - 1)
    lineages, module = Lineages.of(chain), branch.steps[last_whole_step(branch)].result
    launched: dict[str, dict[str, tuple[Entry, Entry]]] = {}
    for step in branch.steps:
        for entry in step.result.entries if step.name == known_passes.SPLIT_HOST_DEVICE else ():
            if DEVICE_SUFFIX.search(entry.name) and module.entry(entry.name) is None:
                host = step.result.entry(DEVICE_SUFFIX.sub("", entry.name)) or entry
                launched.setdefault(host.name, {})[entry.name] = entry, host
    return [
        KernelListing(
            entry,
            lineages,
            calls,
            lineages.sources_of(calls),
            [_launch(branch, *each) for each in launched.get(entry.name, {}).values()],
        )
        for entry in module.entries
        if entry.kind == "tir"
        for calls in [lineages.calls(entry.name) if chain.states else []]
    ]


def last_whole_step(branch: BranchAnalysis) -> int:
    """The last one before a build takes the kernels away to lower them."""
    chain = branch.timeline.chain_at(len(branch.steps) - 1)
    return chain.states[-1].step if chain.states else runnable_step(branch.record, len(branch.steps) - 1)


def _launch(branch: BranchAnalysis, entry: Entry, host: Entry) -> LaunchShape:
    extents = launch_extents(*(branch.analyses.prim_func(each.function) for each in (host, entry)))
    grid, block = ([extents.get(f"{tag}.{axis}", "1") for axis in "xyz"] for tag in ("blockIdx", "threadIdx"))
    return LaunchShape(entry.name, grid, block)


def built_sources(branch: BranchAnalysis, kernel: Entry) -> list[DeviceSource]:
    """What was generated for a GPU from this very form of a kernel, by the first build that took it."""

    def later_builds() -> list[tuple[set[FunctionId], tuple[DeviceSource, ...]]]:
        builds, taken = [], set[FunctionId]()
        for step in branch.steps[last_whole_step(branch) :]:
            if not step.before.has_relax:
                taken |= {entry.function for entry in step.before.entries}
            if sources := step.observed.sources:
                builds.append((taken, sources))
                taken = set()
        return builds

    builds = branch.analyses.once(("builds", branch.id), later_builds)
    return next((list(sources) for taken, sources in builds if kernel.function in taken), [])
