"""Where the last run's time went."""

from collections import defaultdict

from explorer.analysis.lenses.vocabulary import Fact, Lens, LensContext, Mark, Reading
from explorer.model.annotation import Id
from explorer.model.text import duration

MOST_LISTED = 10


def read(context: LensContext, function: str) -> Reading:
    """A kernel call's time is shared equally among the bindings that it computes at this step."""
    run, times = context.run, defaultdict[Id, float](float)
    if run is None or not run.calls:
        return Reading("This lens shows a run's times. The simulator measures none.")
    for microseconds, places in run.calls:
        targets = {each for place in places for each in run.counterparts(context, function, place)}
        for target in targets:
            times[target] += microseconds / len(targets)
    total, most = sum(each for each, _ in run.calls), max(times.values(), default=0.0)
    marks = [
        Mark(key, f"{duration(time)} · {time / (total or 1):.1%}", heat=time / (most or 1))
        for key, time in times.items()
    ]
    flow, hottest = context.flow(function), sorted(times, key=lambda key: -times[key])[:MOST_LISTED]
    facts = [Fact(flow.holder(key).name or "_", (duration(times[key]),), key) for key in hottest]
    return Reading(
        f"Kernel time on {run.device}: {duration(total)} in all. Each share is of that.", marks, facts=facts
    )


LENS = Lens("time", "Kernel time from the last run", read, applies_to=lambda run: bool(run.calls))
