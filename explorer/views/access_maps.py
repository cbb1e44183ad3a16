"""A captured call, simulated a block at a time, as figures for its statements and grids of its buffers."""

import functools
import math
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from explorer.analysis.kernels.effects import uses_threads
from explorer.analysis.kernels.inventory import Inventory
from explorer.analysis.kernels.outline import outline_of
from explorer.analysis.kernels.pairing import count_of
from explorer.model.architectures import MOST_THREADS, WARP
from explorer.model.errors import InputError, RunError
from explorer.optimizer.workbench.calls import CapturedCall
from explorer.protocol.threads import (
    AccessFigure,
    AccessMap,
    AccessName,
    BlockFigures,
    GridCell,
    HazardSide,
    HazardView,
)
from explorer.simulator import patterns
from explorer.simulator.functions import SimulatedKernel, buffer_names, copied
from explorer.simulator.results import Conditions, HazardPlace, TensorArgument
from explorer.simulator.watching import BlockRequest, WatchedAccess, Watcher
from explorer.views.drawing.kernel import picture_of

LONGEST_BLOCK = 60_000
MOST_ROWS, MOST_COLUMNS, FLAT_WIDTH = 64, 128, 32
NOUNS = {"reads": "load of", "writes": "store to"}


class WatchedCall:
    def __init__(self, call: CapturedCall) -> None:
        self.call = call
        functions = call.functions
        self._kernel = SimulatedKernel(call.kernel, functions, buffer_names(call.given))
        launched = {each.name: Inventory(each) for each in functions.values() if uses_threads(each)}
        self.pictures = {name: picture_of(each, outline_of(each)) for name, each in launched.items()}
        self._loops = {
            (name, leaf.line): [
                loop.name for loop in leaf.loops if not loop.is_thread and count_of(loop) != 1
            ]
            for name, each in launched.items()
            for leaf in each.leaves
        }
        self._labels = {
            (name, line): row.label
            for name, each in self.pictures.items()
            for row in each.rows
            for line in row.lines
        }
        self._lock = threading.Lock()
        self._watch = functools.lru_cache(4)(self._run)

    def hazards(self) -> list[HazardView]:
        def side(place: HazardPlace, buffer: str | None) -> Iterator[HazardSide]:
            if place.thread is not None and (label := self._labels.get((place.function, place.line))):
                verb = "" if place.element is None else place.verb
                yield HazardSide(place.function, label, verb, buffer, place.thread // MOST_THREADS)

        return [
            HazardView(h.kind, h.message, [s for p in h.places for s in side(p, h.buffer)])
            for h in self.call.hazards
        ]

    def _run(self, block: int) -> tuple[Watcher, dict[AccessName, list[WatchedAccess]], str]:
        watcher, caveat = Watcher(block, self._loops), ""
        conditions = Conditions(self.call.gpu, patterns=True, limit=LONGEST_BLOCK, watcher=watcher)
        try:
            with self._lock:
                if self._kernel.run(copied(self.call.args), conditions).sampled:
                    caveat = " Only the first and last iterations of its longest loop were simulated."
        except RunError as error:
            caveat = f" This block was not followed to its end, since {error}."
        found = defaultdict(list)
        for place, accesses in watcher.accesses.items():
            for (buffer, verb), access in accesses.items():
                if place in self._labels and verb in NOUNS:
                    found[AccessName(place[0], self._labels[place], buffer, verb)].append(access)
        return watcher, found, caveat

    def figures(self, block: int) -> BlockFigures:
        watcher, found, caveat = self._watch(block)
        worst = {name: max(each, key=lambda access: access.worst.cost) for name, each in found.items()}
        excess = {name: each.worst.cost / _least(each, each.worst) for name, each in worst.items()}
        figures = [
            AccessFigure(name, each.is_shared, each.worst.cost, excess[name] > 1)
            for name, each in worst.items()
        ]
        name = max(excess, key=excess.__getitem__, default=None)
        if name is None:
            sentence = "This block touches no global or shared memory."
        elif excess[name] > 1:
            cost = _cost_text(worst[name], worst[name].worst)
            sentence = f"The worst is the {NOUNS[name.verb]} `{name.buffer}`: {cost}"
        else:
            sentence = "No request of this block wastes a sector or has a bank conflict."
        blocks = {launch: grid.blocks for launch, grid in watcher.grids.items()}
        return BlockFigures(blocks, figures, name, sentence + caveat)

    def access_map(
        self, block: int, name: AccessName, iteration: int | None, hazard: int | None
    ) -> AccessMap:
        watcher, found, _ = self._watch(block)
        if name not in found:
            raise InputError("No thread of this block gets to that statement.")
        access, grid = found[name][0], watcher.grids[name.launch]
        block = min(block, grid.blocks - 1)
        requests = sorted(
            (each for access in found[name] for each in access.requests), key=lambda each: each.time
        )
        places = [
            each
            for each in (() if hazard is None else self.call.hazards[hazard].places)
            if each.function == name.launch and each.thread is not None
        ]
        rows = {self._labels.get((each.function, each.line)) for each in places}
        is_its = (
            hazard is not None
            and name.row in rows
            and self.call.hazards[hazard].buffer in (None, name.buffer)
        )
        marked = {each.element for each in places if each.element is not None and is_its}
        if iteration is None:
            iteration = max(
                range(len(requests)), key=lambda at: (_shows(requests[at], places), requests[at].cost)
            )
        request = requests[iteration := min(iteration, len(requests) - 1)]
        when = [f"{loop} = {value}" for loop, value in request.loops]
        when += [f"line {request.line + 1}"] * (len(found[name]) > 1)
        shape, names = (
            self._shape(name.buffer, access),
            [grid.describe(block * MOST_THREADS + t) for t in range(grid.threads)],
        )
        return AccessMap(
            f"{name.buffer} {list(shape)}",
            access.is_shared,
            *_cells(name.buffer, shape, access, request, marked),
            [each.partition(" of ")[0] for each in names],
            [
                int(each.thread or 0) % MOST_THREADS
                for each in places
                if int(each.thread or 0) // MOST_THREADS == block
            ],
            names[0].partition(" of ")[2],
            iteration,
            len(requests),
            ", ".join(when),
            _cost_text(access, request),
        )

    def _shape(self, buffer: str, access: WatchedAccess) -> tuple[int, ...]:
        count = access.size // access.itemsize
        tensors = (
            each for each in self.call.args if isinstance(each, TensorArgument) and each.name == buffer
        )
        return next(
            (each.array.shape for each in tensors if each.array.size == count and each.array.ndim), (count,)
        )


def _shows(request: BlockRequest, places: Sequence[HazardPlace]) -> int:
    """How well a request shows a hazard. A thread that is out of bounds is missing from its request."""
    score = 0
    for place in (each for each in places if each.line == request.line):
        own = request.elements[request.threads == (place.thread or 0) % MOST_THREADS]
        score += 2 if place.element in own else 1 if not own.size else 0
    return score


def _warp_of(access: WatchedAccess, request: BlockRequest) -> tuple[int, np.ndarray]:
    """The warp with the dearest request, and the first byte that each of its threads takes."""
    measure = patterns.bank_ways if access.is_shared else patterns.sectors
    threads, addresses = request.threads, request.elements * access.itemsize + access.misalignment
    warps = {int(each): threads // WARP == each for each in np.unique(threads // WARP)}
    worst = max(warps, key=lambda each: measure(threads[warps[each]], addresses[warps[each]], request.width))
    return worst, addresses[warps[worst]]


def _least(access: WatchedAccess, request: BlockRequest) -> int:
    if access.is_shared:
        return 1
    return math.ceil(np.unique(_warp_of(access, request)[1]).size * request.width / patterns.SECTOR)


def _cost_text(access: WatchedAccess, request: BlockRequest) -> str:
    (warp, addresses), cost, least = _warp_of(access, request), request.cost, _least(access, request)
    if access.is_shared:
        conflict = f"warp {warp} asks one bank for {cost} different words, so it takes {cost} turns."
        return conflict if cost > 1 else "no two threads of a warp ask one bank for different words."
    used = np.unique(addresses).size * request.width
    text = f"warp {warp} moves {cost} sector{'s' * (cost > 1)} of 32 bytes for the {used} bytes that it uses"
    return text + (f", where {least} would do." if cost > least else ".")


def _cells(
    buffer: str, shape: tuple[int, ...], access: WatchedAccess, request: BlockRequest, marked: set[int]
) -> tuple[list[int], list[int], list[GridCell]]:
    """Shared memory lies in rows of 32 banks. Of a large buffer, only what is touched is shown."""
    size, count = access.itemsize, math.prod(shape)
    width = (
        patterns.PERIOD // size if access.is_shared else shape[-1] if shape[1:] else min(FLAT_WIDTH, count)
    )
    touched: dict[int, list[int]] = {each: [] for each in marked}
    for thread, first in zip(request.threads.tolist(), request.elements.tolist(), strict=True):
        for element in range(first, first + request.width // size):
            touched.setdefault(element, []).append(thread)

    def unit(element: int) -> int:
        address = element * size + access.misalignment
        return (
            address // patterns.BANK_WIDTH % patterns.BANKS
            if access.is_shared
            else address // patterns.SECTOR
        )

    for sector in () if access.is_shared else {unit(each) for each, threads in touched.items() if threads}:
        start = (sector * patterns.SECTOR - access.misalignment) // size
        for element in range(max(start, 0), min(start + patterns.SECTOR // size, count)):
            touched.setdefault(element, [])
    rows, columns = (
        sorted(
            {*(range(whole) if whole <= most else ()), *used}, key=lambda each: (each not in wanted, each)
        )[: most * 2]
        for whole, most, used, wanted in (
            (
                -(-count // width),
                MOST_ROWS,
                {each // width for each in touched},
                {each // width for each in marked},
            ),
            (width, MOST_COLUMNS, {each % width for each in touched}, {each % width for each in marked}),
        )
    )
    across, down = ({each: at for at, each in enumerate(sorted(side))} for side in (columns, rows))

    def name(element: int) -> str:
        is_inside = 0 <= element < count
        return (
            f"{buffer}{[int(each) for each in np.unravel_index(element, shape)] if is_inside else [element]}"
        )

    cells = [
        GridCell(down[e // width], across[e % width], name(e), unit(e), threads, "hazard" * (e in marked))
        for e, threads in touched.items()
        if e // width in down and e % width in across
    ]
    return [*down], [*across], cells
