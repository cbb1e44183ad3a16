"""Disturbs values by as much as rounding may, to measure how far that moves what is computed from them."""

import math
import re
from collections.abc import Iterator

import ml_dtypes
import numpy as np

from explorer.numerics.tolerance import Array, is_float, typical_size

# Operators, and the kernels named after them, in which each result is a long sum.
SUMS = re.compile(
    r"matmul|gemm|linear|conv|sum|mean|avg|average|softmax|norm|variance|attention|addmm|b?mm\b", re.I
)
SEEDS = (1, 2)


class Noise:
    """Two of these with opposite `sign`s push each value both ways, so one of them crosses any near tie."""

    def __init__(self, seed: int, sign: int) -> None:
        self._random, self._sign = np.random.default_rng(seed), sign

    def add(self, array: Array, dtype: str, terms: int = 1) -> Array:
        """Return `array` as if it had been rounded in `dtype`, each element being a sum of `terms` terms."""
        if not is_float(array) or "float" not in dtype:
            return array
        # Library functions are off by several units in 32 bits, and are computed in 32 bits for less.
        limits = ml_dtypes.finfo(dtype)
        size = float(limits.eps) * (4 if limits.bits >= 32 else 0.25)
        wide = array.astype(np.float64)
        sizes = np.abs(wide)
        if terms > 1:
            size, sizes = size * max(8, math.sqrt(terms)), np.maximum(sizes, typical_size(array))
        draws = self._random.uniform(-1, 1, array.shape)
        with np.errstate(all="ignore"):
            moved = wide + self._sign * size * sizes * (draws + np.copysign(0.5, draws))
            # Small whole numbers are masks, counts and indices, which are exact.
            is_exact = ~np.isfinite(wide) | (
                (wide == np.round(wide)) & (np.abs(wide) < 1 / float(limits.eps))
            )
            return np.asarray(np.where(is_exact, wide, moved)).astype(array.dtype)


def noises() -> Iterator[Noise]:
    return (Noise(seed, sign) for seed in SEEDS for sign in (1, -1))


def widened(array: Array) -> Array:
    return array.astype(np.float64) if is_float(array) else array
