"""Keeps each request that the threads of one block make of global and shared memory."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from explorer.model.architectures import MOST_THREADS
from explorer.simulator.grid import THREAD, Grid
from explorer.simulator.lanes import Array, Index, bounds, index_of, spread
from explorer.simulator.machine import Reach
from explorer.simulator.reports import AccessSite

MOST_KEPT = 512


@dataclass(frozen=True)
class BlockRequest:
    """One run of a load or store, in which each thread takes `width` bytes from its element on."""

    time: int
    line: int
    loops: tuple[tuple[str, int], ...]
    width: int
    cost: int
    _threads: Index
    _elements: Index
    _size: int

    @property
    def threads(self) -> Array:
        return spread(self._threads, self._size) % MOST_THREADS

    @property
    def elements(self) -> Array:
        return spread(self._elements, self._size)


@dataclass
class WatchedAccess:
    """`count` includes the requests past those that are kept. `worst` is kept in any case."""

    is_shared: bool
    size: int
    itemsize: int
    misalignment: int
    worst: BlockRequest
    requests: list[BlockRequest] = field(default_factory=list)
    count: int = 0


class Watcher:
    """`loops` has the serial loops around each line of each function. `grids` gets each one's launch."""

    def __init__(self, block: int, loops: Mapping[tuple[str, int], Sequence[str]]) -> None:
        self.block, self._loops = block, loops
        self.grids: dict[str, Grid] = {}
        self.accesses: dict[tuple[str, int], dict[tuple[str, str], WatchedAccess]] = defaultdict(dict)
        self._time = 0

    def launch(self, grid: Grid) -> int:
        self._grid = grid
        return min(self.block, grid.blocks - 1)

    def note(self, site: AccessSite, reach: Reach, buffer: str, width: int, cost: int) -> None:
        (frame, allocation, element, dtype), place = reach, (site.function.name, site.line)
        self.grids.setdefault(site.function.name, self._grid)
        self._time += 1
        loops = tuple((name, bounds(index_of(frame[name]))[0]) for name in self._loops.get(place, ()))
        request = BlockRequest(self._time, site.line, loops, width, cost, frame[THREAD], element, frame.size)
        first = WatchedAccess(
            bool(allocation.owner), allocation.size, dtype.itemsize, allocation.misalignment, request
        )
        access = self.accesses[place].setdefault((buffer, site.verb), first)
        if access.count < MOST_KEPT or cost > access.worst.cost:
            access.requests.append(request)
        access.count += 1
        access.worst = request if cost > access.worst.cost else access.worst
