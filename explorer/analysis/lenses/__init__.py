"""Lenses say why the IR is as it is. Each module here has a `LENS`, and other packages may add theirs."""

import functools
from collections import Counter
from dataclasses import replace

from explorer.analysis.kernels.inventory import Inventory
from explorer.analysis.lenses.vocabulary import Lens, LensContext, LensFinding, Reading
from explorer.analysis.origins import origin_at
from explorer.analysis.timeline import Timeline
from explorer.model import plugins
from explorer.model.errors import InputError

MODULES = (
    "symbols",
    "kernel_calls",
    "fusion",
    "patterns",
    "purity",
    "cuda_graph",
    "memory",
    "soundness",
    "run_time",
    "run_values",
    "drift",
)
BUILT_IN = {name: f"{__name__}.{name}:LENS" for name in MODULES}


@functools.cache
def lenses() -> dict[str, Lens]:
    return {lens.name: lens for lens in plugins.load_all("lenses", BUILT_IN).values()}


def lens_named(name: str) -> Lens:
    if name not in lenses():
        raise InputError(f"There is no lens named {name}. There are {', '.join(lenses())}.")
    return lenses()[name]


def read_kernel_with(name: str, inventory: Inventory) -> Reading:
    if read := lens_named(name).read_kernel:
        return read(inventory)
    others = ", ".join(each.name for each in lenses().values() if each.read_kernel)
    return Reading(f"This lens looks at Relax functions. Those that look at a kernel are {others}.")


def findings_at(timeline: Timeline, index: int) -> list[tuple[str, LensFinding]]:
    """What step `index` introduces, each with its lens's name."""
    step = timeline.steps[index]
    if not timeline.is_atom(index) or step.after is None:
        return []
    after = LensContext(timeline, index, step.after)
    found = []
    for lens in lenses().values():
        new = list(lens.of_step(after))
        if step.after.has_relax and (index == 0 or step.changed):
            earlier = _standing(lens, LensContext(timeline, index, step.before)) if index else []
            new += _introduced(earlier, _standing(lens, after))
        found += [(lens.name, _with_origin(after, finding)) for finding in new]
    return found


def _with_origin(context: LensContext, finding: LensFinding) -> LensFinding:
    modules = (context.module, context.step.before)
    origins = (origin_at(context.timeline, each, finding.function, finding.variable) for each in modules)
    origin = next(filter(None, origins), None)
    return (
        replace(finding, message=f"{finding.message} It belongs to {origin}.", origin=origin)
        if origin
        else finding
    )


def _standing(lens: Lens, context: LensContext) -> list[LensFinding]:
    return context.analyses.once(
        ("findings", lens.name, context.timeline, context.module.id),
        lambda: list(lens.of_module(context)),
        len,
    )


def _introduced(before: list[LensFinding], after: list[LensFinding]) -> list[LensFinding]:
    """Bindings are renamed and replaced, so a finding is new only if there are more with its cause."""
    spare = Counter(finding.cause for finding in after) - Counter(finding.cause for finding in before)
    known = {(finding.cause, finding.binding) for finding in before}
    new = []
    for finding in sorted(after, key=lambda each: (each.cause, each.binding) in known):
        if spare[finding.cause] > 0:
            spare[finding.cause] -= 1
            new.append(finding)
    return new
