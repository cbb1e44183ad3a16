"""The state of one call of a kernel, and its loads and stores."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from explorer.simulator import lanes, patterns
from explorer.simulator.arithmetic import typed, untyped
from explorer.simulator.frames import Frame
from explorer.simulator.grid import LANE, LOCAL_BLOCK, LOCAL_WARP, THREAD, Grid
from explorer.simulator.lanes import Array, Index, spread
from explorer.simulator.memory import LEFT_OUT, NEVER_WRITTEN, Allocation, Memory, gather, scatter
from explorer.simulator.races import Conflict, RaceDetector, Touch
from explorer.simulator.reports import AccessSite, Reports
from explorer.simulator.results import Conditions, Hazard, HazardPlace, Undecided

LANES_PER_STEP = 3000
# How far past its limit a kernel may go while it finishes what cannot be shortened.
OVERDRAFT = 1.5
# The second iteration meets what the first left behind, and faults like the edges.
KEPT_AT_EACH_END = 2
WIDEST_ALIGNMENT = 16


class Reach(NamedTuple):
    """The element that each lane of `frame` accesses, all within the allocation."""

    frame: Frame
    allocation: Allocation
    element: Index
    dtype: np.dtype[Any]


class Machine:
    """`grid` is set during a launch. `written` then has the global memory that the launch may write."""

    def __init__(
        self, conditions: Conditions, reports: Reports, call: Callable[..., Any], aliased: bool
    ) -> None:
        self.conditions, self.reports, self.call, self.aliased = conditions, reports, call, aliased
        self.grid: Grid | None = None
        self.launch_extents: dict[str, int] = {}
        self.dynamic_shared = 0
        self.written: set[Allocation] = set()
        self.detectors: dict[Allocation, RaceDetector] = {}
        self.known: dict[Hashable, Any] = {}
        self.work, self.sampled = 0.0, False
        self._most = conditions.limit * OVERDRAFT
        self._in_parts, self._is_shortened = False, conditions.watcher is not None
        self._sites: dict[AccessSite, int] = {}
        self._costs: dict[AccessSite, int] = {}
        self._origins: dict[AccessSite, int] = {}
        self._origin_hazards: list[Hazard] = []

    def spend(self, size: int) -> None:
        self.work += 1 + size / LANES_PER_STEP
        if self.work > self._most:
            raise Undecided("it is too long to simulate within the budget")

    def parts(self, total: int, most: int, written: Iterable[Allocation]) -> Iterator[Array]:
        """The numbers below `total`, in groups. The last one comes early, since faults like the edges."""
        if self.grid and (watcher := self.conditions.watcher):
            yield np.array([watcher.launch(self.grid)])
            return
        if total <= most:
            yield np.arange(total)
            return
        outermost, self._in_parts = not self._in_parts, True
        blank = {
            each: each.memory is None or each.memory.is_blank(each.size) for each in written if outermost
        }
        yield np.append(np.arange(most - 1), total - 1)
        for start in range(most - 1, total - 1, most):
            if outermost and self.work > self.conditions.allowance:
                self.sampled = True
                for allocation, was_blank in blank.items():
                    allocation.memory = allocation.memory or Memory.blank(allocation.size, 1, 1)
                    allocation.memory.leave_out(was_blank)
                break
            if outermost and self.conditions.progress:
                self.conditions.progress(start + 1, total)
            yield np.arange(start, min(start + most, total - 1))
        self._in_parts = not outermost

    def iterations(self, count: int, written: Callable[[], Iterable[Allocation]]) -> Iterable[int]:
        """Those of a serial loop that are to run."""
        if count <= 2 * KEPT_AT_EACH_END or self.conditions.limit == np.inf:
            return range(count)
        return self._within_limit(count, written)

    def _within_limit(self, count: int, written: Callable[[], Iterable[Allocation]]) -> Iterator[int]:
        yield from range(KEPT_AT_EACH_END - 1)
        before, resumed = self.work, KEPT_AT_EACH_END
        yield KEPT_AT_EACH_END - 1
        if self.work + (self.work - before) * (count - resumed) > self.conditions.limit:
            # What is left out may hold a barrier or a store, so no hazard may rest on what came before.
            self.sampled, self._is_shortened, self.detectors = True, True, {}
            resumed = count - KEPT_AT_EACH_END
            for allocation in written():
                if allocation.memory:
                    allocation.memory.leave_out(False)
        yield from range(resumed, count)

    def who(self, frame: Frame, lane: int) -> str:
        return self.grid.describe(int(spread(frame[THREAD], frame.size)[lane])) if self.grid else "it"

    def place(self, site: AccessSite, frame: Frame, lane: int, element: Index | None) -> HazardPlace:
        thread = int(spread(frame[THREAD], frame.size)[lane]) if self.grid else None
        return site.at(thread, None if element is None else int(spread(element, frame.size)[lane]))

    def load(self, site: AccessSite, reach: Reach) -> Any:
        frame, _, _, dtype = reach
        memory, position = self._enter(site, reach)
        if self.grid and (detector := self._detector(reach.allocation, memory)):
            for touch in self._touches(site, reach, memory, position):
                self._judge(site, reach, detector.read(touch))
        if (marks := memory.marks_at(position, dtype.itemsize, frame.size)) is not None:
            frame.stain(self._taint(site, reach, spread(marks, frame.size)))
        return untyped(gather(memory.view(dtype), position))

    def store(self, site: AccessSite, reach: Reach, value: Any, taint: Array | None) -> None:
        _, allocation, _, dtype = reach
        memory, position = self._enter(site, reach)
        value = typed(value, dtype)
        if taint is not None and allocation.is_parameter:
            self._expose(taint, site, "reaches the result in")
            taint = np.where(taint == LEFT_OUT, taint, 0)
        if self.grid and allocation.owner in (None, LOCAL_BLOCK):
            self._store_with_others(site, reach, memory, position, value)
        else:
            scatter(memory.view(dtype), position, value)
        memory.mark(position, dtype.itemsize, taint)

    def update(self, site: AccessSite, reach: Reach, combine: Callable[[Any, Any], Any], value: Any) -> Array:
        """An atomic operation, in the order of the lanes. It returns what each found."""
        frame, allocation, _, dtype = reach
        memory, position = self._enter(site, reach)
        if self.grid and (detector := self._detector(allocation, memory)):
            for touch in self._touches(site, reach, memory, position):
                self._judge(site, reach, detector.update(touch))
        if (marks := memory.marks_at(position, dtype.itemsize, frame.size)) is not None:
            frame.stain(self._taint(site, reach, spread(marks, frame.size)))
        self.settle(frame, site, "is updated by")
        view, cells, values = (
            memory.view(dtype),
            spread(position, frame.size),
            spread(typed(value, dtype), frame.size),
        )
        order = np.argsort(cells, kind="stable")
        turn = np.arange(frame.size) - np.searchsorted(cells[order], cells[order])
        found = np.empty(frame.size, dtype)
        for now in np.split(order[np.argsort(turn, kind="stable")], np.cumsum(np.bincount(turn))[:-1]):
            found[now] = view[cells[now]]
            view[cells[now]] = combine(found[now], values[now])
        return found

    def settle(self, frame: Frame, site: AccessSite, use: str) -> None:
        """For what has just been evaluated, where it decides what runs or what is written."""
        if (taint := frame.take_taint()) is not None:
            self._expose(taint, site, use)
            if (taint == LEFT_OUT).any():
                raise Undecided("what it does depends on values that a sample leaves out")

    def origin(self, site: AccessSite, hazard: Callable[[], Hazard]) -> int:
        """The mark of a value that `site` found undefined. It is a hazard only once it matters."""
        if site not in self._origins:
            self._origins[site] = LEFT_OUT + 1 + len(self._origin_hazards)
            self._origin_hazards.append(hazard())
        return self._origins[site]

    def inspect_request(self, site: AccessSite, reach: Reach, width: int, alignment: int) -> None:
        """Each thread accesses `width` bytes with one instruction."""
        frame, allocation, element, dtype = reach
        address = lanes.add(lanes.multiply(element, dtype.itemsize), allocation.misalignment)
        if alignment > dtype.itemsize and (off := lanes.floor_modulo(address, alignment)) != 0:
            lane = int(spread(off, frame.size).argmax())
            text = (
                f"{self.who(frame, lane)} {site.verb} {width} bytes at {self._element(site, reach, lane)}, "
                f"which is not a multiple of {alignment} bytes into memory, in {site.statement}."
            )
            self.reports.add(
                self.reports.make(
                    "misaligned", site, allocation, text, self.place(site, frame, lane, element)
                )
            )
        if self.conditions.patterns and width <= WIDEST_ALIGNMENT and allocation.owner in (None, LOCAL_BLOCK):
            threads, low = frame[THREAD], lanes.bounds(address)[0]
            address = lanes.add(address, low % patterns.PERIOD - low)
            measure = patterns.bank_ways if allocation.owner else patterns.sectors
            cost = frame.memo.get(
                (measure, lanes.key_of(address), lanes.key_of(threads), width),
                lambda: measure(spread(threads, frame.size), spread(address, frame.size), width),
                frame.size,
            )
            if self.conditions.watcher:
                self.conditions.watcher.note(site, reach, self.reports.name(site, allocation), width, cost)
            if cost > self._costs.get(site, 0):
                self._costs[site] = cost
                self.reports.request(site, allocation, cost)

    def _enter(self, site: AccessSite, reach: Reach) -> tuple[Memory, Index]:
        frame, allocation, element, dtype = reach
        self.spend(frame.size)
        if self.grid is None:
            if allocation.on_device:
                text = (
                    f"the host {site.verb} {self._element(site, reach, 0)}, which is in the GPU's memory, "
                    f"in {site.statement}. No loop around that is bound to a thread."
                )
                self.reports.add(self.reports.make("host-access", site, allocation, text))
        elif allocation.made_for is not self.grid.copies and (
            allocation.scope != "global" or allocation.owner
        ):
            allocation.owner, allocation.made_for = _owner(allocation.scope), self.grid.copies
            allocation.memory = Memory.blank(
                allocation.size, self.grid.copies[allocation.owner], dtype.itemsize
            )
            self.detectors.pop(allocation, None)
        if (memory := allocation.memory) is None:
            memory = allocation.memory = Memory.blank(allocation.size, 1, dtype.itemsize)
        return memory, memory.position(
            frame[allocation.owner] if allocation.owner else 0, element, dtype.itemsize
        )

    def _detector(self, allocation: Allocation, memory: Memory) -> RaceDetector | None:
        is_shared = allocation.owner == LOCAL_BLOCK and not self.conditions.implied_barriers
        if self.grid is None or not (is_shared or allocation in self.written):
            return None
        if (detector := self.detectors.get(allocation)) is None:
            detector = self.detectors[allocation] = RaceDetector(self.grid, memory.raw.size, memory.cell)
        detector.use_cells_of(memory.cell)
        return detector

    def _touches(self, site: AccessSite, reach: Reach, memory: Memory, position: Index) -> list[Touch]:
        number, frame = self._sites.setdefault(site, len(self._sites)), reach.frame
        return [
            Touch(c, frame[THREAD], frame.size, number) for c in memory.cells(position, reach.dtype.itemsize)
        ]

    def _store_with_others(
        self, site: AccessSite, reach: Reach, memory: Memory, position: Index, value: Any
    ) -> None:
        size, itemsize = reach.frame.size, reach.dtype.itemsize
        view = memory.view(np.dtype(f"u{itemsize}"))
        bits = np.asarray(value).view(view.dtype)[()]
        if detector := self._detector(reach.allocation, memory):
            changes = gather(view, position) != bits
            if (marks := memory.marks_at(position, itemsize, size)) is not None:
                changes = changes | (marks == NEVER_WRITTEN)
            for touch in self._touches(site, reach, memory, position):
                self._judge(site, reach, detector.write(touch, changes))
        scatter(view, position, bits)
        if (lost := gather(view, position) != bits).any():
            cells, threads = spread(position, size), spread(reach.frame[THREAD], size)
            lane = int(lost.argmax())
            winner = int(threads[np.flatnonzero(cells == cells[lane])[-1]])
            if winner != threads[lane]:
                self._judge(
                    site, reach, Conflict(lane, winner, self._sites.setdefault(site, len(self._sites)))
                )

    def _judge(self, site: AccessSite, reach: Reach, conflict: Conflict | None) -> None:
        if conflict is None or self.grid is None or ("race", reach.allocation) in self.known:
            return
        self.known["race", reach.allocation] = True
        other = list(self._sites)[conflict.site]
        first, second = self.who(reach.frame, conflict.lane), self.grid.describe(conflict.thread)
        apart = first.partition(" of ")[2] != second.partition(" of ")[2]
        text = (
            f"{first} {site.verb} {self._element(site, reach, conflict.lane)} in {site.statement}, "
            f"and {second} "
            f"{other.verb} it in {'the same statement' if other.line == site.line else other.statement}. "
            + ("Nothing orders one block after another." if apart else "No barrier lies between them.")
        )
        here = self.place(site, reach.frame, conflict.lane, reach.element)
        there = other.at(conflict.thread, here.element)
        self.reports.add(self.reports.make("race", site, reach.allocation, text, here, there))

    def _element(self, site: AccessSite, reach: Reach, lane: int) -> str:
        element = int(spread(reach.element, reach.frame.size)[lane])
        return self.reports.element(site, reach.allocation, element, reach.dtype.itemsize)

    def _taint(self, site: AccessSite, reach: Reach, marks: Array) -> Array:
        if not (never := marks == NEVER_WRITTEN).any():
            return marks
        if self._is_shortened:
            return np.maximum(marks, never * np.int32(LEFT_OUT))

        def hazard() -> Hazard:
            lane = int(never.argmax())
            text = (
                f"{self.who(reach.frame, lane)} reads {self._element(site, reach, lane)}, which nothing has "
                f"written, in {site.statement}."
            )
            place = self.place(site, reach.frame, lane, reach.element)
            return self.reports.make("uninitialized", site, reach.allocation, text, place)

        return np.where(never, self.origin(site, hazard), marks)

    def _expose(self, taint: Array, site: AccessSite, use: str) -> None:
        if (mark := int(taint.max())) > LEFT_OUT:
            found = self._origin_hazards[mark - LEFT_OUT - 1]
            elsewhere = list(self._origins)[mark - LEFT_OUT - 1].line != site.line
            message = f"{found.message} That value {use} {site.statement}." if elsewhere else found.message
            self.reports.add(replace(found, message=message))


def _owner(scope: str) -> str:
    if scope.startswith("shared"):
        return LOCAL_BLOCK
    return LOCAL_WARP if scope.startswith(("warp", "wmma.", "metal.simdgroup")) else LANE
