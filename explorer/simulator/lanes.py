"""Integers that differ between lanes, kept as a pattern plus a number.

An index is mostly the same pattern at another offset. So adding a number and checking a range cost
nothing, and the result of combining two patterns is remembered.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
MOST_REMEMBERED = 16_000_000


class Memo:
    def __init__(self) -> None:
        self._known: dict[Hashable, Any] = {}
        self._held = 0

    def get(self, key: Hashable, compute: Callable[[], Any], size: int) -> Any:
        found = self._known.get(key)
        if found is None:
            if self._held > MOST_REMEMBERED:
                self._known, self._held = {}, 0
            found = self._known[key] = compute()
            self._held += size + 50
        return found


class Pattern:
    """Its least element is 0, and its greatest is `span`. One that was read from memory has no `memo`."""

    __slots__ = ("array", "memo", "span")

    def __init__(self, array: Array, span: int, memo: Memo | None) -> None:
        self.array, self.span, self.memo = array, span, memo

    def recall(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        return self.memo.get((self, key), compute, self.array.size) if self.memo else compute()


class Lanes:
    __slots__ = ("low", "pattern")

    def __init__(self, pattern: Pattern, low: int) -> None:
        self.pattern, self.low = pattern, low


Index = int | Lanes


def index_of(value: Any, memo: Memo | None = None) -> Index:
    if isinstance(value, Lanes):
        return value
    if not isinstance(value, np.ndarray):
        return int(value)
    array = value.astype(np.int64, copy=False)
    low, high = int(array.min()), int(array.max())
    return low if low == high else Lanes(Pattern(array - low if low else array, high - low, memo), low)


def plain(value: Any) -> Any:
    """As NumPy takes it."""
    if type(value) is not Lanes:
        return value
    return value.pattern.array + value.low if value.low else value.pattern.array


def spread(value: Any, size: int) -> Array:
    return np.broadcast_to(plain(value), size)


def bounds(value: Index) -> tuple[int, int]:
    return (value.low, value.low + value.pattern.span) if isinstance(value, Lanes) else (value, value)


def key_of(value: Index) -> Hashable:
    return (value.pattern, value.low) if type(value) is Lanes else value


def add(a: Any, b: Any) -> Any:
    if type(b) is not Lanes:
        return Lanes(a.pattern, a.low + b) if type(a) is Lanes else a + b
    if type(a) is not Lanes:
        return Lanes(b.pattern, b.low + a)
    first, second = a.pattern, b.pattern
    if first.memo is None or second.memo is None:
        return add(index_of(first.array + second.array), a.low + b.low)
    return add(first.recall(second, lambda: index_of(first.array + second.array, first.memo)), a.low + b.low)


def multiply(a: Any, b: Any) -> Any:
    if type(a) is not Lanes:
        return multiply(b, a) if type(b) is Lanes else a * b
    if type(b) is Lanes:
        return combine(operator.mul, a, b)
    pattern = a.pattern
    if b == 1:
        return a
    return add(pattern.recall(b, lambda: index_of(pattern.array * b, pattern.memo)), a.low * b)


def subtract(a: Any, b: Any) -> Any:
    return add(a, multiply(b, -1))


def floor_divide(a: Any, b: Any) -> Any:
    if type(a) is Lanes and type(b) is not Lanes and b > 0:
        return add(combine(operator.floordiv, Lanes(a.pattern, a.low % b), b), a.low // b)
    return combine(operator.floordiv, a, b)


def floor_modulo(a: Any, b: Any) -> Any:
    if type(a) is Lanes and type(b) is not Lanes and b > 0:
        a = Lanes(a.pattern, a.low % b)
    return combine(operator.mod, a, b)


def compare(relation: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    difference = subtract(a, b)
    low, high = bounds(difference)
    if low > 0 or high < 0 or low == high:
        return int(relation(low, 0))
    return combine(relation, difference, 0)


def combine(function: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    patterns = [each.pattern for each in (a, b) if type(each) is Lanes]
    if not patterns:
        return int(function(a, b))
    memo = patterns[0].memo and patterns[-1].memo
    if memo is None:
        return index_of(function(plain(a), plain(b)))
    key = function, key_of(a), key_of(b)
    return memo.get(key, lambda: index_of(function(plain(a), plain(b)), memo), patterns[0].array.size)
