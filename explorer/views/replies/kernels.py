"""Each kernel's place in the compile, and its generated code."""

import functools

from explorer.analysis.kernels.effects import uses_threads
from explorer.compiler.kernel_edits import site_of
from explorer.execution import workers
from explorer.execution.devices.records import KernelCode
from explorer.execution.devices.sources import split_source
from explorer.model.errors import InputError
from explorer.model.trace import FunctionId
from explorer.protocol.kernels import GenerateCode, GetKernels, KernelSummary, Launch
from explorer.protocol.pictures import GetKernelPicture, Picture
from explorer.views.drawing.kernel import picture_of
from explorer.views.kernel_list import built_sources, last_whole_step, list_kernels
from explorer.views.replies.lineage import MOST_SOURCES, origin_rows, source_binding
from explorer.views.session import Session, asked_of_branch, handles
from explorer.views.workspace import BranchAnalysis
from explorer.worker import Monitor

asked_of_branch(lambda branch: [GetKernels(branch.id)])
asked_of_branch(lambda branch: [GetKernelPicture(each.entry.function) for each in list_kernels(branch)])


@handles
def kernels(session: Session, request: GetKernels, _: Monitor) -> list[KernelSummary]:
    branch = session.branch(request.branch)
    split = functools.cache(lambda built: {each.name: each for each in split_source(built.kind, built.text)})
    return [
        KernelSummary(
            each.entry.name,
            len(each.calls),
            [source_binding(each.lineages, ref) for ref in each.sources[:MOST_SOURCES]],
            len(each.sources[MOST_SOURCES:]),
            _before_scheduling(branch, each.entry.name),
            each.entry.function,
            built[0].kind if built else branch.target_kind or target_of(branch, each.entry.name),
            [Launch(*shape) for shape in each.launches],
            origin_rows(each.lineages, each.sources) if each.sources else [],
            [code for source in built for shape in each.launches if (code := split(source).get(shape.name))],
        )
        for each in list_kernels(branch)
        for built in [built_sources(branch, each.entry)]
    ]


@handles
def kernel_picture(session: Session, request: GetKernelPicture, _: Monitor) -> Picture:
    analyses, function = session.workspace.analyses, FunctionId(request.script)
    return picture_of(analyses.inventory(function), analyses.outline(function), ())


@handles
def generate_code(session: Session, request: GenerateCode, monitor: Monitor) -> list[KernelCode]:
    branch = session.branch(request.branch)
    source = branch.history.export(branch.record, last_whole_step(branch), monitor, only_tir=True)
    return workers.jobs.kernel_code(monitor, source, request.kernel, target_of(branch, request.kernel))


def target_of(branch: BranchAnalysis, kernel: str) -> str:
    """A branch that builds nothing is taken to be for CUDA if the kernel has threads."""
    entry = branch.analyses.entries(branch.steps[last_whole_step(branch)].result).get(kernel)
    if entry is None or entry.kind != "tir":
        raise InputError(f"This branch ends with no kernel named {kernel}.")
    known = branch.target or next((each.target for each in built_sources(branch, entry)), None)
    return known or ("cuda" if uses_threads(branch.analyses.prim_func(entry.function)) else "llvm")


def _before_scheduling(branch: BranchAnalysis, name: str) -> FunctionId | None:
    site = site_of(branch.steps, branch.timeline.atoms(), name)
    entry = branch.steps[site.base].result.entry(name)
    return entry.function if entry and (site.own or site.scheduler) else None
