"""Measures how far a value has moved from the reference's, and how it fits its dtype."""

import math

import ml_dtypes
import numpy as np

from explorer.model.values import Fit
from explorer.numerics.tolerance import CHUNK, Array, is_float

# A histogram's bins are two powers of two wide. The first and the last take whatever lies beyond.
LOWEST_POWER, POWERS_PER_BIN, BINS = -36, 2, 30


def drift_of(expected: Array, actual: Array) -> float:
    """Return the norm of the difference over the norm of the reference.

    Infinities and NaN that both have are left out. One that only either has makes the result infinite.
    """
    difference = size = 0.0
    for start in range(0, expected.size, CHUNK):
        want, got = (
            each.reshape(-1)[start : start + CHUNK].astype(np.float64) for each in (expected, actual)
        )
        if not (finite := np.isfinite(want) & np.isfinite(got)).all():
            if not np.array_equal(want[~finite], got[~finite], equal_nan=True):
                return math.inf
            want, got = want[finite], got[finite]
        difference, size = math.hypot(difference, _norm(want - got)), math.hypot(size, _norm(want))
    # Beside a reference of zeros there is no scale, so any difference counts in full.
    return difference / size if size else float(difference > 0)


def _norm(numbers: Array) -> float:
    largest = np.abs(numbers).max(initial=0.0)
    return float(largest * np.sqrt(np.square(numbers / largest).sum())) if largest else 0.0


def has_new_nonfinite(expected: Array, actual: Array) -> bool:
    return is_float(actual) and bool((~np.isfinite(actual) & np.isfinite(expected)).any())


def float_fit(expected: Array, actual: Array, dtype: str) -> Fit:
    limits = ml_dtypes.finfo(dtype)
    least, most, sizes = float(limits.smallest_normal), float(limits.max), _sizes(expected)
    shares = (_share(each, expected) for each in (sizes > most, sizes < least))
    return Fit(dtype, least, most, next(shares), next(shares), _histogram(sizes), _histogram(_sizes(actual)))


def quantized_fit(expected: Array, actual: Array, dtype: str, scale: Array, zero: Array) -> Fit:
    """`scale` and `zero` broadcast against the value. A number is too small if it rounds to zero."""
    limits, zero, numbers = ml_dtypes.iinfo(dtype), zero.astype(np.float64), expected.astype(np.float64)
    low, high = (limits.min - zero - 0.5) * scale, (limits.max - zero + 0.5) * scale
    return Fit(
        dtype,
        float(np.min(scale)) / 2,
        float(np.max(np.maximum(-low, high))),
        _share((numbers < low) | (numbers > high), expected),
        _share((numbers != 0) & (np.abs(numbers) < scale / 2), expected),
        _histogram(_sizes(expected)),
        _histogram(_sizes(actual)),
    )


def _sizes(array: Array) -> Array:
    sizes = np.abs(array.reshape(-1).astype(np.float64 if array.itemsize > 4 else np.float32))
    return sizes[sizes > 0]


def _share(holds: Array, whole: Array) -> float:
    return np.count_nonzero(holds) / max(whole.size, 1)


def _histogram(sizes: Array) -> tuple[int, ...]:
    powers = np.where(np.isfinite(sizes), np.frexp(sizes)[1] - 1, LOWEST_POWER + POWERS_PER_BIN * BINS)
    bins = ((powers - LOWEST_POWER) // POWERS_PER_BIN).clip(0, BINS - 1)
    return tuple(np.bincount(bins, minlength=BINS).tolist())


def position_of(size: float) -> float:
    """Return where a size lies along a histogram, from 0 to 1."""
    return min(max((math.log2(size) - LOWEST_POWER) / (POWERS_PER_BIN * BINS), 0.0), 1.0)
