"""Finds repeated layers from structure alone, and cuts long stretches where few edges cross."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

PERIODS_TRIED = 24
SHORTEST_LAYER = 3
LEAST_SAVING = 20
LARGEST_PIECE = 72
SMALLEST_PIECE = 24

Edges = Sequence[Sequence[int]]
Counts = NDArray[np.int64]


@dataclass(frozen=True, slots=True)
class Repetition:
    start: int
    period: int
    count: int

    @property
    def end(self) -> int:
        return self.start + self.period * self.count


def crossings(edges: Edges) -> Counts:
    """For each position, how many values made before it are used at it or later."""
    last_use = np.arange(len(edges), dtype=np.int64)
    for user, sources in enumerate(edges):
        for source in sources:
            last_use[source] = user
    steps = np.zeros(len(edges) + 2, dtype=np.int64)
    steps[1 : len(edges) + 1] = 1
    np.subtract.at(steps, last_use + 1, 1)
    return np.cumsum(steps)[:-1]


def find_repeats(tokens: Sequence[int], edges: Edges, width: Counts) -> list[Repetition]:
    """`tokens` are equal for nodes that look alike. `edges` lists the earlier nodes that each one reads."""
    last: dict[int, int] = {}
    gaps: Counter[int] = Counter()
    for index, token in enumerate(tokens):
        if token in last:
            gaps[index - last[token]] += 1
        last[token] = index
    array = np.asarray(tokens)
    periods = {gap * -(-SHORTEST_LAYER // gap) for gap, _ in gaps.most_common(PERIODS_TRIED)}
    runs = []
    for period in periods:
        equal = np.concatenate(([False], array[period:] == array[:-period], [False]))
        for start, end in np.flatnonzero(equal[1:] != equal[:-1]).reshape(-1, 2):
            if end - start >= max(period, LEAST_SAVING):
                runs.append((int(start), int(end) + period, period))
    taken = np.zeros(len(tokens), dtype=bool)
    found = []
    # A longer period only wins if it covers more, so that a layer is not mistaken for two.
    for start, end, period in sorted(runs, key=lambda run: (run[0] - run[1] + run[2], run[2])):
        while start < end and taken[start]:
            start += 1
        end = start + int(np.argmax(np.append(taken[start:end], True)))
        count, slack = divmod(end - start, period)
        start += int(np.argmin(width[start : start + slack + 1]))
        for repeat in _same_wiring(Repetition(start, period, count), edges):
            if (repeat.count - 1) * period >= LEAST_SAVING:
                taken[repeat.start : repeat.end] = True
                found.append(repeat)
    return sorted(found, key=lambda repeat: repeat.start)


def cut(start: int, end: int, width: Counts) -> list[int]:
    """Where the pieces of a stretch begin."""
    starts = [start]
    while end - starts[-1] > LARGEST_PIECE:
        low = starts[-1] + SMALLEST_PIECE
        high = min(starts[-1] + LARGEST_PIECE, end - SMALLEST_PIECE)
        starts.append(high - int(np.argmin(width[low : high + 1][::-1])))
    return starts


def wiring(edges: Edges, start: int, end: int) -> list[list[int]]:
    """A stretch's edges, told in a way that does not depend on where it stands."""
    outside: dict[int, int] = {}
    return [
        [at - start if at >= start else outside.setdefault(at, -1 - len(outside)) for at in sources]
        for sources in edges[start:end]
    ]


def _same_wiring(repeat: Repetition, edges: Edges) -> list[Repetition]:
    """Splits a run of like nodes wherever the edges between them differ."""
    runs: list[Repetition] = []
    previous = None
    for start in range(repeat.start, repeat.end, repeat.period):
        current = wiring(edges, start, start + repeat.period)
        if current == previous:
            runs[-1] = Repetition(runs[-1].start, repeat.period, runs[-1].count + 1)
        else:
            runs.append(Repetition(start, repeat.period, 1))
        previous = current
    return runs
