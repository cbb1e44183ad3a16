"""What `drift` found, as sentences and tables."""

import math
from collections import defaultdict

from explorer.analysis.lenses.vocabulary import listed
from explorer.model.text import error_text, printable
from explorer.model.values import Drift, ValueDrift
from explorer.views.terminal import table

MOST_ROWS = 12
# A smaller share of a value's numbers is not worth a word.
NOTABLE = 0.01


def sentences(found: Drift, dims: dict[str, int]) -> list[str]:
    at = f" at {', '.join(f'{name} = {size}' for name, size in dims.items())}" if dims else ""
    size = (
        "has an infinity or a NaN that the reference lacks"
        if found.error == math.inf
        else f"has a relative error of {error_text(found.error)}"
    )
    lines = [f"The result {size}{at}."]
    if first := found.first_nonfinite:
        lines.append(f"The first infinity or NaN is in `{first.name}` ({first.operator}).")
    elif (worst := max(found.values, key=lambda each: each.own_error, default=None)) and worst.own_error:
        lines.append(f"`{worst.name}` ({worst.operator}) adds the most error, {error_text(worst.own_error)}.")
    if found.kept:
        lines.append(f"Kept in float32: {listed(found.kept, 8)}.")
    how = (
        "Some are the results of fused kernels." if found.is_fused else "Each is the result of one operator."
    )
    lines.append(f"{len(found.values)} values were measured on the CPU. {how}")
    if found.unpaired:
        names = list(dict.fromkeys(found.unpaired))
        lines.append(
            f"{len(found.unpaired)} values have no counterpart, and were not measured: {listed(names, 4)}."
        )
    return lines


def remarks(value: ValueDrift) -> list[str]:
    fit, found = value.fit, [f"it sums in {value.sums_in}"] if value.sums_in else []
    too_large, too_small = (
        ("overflow", "underflow") if "float" in fit.dtype else ("are clipped by", "round to 0 in")
    )
    shares = ((fit.too_large, too_large, 0.0), (fit.too_small, too_small, NOTABLE))
    return found + [f"{_percent(share)} {verb} {fit.dtype}" for share, verb, least in shares if share > least]


def _percent(share: float) -> str:
    return f"{share:.1%}" if share >= 1e-3 else "under 0.1%"


def by_module(found: Drift) -> list[tuple[str, int, float]]:
    """Return each module with its depth and its own error, and last the rest. Errors add up as squares."""
    squares: dict[tuple[str, ...], float] = defaultdict(float)
    for value in found.values:
        modules = value.origin.modules if value.origin else ()
        for depth in range(1, len(modules) + 1) if modules else [0]:
            squares[modules[:depth]] += value.own_error**2
    rest = squares.pop((), 0.0)
    ordered = sorted(
        squares, key=lambda path: [(-squares[path[: n + 1]], name) for n, name in enumerate(path)]
    )
    rows = [(path[-1], len(path) - 1, math.sqrt(squares[path])) for path in ordered if squares[path]]
    return [*rows, ("the rest", 0, math.sqrt(rest))] if rows else []


def tables(found: Drift) -> list[list[tuple[str, ...]]]:
    worst = sorted(found.values, key=lambda each: -each.own_error)[:MOST_ROWS]
    values = [
        (v.name, v.operator, error_text(v.own_error), error_text(v.error), "; ".join(remarks(v)))
        for v in worst
    ]
    modules = by_module(found)
    largest = sorted(range(len(modules)), key=lambda at: (-modules[at][2], modules[at][1]))[:MOST_ROWS]
    rows = [("  " * modules[at][1] + modules[at][0], error_text(modules[at][2])) for at in sorted(largest)]
    return [
        [header, *each]
        for header, each in (
            (("value", "operator", "own error", "error", ""), values),
            (("module", "own error"), rows),
        )
        if each
    ]


def summary(found: Drift, dims: dict[str, int]) -> str:
    parts = (sentences(found, dims), *(table(rows) for rows in tables(found)))
    return printable("\n\n".join("\n".join(lines) for lines in parts))
