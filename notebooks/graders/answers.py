"""Reads an answer in any reasonable form, and compares it with the right one."""

import contextlib
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from graders import Wrong, require


def number(answer: Any) -> float:
    plain = getattr(answer, "value", answer)  # TVM's own integers have one.
    if isinstance(plain, str):
        plain = re.sub(r",(?=\d{3}\b)", "", plain)
    if not isinstance(plain, bool | np.bool_):
        with contextlib.suppress(TypeError, ValueError):
            if math.isfinite(value := float(plain)):
                return value
    raise Wrong("Give one number.")


def several(answer: Any) -> list[Any]:
    if isinstance(answer, str):
        return re.findall(r"[^\s,'\"\[\]()]+", answer)
    return list(answer) if isinstance(answer, Iterable) else [answer]


def name(answer: Any) -> str:
    """A name, or that of a pass or a step, in lower case and without TVM's prefix."""
    plain = getattr(getattr(answer, "info", answer), "name", answer)
    require(isinstance(plain, str), "Give a name, in quotes.")
    return re.sub(r"^(r|relax(\.transform)?)\.", "", plain.strip().lower())


def expect_number(answer: Any, right: float, slips: Mapping[Any, str] | None = None) -> None:
    """`slips` says what was probably meant by each of the likely wrong numbers."""
    given = number(answer)
    distance = "That is too large." if given > right else "That is too small."
    require(given == right, (slips or {}).get(given, distance))


def expect_names(answer: Any, right: Iterable[str], wrongly: str) -> None:
    """`wrongly` is what to say of a name that does not belong."""
    given, wanted = set(map(name, several(answer))), set(right)
    if extra := given - wanted:
        raise Wrong(f"`{min(extra)}` {wrongly}.")
    require(given == wanted, "At least one name is missing.")


def expect_pass(answer: Any, right: Any, trace: Any) -> None:
    """`right` is the step of `trace` that the answer should name."""
    if name(answer) != name(right):
        places = [step.index for step in trace if name(step) == name(answer)]
        require(places, "The trace has no pass of that name.")
        raise Wrong("It happens later." if places[0] < right.index else "It has happened before that pass.")
