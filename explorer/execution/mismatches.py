"""Finds the first kernel on a device whose result differs from the reference's."""

import functools

from explorer.execution.reference import roundings_of
from explorer.execution.results import Mismatch
from explorer.execution.runner import Arguments, VmRunner, values_of
from explorer.execution.sites import Site
from explorer.model.annotation import Id
from explorer.model.values import Place
from explorer.numerics.comparison import Comparison
from explorer.numerics.tolerance import Array, Difference, Tolerance
from explorer.simulator.departures import POWER


def first_wrong_kernel(
    runner: VmRunner, reference: VmRunner, arguments: Arguments, replays: bool = False
) -> Mismatch | None:
    """Both builds come from the same Relax functions, so their variables have the same places.

    A runner that `replays` a finished run cannot go on from the reference's values.
    """
    build, expected = runner.build, values_of(reference, arguments)
    lineages, sites = build.sites.lineages, {site.ref.variable: site for site in build.sites.kernel_calls}
    tolerance = Tolerance().loosened(dtype for dtype, _ in roundings_of(reference.build).values())

    @functools.cache
    def sources_in(name: str) -> dict[Id, Place]:
        flow, order = build.analyses.flow(build.lowered, name), build.analyses.tables(build.given)[name].order
        pairs = lineages.chain.followed_pairs(0, lineages.last, name)
        return {flow.unit(after): (name, order[before]) for before, after in pairs.items()}

    @functools.cache
    def trace(place: Place) -> tuple[Place, Site, list[bool]] | None:
        """Return a buffer's source binding, the kernel that wrote it, and which of the results it is."""
        if not build.given.entry(place[0]):
            return None
        flow = build.analyses.flow(build.lowered, place[0])
        kernel = unit = flow.unit(buffer := flow.table.keys[place[1]])
        while kernel not in sites and (producers := [key for _, key in flow.inputs.get(kernel, ()) if key]):
            kernel = producers[0]  # A view shows the work of the kernel behind it.
        source, chosen = (
            sources_in(place[0]).get(unit),
            [each == buffer for each in flow.outputs.get(unit, [buffer])],
        )
        return (source, sites[kernel], chosen) if source and kernel in sites and any(chosen) else None

    def judge(place: Place, wanted: list[Array], actual: list[Array]) -> Difference | None:
        chosen = traced[2] if (traced := trace(place)) else []
        return tolerance.compare([wanted[chosen.index(True)]], actual) if len(chosen) == len(wanted) else None

    comparison = Comparison[Place](expected, lambda place: (trace(place) or [None])[0], judge)

    def capture(place: Place, arrays: list[Array]) -> list[Array] | None:
        agreed = None if replays and comparison.wrong else comparison(place, arrays)
        return agreed if agreed and len(agreed) == len(arrays) and not replays else None

    runner.run(arguments, capture=capture, of_kernels=True)
    for place in comparison.wrong[:1]:
        traced = trace(place)
        assert traced is not None
        source, site, _ = traced
        message = f"The first kernel that differs is {site.kernel}, for {build.sites.describe(site)}: "
        has_power = any("T.pow(" in line for line in build.kernel(site.kernel).lines)
        cause = POWER.reasons.get(build.target.kind.name) if has_power else None
        suspect = f" It works out a power, which fails here for a negative base. {cause}" if cause else ""
        return Mismatch(f"{message}{comparison.differences[place]}.{suspect}", site.kernel, source)
    return None
