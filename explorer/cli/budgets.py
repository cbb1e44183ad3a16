"""How much a model's build may grow from one version to the next."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

from explorer.api.trace import Trace
from explorer.model import known_passes
from explorer.model.errors import InputError
from explorer.views.kernel_list import list_kernels

LIMIT = re.compile(r"\s*(\w+)\s*=\s*\+?(\d+(?:\.\d+)?)\s*(%?)\s*")
MEASURES = ("kernels", "calls", "bytes", "registers", "spills", "findings")


@dataclass(frozen=True)
class Allowance:
    name: str
    growth: float
    is_share: bool


@dataclass(frozen=True)
class BudgetLine:
    name: str
    before: int
    after: int
    most: float
    over: bool

    def __str__(self) -> str:
        verdict = "OVER" if self.over else "within"
        return f"{self.name}: {self.before:,} → {self.after:,}, {verdict} the budget of {int(self.most):,}"


def read_budget(texts: Iterable[str]) -> list[Allowance]:
    allowances = []
    for text in (part for each in texts for part in each.split(",")):
        if not (found := LIMIT.fullmatch(text)) or found[1] not in MEASURES:
            raise InputError(
                f"Cannot read the budget {text!r}. Write how much a figure may grow, as in kernels=0 or "
                f"bytes=5%. The figures are {', '.join(MEASURES)}."
            )
        allowances.append(Allowance(found[1], float(found[2]), bool(found[3])))
    return allowances


def judge(allowances: Iterable[Allowance], first: Trace, second: Trace) -> list[BudgetLine]:
    measures, lines = (_measurer(first), _measurer(second)), []
    for each in allowances:
        before, after = (measure(each.name) for measure in measures)
        most = before + (before * each.growth / 100 if each.is_share else each.growth)
        lines.append(BudgetLine(each.name, before, after, most, after > most))
    return lines


def _measurer(trace: Trace) -> Callable[[str], int]:
    """A figure that cannot be had is an error, since a budget that checked nothing must not pass."""
    branch = trace._branch
    title, table = branch.history.contents.origin.title, cache(trace.table)

    def measure(name: str) -> int:
        if name == "findings":
            return len(table("findings"))
        if name == "bytes":
            if known_passes.PLAN_MEMORY not in trace or None in (
                sizes := [r["bytes"] for r in table("memory")]
            ):
                raise InputError(
                    f"{title} has no memory plan of a known size, so its bytes cannot be budgeted."
                )
            return sum(sizes)
        if name in ("kernels", "calls"):
            kernels = [each for each in list_kernels(branch) if not each.entry.name.startswith("shape_func")]
            return len(kernels) if name == "kernels" else sum(len(each.calls) for each in kernels)
        figures: list[Any] = [
            row["registers" if name == "registers" else "spill_bytes"]
            for row in table("kernels")
            if row["launch"]
        ]
        if not figures or None in figures:
            raise InputError(
                f"{title} has no figures for {name}. They take the source itself and not a saved trace, "
                "--target cuda, and the `cuda` extra."
            )
        return max(figures) if name == "registers" else sum(figures)

    return measure
