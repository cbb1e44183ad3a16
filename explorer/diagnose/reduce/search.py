"""The search that every reduction uses."""

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


def minimise(items: Sequence[T], holds: Callable[[list[T]], bool]) -> list[T]:
    """Drops runs of items, halving the run's length down to one, for as long as `holds` of the rest."""
    kept, length = list(items), max(len(items) // 2, 1)
    while kept:
        start, before = 0, len(kept)
        while start < len(kept):
            rest = kept[:start] + kept[start + length :]
            if holds(rest):
                kept = rest
            else:
                start += length
        if length == 1 and len(kept) == before:
            break
        length = max(min(length, len(kept)) // 2, 1)
    return kept
