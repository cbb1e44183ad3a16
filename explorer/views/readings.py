"""A lens's reading as JSON."""

from explorer.analysis.lenses import LENSES
from explorer.analysis.lenses.vocabulary import Reading
from explorer.model.errors import InputError
from explorer.views.drawing.vocabulary import Json
from explorer.views.steps import offer
from explorer.views.workspace import BranchAnalysis

MOST_FACTS = 200


def read(branch: BranchAnalysis, index: int, function: str, lens: str) -> Reading:
    if lens not in LENSES:
        raise InputError(f"There is no lens named {lens}. There are {', '.join(LENSES)}.")
    context = branch.context(index)
    if function not in context.tables:
        return Reading("Lenses look at Relax functions, and this is not one.")
    return LENSES[lens].read(context, function)


def as_json(reading: Reading) -> Json:
    chart = reading.chart
    return {
        "summary": reading.summary,
        "marks": [[mark.variable, mark.text, mark.tone, mark.inputs, mark.heat] for mark in reading.marks],
        "regions": [vars(region) for region in reading.regions],
        "facts": [vars(fact) | {"offer": offer(fact.offer)} for fact in reading.facts[:MOST_FACTS]],
        "chart": chart
        and {
            "caption": chart.caption,
            "curve": chart.curve,
            "lanes": [
                {"label": lane.label, "spans": [[s.start, s.end, s.label, s.variable] for s in lane.spans]}
                for lane in chart.lanes
            ],
        },
    }
