"""The range of each value in the last run."""

from explorer.analysis.lenses.vocabulary import Lens, LensContext, Mark, Reading
from explorer.model.annotation import Id
from explorer.model.values import Value


def values_at(context: LensContext, function: str) -> dict[Id, Value]:
    """Where several values went into one binding, it holds the last of them."""
    run, flow = context.run, context.flow(function)
    if run is None:
        return {}
    return {
        flow.unit(key): value
        for value in run.values
        for key in run.counterparts(context, function, value.place)[:1]
    }


def read(context: LensContext, function: str) -> Reading:
    marks = []
    for key, value in values_at(context, function).items():
        if value.nans or value.infinities:
            marks.append(Mark(key, f"{value.nans} NaN, {value.infinities} Inf", "bad"))
        elif value.minimum is not None:
            marks.append(Mark(key, f"{value.minimum:.3g} … {value.maximum:.3g}"))
    summary = "The range of each value in the last run. Select a binding for more."
    return Reading(summary if marks else "Run with “values” on.", marks)


LENS = Lens("values", "Ranges from the last run", read, applies_to=lambda run: bool(run.values))
