"""The one rule for whether two arrays agree.

An element's error is taken relative to its own size, or to the array's typical size if that is larger.
Two arrays agree if every error is within the precision of their dtype. Where that fails, a `Spread` says
how far rounding alone moves this result, and a few times that is allowed too.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

PRECISION = {"float64": 1e-9, "float32": 1e-4, "float16": 4e-3, "bfloat16": 1.6e-2}
# For results of which there is no float64 evaluation, so that a long sum may be in any order.
LOOSE = {"float64": 1e-7, "float32": 1e-3, "float16": 3e-2, "bfloat16": 1e-1}
OTHER_FLOATS = 0.3
# CUDA's fast math and WGSL specify some functions, such as tanh and sin, only to about 2**-11.
ON_A_GPU = 1e-3
# A result may be this many times as far from the exact one as rounding explains.
MARGIN = 4
SMALLEST_MASK = 1e4
CHUNK = 2**19

# The rule of `Bound.difference`, for a script that must run without this package.
SCRIPT = """
def check(actual, expected, scale, largest, mean):
    assert actual.shape == expected.shape, (actual.shape, expected.shape)
    same = (actual == expected) | ((actual != actual) & (expected != expected))
    if largest and actual.size:
        actual, expected = actual.astype("float64"), expected.astype("float64")
        with np.errstate(all="ignore"):
            error = np.where(same, 0, abs(actual - expected) / np.maximum(abs(expected), scale))
        same = error.max() <= largest and error.mean() <= mean
    assert np.all(same), f"Not equal to tolerance {largest:.2g}:\\n{actual}\\nExpected:\\n{expected}"
"""


@dataclass(frozen=True)
class Difference:
    """How an array differs from the expected one. It is true if they disagree.

    `problem` is count, shape, text or numbers. `actual` and `expected` are then the counts, the shapes, or
    the numbers at `index`. `result` is the array's position, if it is one of several.
    """

    max_error: float = 0.0
    problem: str | None = None
    actual: Any = None
    expected: Any = None
    index: tuple[int, ...] = ()
    wrong: int = 0
    size: int = 0
    result: int | None = None

    def __bool__(self) -> bool:
        return self.problem is not None

    def __str__(self) -> str:
        where = "" if self.result is None else f"in result {self.result}, "
        if self.problem == "count":
            return f"there are {self.actual} results where {self.expected} were expected"
        if self.problem == "shape":
            return f"{where}the shape is {list(self.actual)} where {list(self.expected)} was expected"
        if self.problem != "numbers":
            return f"{where}the text differs" if self.problem else "they agree"
        digits = next(n for n in (6, 9, 20) if f"{self.actual:.{n}g}" != f"{self.expected:.{n}g}" or n == 20)
        actual, expected = (
            f"{x:.{digits}g}" if isinstance(x, float) else x for x in (self.actual, self.expected)
        )
        return (
            f"{where}{self.wrong} of {self.size} numbers differ; at {list(self.index)} it is {actual}, "
            f"not {expected}"
        )


@dataclass(frozen=True)
class Bound:
    """What a result has to be. `largest` limits each relative error and `mean` their mean; 0 means equal."""

    expected: Array
    scale: float = 1.0
    largest: float = 0.0
    mean: float = 0.0

    def difference(self, actual: Array) -> Difference:
        expected = self.expected
        if expected.shape != actual.shape:
            return Difference(0.0, "shape", actual.shape, expected.shape)
        if expected.dtype.kind in "US" or actual.dtype.kind in "US":
            return Difference(0.0, None if np.array_equal(expected, actual) else "text")
        absolute, total, worst, at, over, over_mean = 0.0, 0.0, 0.0, 0, 0, 0
        for start, distances, errors in relative_errors(expected, actual, self.scale):
            absolute = max(absolute, distances.max(where=np.isfinite(distances), initial=0.0))
            total += errors.sum()
            over += int((errors > self.largest).sum())
            over_mean += int((errors > self.mean).sum())
            if errors.max() > worst:
                worst, at = errors.max(), start + int(errors.argmax())
        if not over and total <= self.mean * expected.size:
            return Difference(float(absolute))
        index = tuple(int(each) for each in np.unravel_index(at, expected.shape))
        numbers = (float(each[index]) if is_float(each) else int(each[index]) for each in (actual, expected))
        return Difference(float(absolute), "numbers", *numbers, index, over or over_mean, expected.size)  # type: ignore[call-arg,arg-type]


@dataclass(frozen=True)
class Spread:
    """How far rounding moves a result from the `exact` one, as the largest and the mean relative error."""

    exact: Array
    scale: float
    largest: float
    mean: float

    @classmethod
    def of(cls, exact: Array, pairs: Iterable[tuple[Array, Array]], scale: float | None = None) -> "Spread":
        """Each pair is an evaluation without some rounding, and the same one with it."""
        pairs = [pair for pair in pairs if pair[0].shape == pair[1].shape == exact.shape]
        if scale is None:
            scale = next(filter(None, map(typical_size, (exact, *(each for _, each in pairs)))), 0.0)
        largest, mean = 0.0, 0.0
        for clean, rounded in pairs if exact.dtype.kind not in "US" else ():
            total = 0.0
            for *_, errors in relative_errors(clean, rounded, scale):
                finite = errors[np.isfinite(errors)]
                largest, total = max(largest, finite.max(initial=0.0)), total + finite.sum()
            mean = max(mean, total / max(exact.size, 1))
        return cls(exact, scale, float(largest), float(mean))


@dataclass(frozen=True)
class Tolerance:
    """`rtol` replaces the whole rule. `at_least` is a floor under the precision of every float."""

    rtol: float | None = None
    at_least: float = 0.0

    def loosened(self, dtypes: Iterable[str]) -> "Tolerance":
        """Return the tolerance for results that were computed in these dtypes and have no `Spread`."""
        floats = (LOOSE.get(each, OTHER_FLOATS) for each in dtypes if "float" in each)
        return replace(self, at_least=max(self.at_least, *floats, 0.0))

    def bound(self, expected: Array, spread: Spread | None = None) -> Bound:
        if expected.dtype.kind in "US":
            return Bound(expected)
        precision, floor = 0.0, 1.0
        if is_float(expected):
            own = max(PRECISION.get(expected.dtype.name, OTHER_FLOATS), self.at_least)
            precision, limits = own if self.rtol is None else self.rtol, ml_dtypes.finfo(expected.dtype)
            # Hardware may flush a number that is too small to be normal, though not in float16.
            floor = float(limits.smallest_subnormal if limits.nexp < 8 else limits.smallest_normal) / own
        if spread is None or spread.exact.shape != expected.shape:
            return Bound(expected, max(typical_size(expected), floor), precision, precision)
        # The reference's own overflow is no fault of whoever repeats it.
        center = (
            np.where(np.isfinite(expected), spread.exact, expected) if is_float(expected) else spread.exact
        )
        largest, mean = (precision + MARGIN * each for each in (spread.largest, spread.mean))
        return Bound(center, max(spread.scale, floor), largest, mean)

    def compare(
        self, expected: Sequence[Array], actual: Sequence[Array], spreads: Sequence[Spread] = ()
    ) -> Difference:
        """Return the first array's difference that counts, with the largest error of them all."""
        if len(expected) != len(actual):
            return Difference(0.0, "count", len(actual), len(expected))
        found = []
        for at, (want, got) in enumerate(zip(expected, actual, strict=True)):
            difference = Difference() if _is_identical(want, got) else self.bound(want).difference(got)
            if (
                difference
                and spreads
                and self.rtol is None
                and not self.bound(want, spreads[at]).difference(got)
            ):
                difference = Difference(difference.max_error)
            found.append(replace(difference, result=at if len(expected) > 1 else None))
        largest = max((each.max_error for each in found), default=0.0)
        return replace(next(filter(None, found), Difference()), max_error=largest)


def is_float(array: Array) -> bool:
    return "float" in array.dtype.name


def typical_size(array: Array) -> float:
    """Return the median size of the finite numbers that are not zero, from a sample if there are many."""
    if array.dtype.kind in "US":
        return 0.0
    sizes = np.abs(array.reshape(-1)[:: array.size // CHUNK | 1].astype(np.float64))
    sizes = sizes[np.isfinite(sizes) & (sizes != 0)]
    # One large number that fills much of a tensor is a mask, and says nothing of the others' rounding.
    if (largest := sizes.max(initial=0)) >= SMALLEST_MASK and 2 * (sizes == largest).sum() >= sizes.size > 2:
        sizes = sizes[sizes != largest]
    return float(np.median(sizes)) if sizes.size else 0.0


def relative_errors(expected: Array, actual: Array, scale: float) -> Iterator[tuple[int, Array, Array]]:
    """Yield each chunk's start, and its absolute and relative errors. A NaN agrees only with a NaN."""
    expected, actual = expected.reshape(-1), actual.reshape(-1)
    for start in range(0, expected.size, CHUNK):
        want, got = expected[start : start + CHUNK], actual[start : start + CHUNK]
        with np.errstate(all="ignore"):
            wide, other = want.astype(np.float64), got.astype(np.float64)
            if is_float(want) or is_float(got):
                same, distances = (wide == other) | (np.isnan(wide) & np.isnan(other)), np.abs(wide - other)
            else:  # Large integers that differ may be equal as floats.
                same, distances = want == got, np.maximum(np.abs(wide - other), want != got)
            errors = np.where(same, 0.0, distances / np.maximum(np.abs(wide), scale))
        errors[np.isnan(errors)] = math.inf
        yield start, distances, errors


def _is_identical(first: Array, second: Array) -> bool:
    return first.dtype == second.dtype and np.array_equal(first, second)
