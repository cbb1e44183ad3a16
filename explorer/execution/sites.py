"""The calls that a lowered module makes, each tied to the source bindings that it computes."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from explorer.analysis.lineage import BindingRef, Lineages
from explorer.analysis.origins import origins_of
from explorer.analysis.relax.caches import is_cache_call
from explorer.analysis.relax.notation import callee_name, callee_of, title
from explorer.execution.cuda_graphs import RUN_GRAPH
from explorer.execution.faults import KernelError
from explorer.model import ir
from explorer.model.errors import RunError
from explorer.model.origins import Origins
from explorer.model.values import Place


@dataclass(frozen=True)
class Site:
    """A call of a kernel, a cache, a CUDA graph or a packed function."""

    kernel: str
    ref: BindingRef


class CallSites:
    """`calls` has every site, in program order within each function, and `kernel_calls` those of kernels.

    `first` has the first site of each kernel.
    """

    def __init__(self, lineages: Lineages) -> None:
        self.lineages, analyses, lowered = lineages, lineages.chain.analyses, lineages.module(-1)
        kernels = {entry.name for entry in lowered.entries if entry.kind == "tir"}

        def does_work(callee: ir.Expr) -> bool:
            if isinstance(callee, ir.Extern):
                name = callee.name
                return name == RUN_GRAPH or is_cache_call(name) or not name.startswith("vm.builtin.")
            return isinstance(callee, ir.Global) and callee.name in kernels

        self.calls = [
            Site(str(callee_name(value)), BindingRef(lineages.last, name, key))
            for name in analyses.tables(lowered)
            for flow in [analyses.flow(lowered, name)]
            for key, value in flow.table.values.items()
            if key not in flow.roles and isinstance(value, ir.Call) and does_work(callee_of(value))
        ]
        self.kernel_calls = [site for site in self.calls if site.kernel in kernels]
        self.first: dict[str, Site] = {}
        self.named: dict[str, list[Site]] = defaultdict(list)
        for site in self.calls:
            self.named[site.kernel].append(site)
        for site in self.kernel_calls:
            self.first.setdefault(site.kernel, site)

    def match(self, function: str, called: Sequence[str]) -> list[tuple[Site, ...]]:
        """Return the sites behind each of the names that one call of `function` called, in their order.

        In straight-line code the k-th call is the k-th site. Elsewhere it may be any site with that name.
        """
        names = set(called)
        own = [site for site in self.calls if site.ref.function == function and site.kernel in names]
        if [site.kernel for site in own] == list(called):
            return [(site,) for site in own]
        return [tuple(self.named[name]) for name in called]

    def sources(self, site: Site) -> tuple[BindingRef, ...]:
        return self.lineages.sources_of([site.ref])

    def places(self, sites: Iterable[Site]) -> tuple[Place, ...]:
        """Return where, in the module that was given, the bindings that these compute stand."""
        tables = self.lineages.chain.analyses.tables(self.lineages.module(0))
        refs = (ref for site in sites for ref in self.sources(site))
        return tuple((ref.function, tables[ref.function].order[ref.variable]) for ref in refs)

    def operators(self, site: Site) -> tuple[str, ...]:
        values = (self.lineages.value(ref) for ref in self.sources(site))
        return tuple(title(value) for value in values if value)

    def origins(self, sites: Iterable[Site]) -> Origins:
        return origins_of(self.lineages, [ref for site in sites for ref in self.sources(site)])

    def describe(self, site: Site) -> str:
        pairs = zip(self.sources(site), self.operators(site), strict=False)
        named = [f"`{self.lineages.name(ref)}` ({operator})" for ref, operator in pairs]
        origins = ", ".join(map(str, self.origins([site])[:4]))
        text = ", ".join(named[:4]) if named else f"the kernel {site.kernel}"
        return f"{text}, from {origins}" if origins else text

    @contextlib.contextmanager
    def naming_bindings(self) -> Iterator[None]:
        """Add to a failed launch what its kernel computes."""
        try:
            yield
        except KernelError as error:
            site = self.first.get(error.kernel)
            raise RunError(f"{error} It computes {self.describe(site)}." if site else str(error)) from None
