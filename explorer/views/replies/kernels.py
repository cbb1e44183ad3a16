"""Each kernel's place in the compile, and its generated code."""

from explorer.analysis.kernels.effects import uses_threads
from explorer.analysis.kernels.launches import launch_extents
from explorer.analysis.lineage import DEVICE_SUFFIX, Lineages
from explorer.compiler.kernel_edits import site_of
from explorer.devices.records import KernelCode
from explorer.model import known_passes
from explorer.model.errors import InputError
from explorer.model.trace import Entry, FunctionId
from explorer.protocol.kernels import GenerateCode, GetKernels, KernelSummary, Launch
from explorer.running import launch
from explorer.views.replies.lineage import MOST_SOURCES, origin_rows, source_binding
from explorer.views.session import Session, asked_of_branch, handles
from explorer.views.workspace import BranchAnalysis
from explorer.worker import Monitor

asked_of_branch(lambda branch: [GetKernels(branch.id)])


@handles
def kernels(session: Session, request: GetKernels, _: Monitor) -> list[KernelSummary]:
    """The PrimFuncs of the last module that has Relax in it."""
    branch = session.branch(request.branch)
    chain = branch.timeline.chain_at(len(branch.steps) - 1)
    lineages, module = Lineages.of(chain), branch.steps[last_whole_step(branch)].result
    launched: dict[str, dict[str, tuple[Entry, Entry]]] = {}
    for step in branch.steps:
        for entry in step.result.entries if step.name == known_passes.SPLIT_HOST_DEVICE else ():
            if DEVICE_SUFFIX.search(entry.name) and module.entry(entry.name) is None:
                host = step.result.entry(DEVICE_SUFFIX.sub("", entry.name)) or entry
                launched.setdefault(host.name, {})[entry.name] = entry, host
    found = []
    for entry in module.entries:
        if entry.kind == "tir":
            calls = lineages.calls(entry.name) if chain.states else []
            sources = lineages.sources_of(calls)
            found.append(
                KernelSummary(
                    entry.name,
                    len(calls),
                    [source_binding(lineages, ref) for ref in sources[:MOST_SOURCES]],
                    len(sources[MOST_SOURCES:]),
                    _before_scheduling(branch, entry.name),
                    entry.function,
                    target_of(branch, entry.name) if branch.target is None else str(branch.target_kind),
                    [_launch(branch, *each) for each in launched.get(entry.name, {}).values()],
                    origin_rows(lineages, sources) if sources else [],
                )
            )
    return found


@handles
def generate_code(session: Session, request: GenerateCode, monitor: Monitor) -> list[KernelCode]:
    branch = session.branch(request.branch)
    source = branch.history.export(branch.record, last_whole_step(branch), monitor, only_tir=True)
    return launch.kernel_code(source, request.kernel, target_of(branch, request.kernel), monitor)


def last_whole_step(branch: BranchAnalysis) -> int:
    """The last one before a build takes the kernels away to lower them."""
    chain = branch.timeline.chain_at(len(branch.steps) - 1)
    return (
        chain.states[-1].step if chain.states else launch.runnable_step(branch.record, len(branch.steps) - 1)
    )


def target_of(branch: BranchAnalysis, kernel: str) -> str:
    """A branch that builds nothing is taken to be for CUDA if the kernel has threads."""
    entry = branch.steps[last_whole_step(branch)].result.entry(kernel)
    if entry is None or entry.kind != "tir":
        raise InputError(f"This branch ends with no kernel named {kernel}.")
    return branch.target or ("cuda" if uses_threads(branch.analyses.prim_func(entry.function)) else "llvm")


def _before_scheduling(branch: BranchAnalysis, name: str) -> FunctionId | None:
    site = site_of(branch.steps, branch.timeline.atoms(), name)
    entry = branch.steps[site.base].result.entry(name)
    return entry.function if entry and (site.own or site.scheduler) else None


def _launch(branch: BranchAnalysis, entry: Entry, host: Entry) -> Launch:
    extents = launch_extents(*(branch.analyses.prim_func(each.function) for each in (host, entry)))
    grid, block = ([extents.get(f"{tag}.{axis}", "1") for axis in "xyz"] for tag in ("blockIdx", "threadIdx"))
    return Launch(entry.name, grid, block)
