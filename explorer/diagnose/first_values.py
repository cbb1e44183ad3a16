"""Finds the value in which a wrong result is made, as opposed to those in which it only shows."""

import contextlib

from explorer.analysis.relax.table import RETURN, leaves
from explorer.execution.build import Build
from explorer.execution.reference import float64_run, roundings_of
from explorer.execution.runner import Arguments, VmRunner, values_of
from explorer.model import ir
from explorer.model.errors import RunError
from explorer.model.values import Place
from explorer.numerics.comparison import Comparison, ValueStore, first_wrong
from explorer.numerics.tolerance import Array, Difference, Tolerance


def first_different(
    before: VmRunner, after: VmRunner, pairs: dict[Place, Place], arguments: Arguments, tolerance: Tolerance
) -> tuple[Place, Difference] | None:
    """`pairs` maps places after a pass to places before it.

    A gross difference is preferred to a slight one.
    """
    expected = values_of(before, arguments)
    loose = tolerance.loosened(dtype for dtype, _ in roundings_of(after.build).values())
    return _search(after, arguments, expected, pairs, loose) or _search(
        after, arguments, expected, pairs, tolerance
    )


def first_inexact(runner: VmRunner, arguments: Arguments) -> tuple[Place, Difference] | None:
    """Return the first value that is much further from its float64 form than its dtype explains."""
    with contextlib.suppress(RunError):  # Not every module has a float64 form.
        expected, roundings = values_of(*float64_run(runner, arguments)), roundings_of(runner.build)
        tolerance = Tolerance().loosened(dtype for dtype, _ in roundings.values())
        return _search(runner, arguments, expected, {each: each for each in roundings}, tolerance)
    return None


def _search(
    runner: VmRunner,
    arguments: Arguments,
    expected: ValueStore,
    pairs: dict[Place, Place],
    tolerance: Tolerance,
) -> tuple[Place, Difference] | None:
    def judge(_: Place, wanted: list[Array], actual: list[Array]) -> Difference | None:
        is_alike = [each.shape for each in wanted] == [
            each.shape for each in actual
        ]  # A new layout is no fault.
        return tolerance.compare(wanted, actual) if is_alike else None

    comparison = Comparison[Place](expected, pairs.get, judge)
    runner.run(arguments, capture=comparison)
    if not comparison.wrong:
        return None
    place = _reaching_the_result(runner.build, comparison) or comparison.wrong[0]
    return place, comparison.differences[place]


def _reaching_the_result(build: Build, comparison: Comparison[Place]) -> Place | None:
    """A pass may rightly change an inner value, as when it moves a scale from one operand to another."""
    name, table = build.function, build.analyses.tables(build.given).get(build.function)
    if table is None or any(place[0] != name for place in comparison.wrong):
        return None
    nodes = [
        (
            [(name, table.order[each.id]) for each in leaves(value) if isinstance(each, ir.Variable)],
            [(name, table.order[key])],
        )
        for key, value in table.values.items()
    ]
    wrong = {place: bool(each) for place, each in comparison.differences.items()}
    return first_wrong(nodes, [(name, table.order[RETURN])], wrong)
