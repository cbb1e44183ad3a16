"""The lanes that are active, and the value of each variable in them.

A value is a number if it is the same in every lane, and otherwise an array or `Lanes`.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.simulator.lanes import Array, Index, Lanes, Memo, add, index_of
from explorer.simulator.results import Unsupported


class Selection:
    """For each lane of a frame, the lane of its parent that it comes from."""

    __slots__ = ("lanes",)

    def __init__(self, lanes: Array) -> None:
        self.lanes = lanes

    def of(self, value: Any) -> Any:
        kind = type(value)
        if kind is Lanes:
            pattern = value.pattern
            return add(
                pattern.recall(self, lambda: index_of(pattern.array[self.lanes], pattern.memo)), value.low
            )
        if kind is np.ndarray:
            return value[self.lanes]
        if kind is Address and type(value.offset) is Lanes:
            return Address(value.allocation, self.of(value.offset))
        if kind is Tainted:
            return Tainted(self.of(value.value), self.of(value.taint))
        return value


@dataclass(frozen=True, slots=True)
class Address:
    allocation: Any
    offset: Index = 0


@dataclass(frozen=True, slots=True)
class Tainted:
    """A variable's value, where some lanes worked it out from what was not defined."""

    value: Any
    taint: Array


class Frame(dict[str, Any]):
    """`taint` says, for each lane, where what has just been evaluated read something undefined, or 0."""

    __slots__ = ("memo", "parent", "selection", "size", "taint")

    def __init__(
        self, size: int, memo: Memo, parent: Frame | None = None, selection: Selection | None = None
    ) -> None:
        self.size, self.memo, self.parent, self.selection = size, memo, parent, selection
        self.taint: Array | None = None

    def __missing__(self, name: str) -> Any:
        if self.parent is None:
            raise Unsupported(f"`{name}`, which has no value here")
        value = self[name] = self.selection.of(self.parent[name]) if self.selection else self.parent[name]
        return value

    def knows(self, name: str) -> bool:
        return name in self or (self.parent is not None and self.parent.knows(name))

    def select(self, selection: Selection) -> Frame:
        return Frame(selection.lanes.size, self.memo, self, selection)

    def repeated(self, count: int, memo: Memo | None = None) -> Frame:
        """With `count` lanes in the place of each."""
        if self.size == 1:
            return Frame(count, memo or self.memo, self, Selection(np.zeros(count, np.int64)))
        size = self.size * count
        selection = self.memo.get(
            ("repeat", self.size, count), lambda: Selection(np.arange(size) // count), size
        )
        return Frame(size, self.memo, self, selection)

    def counting(self, period: int) -> Index:
        """0, 1, 2 and so on along the lanes, starting again after `period`."""
        key = "count", self.size, period
        return self.memo.get(key, lambda: index_of(np.arange(self.size) % period, self.memo), self.size)

    def split(self, condition: Any) -> tuple[Frame | None, Frame | None]:
        """The lanes in which it holds and those in which it does not. All of them are this very frame."""
        if type(condition) is Lanes:
            pattern, low = condition.pattern, condition.low
            sides = pattern.recall(("split", low), lambda: _sides(pattern.array != -low))
        elif type(condition) is np.ndarray:
            sides = _sides(condition.astype(bool, copy=False))
        else:
            return (self, None) if condition else (None, self)
        if not sides[1].lanes.size:
            return self, None
        return (self.select(sides[0]), self.select(sides[1])) if sides[0].lanes.size else (None, self)

    def stain(self, taint: Array | None, lanes: Selection | None = None) -> None:
        if taint is not None:
            if lanes is not None:
                taint, part = np.zeros(self.size, np.int32), taint
                taint[lanes.lanes] = part
            self.taint = taint if self.taint is None else np.maximum(self.taint, taint)

    def take_taint(self) -> Array | None:
        taint, self.taint = self.taint, None
        return taint


def _sides(holds: Array) -> tuple[Selection, Selection]:
    return Selection(np.flatnonzero(holds)), Selection(np.flatnonzero(~holds))
