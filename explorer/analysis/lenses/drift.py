"""Where the last drift measurement found error being made."""

import math

from explorer.analysis.lenses.vocabulary import Fact, Lens, LensContext, Mark, Reading
from explorer.model.annotation import Id
from explorer.model.text import error_text
from explorer.model.values import ValueDrift

MOST_LISTED = 10


def drifts_at(context: LensContext, function: str) -> dict[Id, ValueDrift]:
    """Where several values went into one binding, it has the one with the largest own error."""
    run, flow = context.run, context.flow(function)
    if run is None:
        return {}
    return {
        flow.unit(key): value
        for value in sorted(run.drifts, key=lambda each: each.own_error)
        for key in run.counterparts(context, function, value.place)[:1]
    }


def read(context: LensContext, function: str) -> Reading:
    found = drifts_at(context, function)
    most = max((each.own_error for each in found.values() if each.own_error < math.inf), default=0.0)
    marks = [
        Mark(
            key,
            f"adds {error_text(each.own_error)} · off by {error_text(each.error)}",
            "bad" if each.own_error == math.inf else "plain",
            heat=min(each.own_error / (most or 1), 1.0),
        )
        for key, each in found.items()
    ]
    worst = sorted(found, key=lambda key: -found[key].own_error)[:MOST_LISTED]
    facts = [Fact(found[key].name, (f"adds {error_text(found[key].own_error)}",), key) for key in worst]
    summary = (
        "Each value says how much error its operator adds, and how far off it is with all that came before."
    )
    return Reading(summary if marks else "Press Drift in the Run tab.", marks, facts=facts)


LENS = Lens("drift", "Where accuracy is lost", read, applies_to=lambda run: bool(run.drifts))
