"""Finds two accesses to one cell, by different threads, that no barrier orders and that do not commute.

Reads are only listed until a write needs them, so a phase that just reads costs almost nothing.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.simulator.grid import Grid
from explorer.simulator.lanes import Array, Index, key_of, spread

MOST_LISTED = 2048
NOBODY = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Conflict:
    """The access of `lane` meets one by `thread`, at the site numbered `site`."""

    lane: int
    thread: int
    site: int


@dataclass(frozen=True)
class Touch:
    """One statement's access: the cell and the thread of each lane."""

    cells: Index
    threads: Index
    size: int
    site: int

    def arrays(self) -> tuple[Array, Array]:
        return spread(self.cells, self.size), spread(self.threads, self.size)


class _Accessors:
    """For each cell, the least and the greatest thread among the accesses that nothing has superseded.

    Blocks and warps are ranges of threads, so what is ordered after those two is ordered after all.
    """

    def __init__(self, grid: Grid, size: int) -> None:
        self._grid = grid
        self.least, self.greatest = np.full(size, NOBODY), np.full(size, -1)
        self.time, self.least_site, self.greatest_site = (np.zeros(size, np.int32) for _ in range(3))

    def unordered(self, cells: Array, threads: Array) -> Array | None:
        greatest = self.greatest[cells]
        if not (touched := greatest >= 0).any():
            return None
        least, time, orders = self.least[cells], self.time[cells], self._grid.orders
        return touched & ~(orders(least, time, threads) & orders(greatest, time, threads))

    def conflict(self, cells: Array, threads: Array, lane: int) -> Conflict:
        cell = cells[lane]
        if self._grid.orders(self.least[cell], self.time[cell], threads[lane]):
            return Conflict(lane, int(self.greatest[cell]), int(self.greatest_site[cell]))
        return Conflict(lane, int(self.least[cell]), int(self.least_site[cell]))

    def add(self, touch: Touch, time: int) -> None:
        cells, threads = touch.arrays()
        if (unordered := self.unordered(cells, threads)) is not None:
            superseded = cells[~unordered]
            self.least[superseded], self.greatest[superseded] = NOBODY, -1
        np.minimum.at(self.least, cells, threads)
        np.maximum.at(self.greatest, cells, threads)
        self.time[cells] = time
        self.least_site[cells[self.least[cells] == threads]] = touch.site
        self.greatest_site[cells[self.greatest[cells] == threads]] = touch.site

    def refine(self, factor: int) -> None:
        for name in ("least", "greatest", "time", "least_site", "greatest_site"):
            setattr(self, name, np.repeat(getattr(self, name), factor))


class RaceDetector:
    """For one piece of memory in one launch."""

    def __init__(self, grid: Grid, size: int, cell: int) -> None:
        self._grid, self._size, self._cell = grid, size, cell
        self._accessors: dict[str, _Accessors] = {}
        self._reads: dict[Hashable, tuple[Touch, int]] = {}
        self._writes: dict[Hashable, Touch] = {}
        self._pairs: Array | None = None

    def use_cells_of(self, cell: int) -> None:
        if cell < self._cell:
            self._enter_reads()
            for each in self._accessors.values():
                each.refine(self._cell // cell)
            self._cell, self._writes, self._pairs = cell, {}, None

    def pass_barrier(self, is_shared: bool) -> None:
        """All the running blocks have. No other can see their shared memory, so its past is done with."""
        self._writes, self._pairs = {}, None
        if is_shared:
            self._accessors, self._reads = {}, {}

    def read(self, touch: Touch) -> Conflict | None:
        key = key_of(touch.cells), key_of(touch.threads)
        self._reads.pop(key, None)  # They have to be entered in the order of time.
        self._reads[key] = touch, self._grid.now
        if len(self._reads) > MOST_LISTED:
            self._enter_reads()
        return self._against(touch, ("atomic", "write"), None) if self._accessors else None

    def write(self, touch: Touch, changes: Any) -> Conflict | None:
        """A store that leaves a cell as it was commutes with everything before it."""
        self._enter_reads()
        found = self._against(touch, ("write", "atomic", "read"), changes)
        self._of("write").add(touch, self._grid.now)
        self._writes[key_of(touch.cells), key_of(touch.threads)], self._pairs = touch, None
        return found

    def update(self, touch: Touch) -> Conflict | None:
        """Atomically."""
        self._enter_reads()
        found = self._against(touch, ("write", "read"), True)
        self._of("atomic").add(touch, self._grid.now)
        return found

    def _against(self, touch: Touch, kinds: tuple[str, ...], changes: Any) -> Conflict | None:
        cells, threads = touch.arrays()
        for kind in kinds:
            others = self._accessors.get(kind)
            if others is None or (racing := others.unordered(cells, threads)) is None:
                continue
            if changes is not None:
                racing &= changes
            elif kind == "write" and racing.any():
                # Others stored the same value, or that would have been a race already.
                racing &= ~self._wrote(cells, threads)
            if racing.any():
                return others.conflict(cells, threads, int(racing.argmax()))
        return None

    def _wrote(self, cells: Array, threads: Array) -> Array:
        if self._pairs is None:
            pairs = [self._pair(*each.arrays()) for each in self._writes.values()]
            self._pairs = np.unique(np.concatenate([[NOBODY], *pairs]))
        wanted = self._pair(cells, threads)
        return self._pairs[np.searchsorted(self._pairs, wanted)] == wanted

    def _pair(self, cells: Array, threads: Array) -> Array:
        return threads * self._size + cells

    def _enter_reads(self) -> None:
        for touch, time in self._reads.values():
            self._of("read").add(touch, time)
        self._reads.clear()

    def _of(self, kind: str) -> _Accessors:
        if kind not in self._accessors:
            self._accessors[kind] = _Accessors(self._grid, self._size // self._cell)
        return self._accessors[kind]
