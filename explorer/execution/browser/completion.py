"""A run in a browser, as the caller holds it: planned by a worker, and completed with what comes back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from explorer.execution.browser.plans import LaunchPlan
from explorer.execution.profiles import call_times
from explorer.execution.results import Mismatch, RunData
from explorer.model.errors import InputError
from explorer.numerics.tolerance import Bound


@dataclass(frozen=True)
class PlannedRun:
    """`data` has the kernels and their calls, untimed. Each of those calls is `like` one of the plan's."""

    plan: LaunchPlan
    data: RunData
    like: tuple[int, ...]
    bounds: list[Bound] | None


def completed(
    planned: PlannedRun,
    adapter: str,
    outputs: Sequence[bytes],
    model_us: Sequence[float],
    calls_us: Sequence[Sequence[float]],
) -> RunData:
    plan, data = planned.plan, planned.data
    sizes_fit = [len(each) for each in outputs] == [each.size for each in plan.outputs]
    if not sizes_fit or len(calls_us) != len(plan.calls) or not all([model_us, *calls_us]):
        raise InputError("These results are not those of the plan. Run it again.")
    arrays = list(data.outputs)
    for output, raw in zip(plan.outputs, outputs, strict=True):
        arrays[output.index] = np.frombuffer(raw, output.dtype).reshape(arrays[output.index].shape).copy()
    medians = [call_times.timing(each).median_us for each in calls_us]
    kernels = []
    for kernel in data.kernels:
        own = [(at, call.count) for at, call in enumerate(plan.calls) if call.kernel == kernel.name]
        time = call_times.timing([each for at, count in own for each in list(calls_us[at]) * count])
        total = sum(medians[at] * count for at, count in own)
        kernels.append(replace(kernel, median_us=time.median_us, spread_us=time.spread_us, total_us=total))
    data = replace(
        data,
        adapter=adapter,
        outputs=arrays,
        time=call_times.timing(model_us),
        kernels=tuple(sorted(kernels, key=lambda each: -(each.total_us or 0))),
        calls=tuple(
            replace(c, microseconds=medians[at]) for c, at in zip(data.calls, planned.like, strict=True)
        ),
    )
    if planned.bounds is not None:
        found = [bound.difference(array) for bound, array in zip(planned.bounds, arrays, strict=True)]
        wrong = next(filter(None, found), None)
        mismatch = Mismatch(f"The result on browser differs from the CPU's: {wrong}.") if wrong else None
        data = replace(
            data, max_error=max((each.max_error for each in found), default=0.0), mismatch=mismatch
        )
    notes = list(data.notes)
    return replace(call_times.with_one_function(data, notes), notes=tuple(notes))
