"""A module on its way through the Relax pipeline for one target. Each part is made when it is first used."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any

import tvm
from cachetools import LRUCache, cached

from explorer.analysis.cache import AnalysisCache
from explorer.analysis.kernels.effects import calls_packed
from explorer.analysis.lineage import Lineages
from explorer.analysis.relax.caches import handed_kernels
from explorer.analysis.relax.notation import callee_name
from explorer.analysis.relax.table import BindingTable
from explorer.analysis.timeline import Timeline
from explorer.compiler.compat import release
from explorer.compiler.compat.targets import is_gpu, make_target
from explorer.compiler.history import History, requests_for
from explorer.compiler.loadable import InMemory, Loadable
from explorer.compiler.options import with_disabled
from explorer.compiler.passes.engine import LocalEngine
from explorer.execution.cuda_graphs import RUN_GRAPH
from explorer.execution.entry import choose_entry
from explorer.execution.inputs.arguments import ResolvedInputs, resolve
from explorer.execution.inputs.integers import kernel_lookup
from explorer.execution.kernels import uses_threads
from explorer.execution.schedules import is_kind_of, suits, with_unscheduled_kernels
from explorer.execution.sites import CallSites
from explorer.execution.spec import BuildSpec, Inputs
from explorer.model import known_passes, tir
from explorer.model.errors import InputError, RunError
from explorer.model.known_passes import Trait
from explorer.model.trace import Module, StepRecord
from explorer.worker import Monitor

# A comparison needs a reference, a candidate and their float64 forms. Builds share their weights.
BUILDS_KEPT = 6


class Build:
    """`module` is what is compiled and `given` describes it.

    `plain` has no kernel that a GPU's pass scheduled, and `swapped` names those. The ones that were
    `rescheduled` had a schedule for another kind of GPU.
    `code` keeps what each device has generated from it.
    """

    def __init__(self, spec: BuildSpec, monitor: Monitor) -> None:
        self.spec, self.monitor, self.target = spec, monitor, make_target(spec.target)
        self.on_gpu = is_gpu(self.target)
        mod, self.notices = _load(spec.source, monitor)
        donor = spec.unscheduled and _load(spec.unscheduled, monitor)[0]
        self.plain, self.swapped = with_unscheduled_kernels(mod, donor) if donor else (mod, [])
        self.rescheduled: list[str] = []
        if self.on_gpu and self.swapped and not is_kind_of(spec.scheduled_for, self.target):
            monitor.progress(f"Trying the schedules on {self.target.kind.name}")
            unfit = [name for name in self.swapped if not suits(name, mod[name], self.target, spec)]
            mod, self.rescheduled = with_unscheduled_kernels(mod, donor, unfit)
        self.module, self.function = mod if self.on_gpu else self.plain, spec.function or ""
        if spec.has_entry:
            self.module, self.function = choose_entry(self.module, spec.function)
        self.options = (
            with_disabled(spec.options, [known_passes.LEGALIZE]) if spec.legalized else spec.options
        )
        self._engine = LocalEngine()
        self._history = History.start(
            self._engine, InMemory(_host_functions_kept(self.module)), [], None, monitor
        )
        self.analyses, self.given = AnalysisCache(self._engine.archive), self._history.branch.steps[0].result
        self.code: dict[Hashable, Any] = {}

    @property
    def table(self) -> BindingTable:
        """The bindings of the function that is run."""
        tables = self.analyses.tables(self.given)
        return tables.get(self.function) or tables[self.spec.function or "main"]

    @cached_property
    def steps(self) -> tuple[StepRecord, ...]:
        if not self._history.branch.steps[1:]:
            self._history.apply(
                requests_for(self._passes(), str(self.target), self.options), None, self.monitor
            )
        steps = self._history.branch.steps
        if failed := next((step for step in reversed(steps) if step.error), None):
            raise RunError(
                f"{failed.name} failed while compiling for {self.target.kind.name}. {failed.error}"
            )
        return steps

    def _passes(self) -> list[str]:
        passes = [known_passes.FUSING_PIPELINE if self.on_gpu else known_passes.DEFAULT_PIPELINE]
        if not self.spec.optimized:
            passes = list(known_passes.having(Trait.ESSENTIAL))
            if self.on_gpu:
                passes.insert(passes.index(known_passes.LEGALIZE) + 1, known_passes.DLIGHT)
            if self.spec.legalized:
                passes.remove(known_passes.LEGALIZE)
        return [known_passes.LIFT_LAMBDAS, *passes] if has_local_functions(self.module) else passes

    @cached_property
    def sites(self) -> CallSites:
        return CallSites(Lineages(Timeline(self.analyses, self.steps).chain_at(0)))

    @property
    def lowered(self) -> Module:
        return self.sites.lineages.module(-1)

    def resolve(self, inputs: Inputs) -> ResolvedInputs:
        return resolve(self.table, inputs, kernel_lookup(self.analyses, self.given))

    def snapshot(self, module: Module) -> Any:
        """Return the IRModule that `given`, `lowered` or a step's result describes."""
        return self._engine.archive.snapshot(module.id)

    def kernel(self, name: str) -> tir.PrimFunc:
        return self.analyses.prim_func(self.analyses.entries(self.lowered)[name].function)

    def unscheduled(self, kernel: str) -> Any:
        """Return the kernel as it first appeared."""
        modules = (state.module for state in self.sites.lineages.chain.states)
        return self.snapshot(next(m for m in modules if (e := m.entry(kernel)) and e.kind == "tir"))[kernel]

    def variant(self, mod: Any, **changes: Any) -> "Build":
        """Return the build of a changed copy of `module`, which is not cached."""
        own: dict[str, Any] = {
            "source": InMemory(mod),
            "unscheduled": None,
            "function": self.function,
            "has_entry": False,
        }
        return Build(replace(self.spec, **(own | changes)), self.monitor)

    @cached_property
    def cache_kernels(self) -> list[str]:
        """The kernels that are handed to a KV cache, which calls them itself."""
        tables = self.analyses.tables(self.lowered).values()
        return list(dict.fromkeys(name for table in tables for name in handed_kernels(table)))

    @cached_property
    def cache_uses_threads(self) -> bool:
        return any(uses_threads(self.snapshot(self.lowered)[name]) for name in self.cache_kernels)

    @cached_property
    def has_captures(self) -> bool:
        values = (v for table in self.analyses.tables(self.lowered).values() for v in table.values.values())
        return any(callee_name(value) == RUN_GRAPH for value in values)

    def require_schedules(self, device: str) -> None:
        """Host loops over GPU memory would crash, and thread bindings mean nothing to a CPU."""
        lowered = self.snapshot(self.lowered)
        if any(uses_threads(lowered[name]) != self.on_gpu for name in self.cache_kernels):
            raise InputError(
                f"The cache's kernels were made for a {'CPU' if self.on_gpu else 'GPU'} when the model was "
                f"exported, so they cannot run on {device}. Export it for that target, or use another device."
            )
        for name, site in self.sites.first.items():
            if uses_threads(lowered[name]) == self.on_gpu:
                continue
            if not self.on_gpu:
                raise InputError(
                    f"{name} is scheduled for a GPU, so it cannot run on a CPU. "
                    "Choose a GPU or the simulator as the device. If a pass scheduled it, you can also "
                    "run from a step before scheduling."
                )
            if not lowered[name].attrs.get("tirx.is_host_func", False) and not calls_packed(
                self.kernel(name)
            ):
                raise RunError(
                    f"The build for {device} has no GPU kernel for {self.sites.describe(site)}: {name} was "
                    "never scheduled. Apply ApplyDefaultSchedule or bind its loops to threads."
                )


@cached(LRUCache(BUILDS_KEPT), key=lambda spec, _: spec)
def build_for(spec: BuildSpec, monitor: Monitor) -> Build:
    """Only a worker calls this, so the cache ends with the job or the check that it serves."""
    return Build(spec, monitor)


@cached(LRUCache(2), key=lambda source, _: source)
def _load(source: Loadable, monitor: Monitor) -> tuple[Any, tuple[str, ...]]:
    monitor.progress(f"Loading {source.name}")
    return source.load()


def _host_functions_kept(mod: Any) -> Any:
    """Some of DLight's rules would bind the function that works out shapes to threads."""
    mod = mod.clone()
    for name, function in list(mod.functions.items()):
        if release.is_kernel(function) and function.attrs.get("tirx.is_host_func", False):
            mod[name] = function.with_attr("tirx.is_scheduled", True)
    return mod


def has_local_functions(mod: Any) -> bool:
    found: list[Any] = []
    for function in mod.functions.values():
        if isinstance(function, tvm.relax.Function):
            tvm.relax.analysis.post_order_visit(
                function.body,
                lambda node: found.append(node) if isinstance(node, tvm.relax.Function) else None,
            )
    return bool(found)
