"""A run's results, and their place on the graph at any step."""

import math
from collections import defaultdict
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from explorer.analysis.lenses.vocabulary import Fact, LensContext, Mark, Reading
from explorer.analysis.relax.notation import array_text
from explorer.model.annotation import Id
from explorer.running.results import Place, RunData, Value
from explorer.views.drawing.vocabulary import Json
from explorer.views.terminal import duration
from explorer.views.workspace import BranchAnalysis

PREVIEW = 8


@dataclass(frozen=True)
class Run:
    """`index` is the step whose module was run."""

    branch: BranchAnalysis
    index: int
    data: RunData

    @property
    def context(self) -> LensContext:
        return self.branch.context(self.index)

    def variable(self, place: Place) -> Id | None:
        table = self.context.tables.get(place[0])
        return table.keys[place[1]] if table and place[1] < len(table.keys) else None

    def where(self, place: Place | None) -> Json | None:
        variable = self.variable(place) if place else None
        return (
            None
            if variable is None or not place
            else {"step": self.index, "function": place[0], "variable": variable}
        )


def finite(number: Any) -> Any:
    return number if number is None or math.isfinite(number) else None


def _output(array: Any) -> Json:
    kind = array_text(array.dtype.name, array.shape)
    shown = [
        f"{each:.5g}" if isinstance(each, float) else str(each) for each in array.ravel()[:PREVIEW].tolist()
    ]
    numeric = array.dtype.kind not in "US"
    nans = int(np.isnan(array.astype(np.float64)).sum()) if numeric else 0
    return {"type": kind, "preview": ", ".join(shown) + (", …" if array.size > PREVIEW else ""), "nans": nans}


def summary(run: Run, number: int) -> Json:
    data = run.data
    first_nan = next((value for value in data.values if value.nans), None)
    return {
        "number": number,
        "branch": run.branch.name,
        "step": run.branch.steps[run.index].name,
        "device": data.device,
        "adapter": data.adapter,
        "dims": data.dims,
        "notes": data.notes,
        "time": asdict(data.time),
        "timeWithoutGraph": data.time_without_graph and asdict(data.time_without_graph),
        "outputs": [_output(array) for array in data.outputs[:32]],
        "maxError": finite(data.max_error),
        "mismatch": data.mismatch
        and {"message": data.mismatch.message, "at": run.where(data.mismatch.place)},
        "kernels": [asdict(kernel) for kernel in data.kernels],
        "ceilings": data.ceilings and asdict(data.ceilings),
        "sweep": [[size, time.median_us] for size, time in data.sweep],
        "hasValues": bool(data.values),
        "firstNan": first_nan and run.where(first_nan.place),
    }


def heat(run: Run, context: LensContext, function: str) -> Reading:
    """A kernel call's time is shared equally among the bindings that it computes at this step."""
    times: dict[Id, float] = defaultdict(float)
    there = run.context
    for call in run.data.calls:
        keys = (run.variable(place) for place in call.sources if place[0] == function)
        targets = {
            each for key in keys if key is not None for each in context.counterparts(there, function, key)
        }
        for target in targets:
            times[target] += call.microseconds / len(targets)
    total, most = sum(call.microseconds for call in run.data.calls), max(times.values(), default=0.0)
    marks = [
        Mark(key, f"{duration(time)} · {time / (total or 1):.1%}", heat=time / (most or 1))
        for key, time in times.items()
    ]
    flow = context.flow(function)
    hottest = sorted(times, key=lambda key: -times[key])[:10]
    facts = [Fact(flow.holder(key).name or "_", (duration(times[key]),), key) for key in hottest]
    return Reading(f"Kernel time on {run.data.device}: {duration(total)} in all.", marks, facts=facts)


def values_at(run: Run, context: LensContext, function: str) -> dict[Id, Value]:
    """Where several values went into one binding, it holds the last of them."""
    found: dict[Id, Value] = {}
    there = run.context
    for value in run.data.values:
        key = run.variable(value.place) if value.place[0] == function else None
        for target in context.counterparts(there, function, key)[:1] if key is not None else ():
            found[context.flow(function).unit(target)] = value
    return found


def value_marks(run: Run, context: LensContext, function: str) -> Reading:
    marks = []
    for key, value in values_at(run, context, function).items():
        if value.nans or value.infinities:
            marks.append(Mark(key, f"{value.nans} NaN, {value.infinities} Inf", "bad"))
        elif value.minimum is not None:
            marks.append(Mark(key, f"{value.minimum:.3g} … {value.maximum:.3g}"))
    return Reading(
        "The range of each value in the last run. Select a binding for more."
        if marks
        else "Run with “values” on.",
        marks,
    )
